"""Who may call, by TLS, client certificates and bearer tokens, and who shares a prompt cache."""

import hashlib
import hmac
import logging
import ssl
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc

from livebeam_server.common.errors import Reason, StartupError
from livebeam_server.service.calls import Calls
from livebeam_server.service.settings import Settings, read_tokens
from livebeam_server.service.status import CallContext

log = logging.getLogger(__name__)

# The gateway's headers: its caller's certificate, and that it cannot tell its callers apart.
_CERTIFICATE, _ANONYMOUS = "x-client-certificate-sha256", "x-anonymous-caller"


class Access:
    """The tokens and certificates in force."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._digests = _digests(settings.tokens)
        self._certificates = _read_certificates(settings)
        self._new_certificates: list[grpc.ServerCertificateConfiguration] = []

    def credentials(self) -> grpc.ServerCredentials | None:
        if self._certificates is None:
            return None
        return grpc.dynamic_ssl_server_credentials(
            self._certificates,
            self._take_new_certificates,
            require_client_authentication=self._settings.tls_client_ca is not None,
        )

    def accepted_token(self, metadata: Iterable[Any]) -> bytes | None:
        """The digest of a call's token, if it has a valid one."""
        for authorization in (str(value) for key, value in metadata if key == "authorization"):
            scheme, _, token = authorization.partition(" ")
            (offered,) = _digests([token.strip()])
            matches = [hmac.compare_digest(offered, known) for known in self._digests]
            if scheme.lower() == "bearer" and any(matches):
                return offered
        return None

    def cache_scope(self, context: CallContext) -> bytes | None:
        """Equal for the calls that may share cached prompts. None shares with no other call.

        A cached prompt is answered sooner, so whoever shares it can test a guess at it.
        """
        settings, metadata = self._settings, context.invocation_metadata() or ()
        if any(key == _ANONYMOUS for key, _ in metadata):
            return None
        proofs = []
        if settings.tokens:
            proofs.append(self.accepted_token(metadata))
        if settings.tls_client_ca:
            proofs.append(_certificate_digest(context))
        if proofs:
            return b"".join(filter(None, proofs)) if all(proofs) else None
        # Even a loopback port has strangers: the machine's other users, and a proxy's clients.
        is_shared = settings.share_prompt_cache or settings.listen.startswith("unix:")
        return b"everyone" if is_shared else None

    def reload(self) -> bool:
        """Reads the files again, and changes nothing unless all of them are good."""
        settings = self._settings
        try:
            paths = settings.token_file, settings.tls_cert, settings.tls_key, settings.tls_client_ca
            for path in filter(None, paths):
                if not path.is_file():  # a pipe has been read already, and would block
                    raise StartupError(f"{path} is not a file that can be read again")
            tokens = read_tokens(settings.token_file) if settings.token_file else settings.tokens
            certificates = _read_certificates(settings)
        except (StartupError, OSError) as error:
            log.error("not reloaded", extra={"fields": {"error": str(error)}})
            return False
        self._digests = _digests(tokens)
        self._new_certificates = [certificates] if certificates else []
        log.info("reloaded", extra={"fields": {"tokens": len(tokens), "tls": bool(certificates)}})
        return True

    def _take_new_certificates(self) -> Any:
        """gRPC's own threads ask this before each handshake. None means that nothing is new."""
        return self._new_certificates.pop() if self._new_certificates else None


def _read_certificates(settings: Settings) -> grpc.ServerCertificateConfiguration | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert and key):
        return None
    _check_certificates(cert, key, client_ca)
    return grpc.ssl_server_certificate_configuration(
        [(key.read_bytes(), cert.read_bytes())], client_ca.read_bytes() if client_ca else None
    )


def _check_certificates(cert: Path, key: Path, client_ca: Path | None) -> None:
    """gRPC would say no more of a bad file than that it cannot listen."""
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        trial.load_cert_chain(cert, key, password=b"")
    except OSError:
        raise StartupError(
            f"--tls-cert {cert} and --tls-key {key} must be a PEM certificate and its"
            " unencrypted key"
        ) from None
    try:
        if client_ca:
            trial.load_verify_locations(client_ca)
    except OSError:
        raise StartupError(f"--tls-client-ca {client_ca} holds no PEM certificate") from None


class TokenGate(grpc.GenericRpcHandler):
    """Stands before the service's own handler, and takes the calls that lack a valid token."""

    def __init__(self, access: Access, calls: Calls, methods: Mapping[str, str]) -> None:
        """`methods` gives the name of each path to guard."""
        self._access = access
        why = Reason.UNAUTHENTICATED, "the server needs a valid bearer token"
        # As streams, so that a stranger's message is never read into memory.
        self._refusals: dict[str, Any] = {
            path: grpc.stream_stream_rpc_method_handler(calls.refusal(name, *why))
            for path, name in methods.items()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        if self._access.accepted_token(handler_call_details.invocation_metadata):
            return None
        return self._refusals.get(handler_call_details.method)


def _certificate_digest(context: CallContext) -> bytes | None:
    peer = {name: [*values] for name, values in context.auth_context().items()}
    if peer.get("transport_security_type") == [b"ssl"]:
        pems = peer.get("x509_pem_cert")
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pems[0].decode())).digest() if pems else None
    # Only the gateway's socket lacks TLS, so nobody else's word is taken for a certificate.
    told = (value for key, value in context.invocation_metadata() or () if key == _CERTIFICATE)
    return bytes.fromhex(str(next(told, "")))


def _digests(tokens: Sequence[str]) -> list[bytes]:
    """Of one length, so that the time of a comparison does not even tell a token's."""
    return [hashlib.sha256(token.encode(errors="replace")).digest() for token in tokens]
