"""Who may call, by TLS, client certificates and bearer tokens, and who shares a prompt cache."""

import hashlib
import hmac
import logging
import ssl
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import grpc

import livebeam
from livebeam_server.common.errors import StartupError
from livebeam_server.service.settings import Settings, read_tokens
from livebeam_server.service.status import CallContext

log = logging.getLogger(__name__)

# The gateway's headers: its caller's certificate, and that it cannot tell its callers apart.
_CERTIFICATE, _ANONYMOUS = "x-client-certificate-sha256", "x-anonymous-caller"


class Access:
    """The tokens and certificates in force."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._digests = self._digests_with_the_gateways(settings.tokens)
        self._needs_certificate = bool(settings.tls and settings.tls.ca)
        self._certificates = _read_certificates(settings)
        self._new_certificates: list[grpc.ServerCertificateConfiguration] = []

    def credentials(self) -> grpc.ServerCredentials | None:
        if self._certificates is None:
            return None
        return grpc.dynamic_ssl_server_credentials(
            self._certificates,
            self._take_new_certificates,
            require_client_authentication=self._needs_certificate,
        )

    def lets_in(self, metadata: Iterable[Any]) -> bool:
        return not self._digests or bool(self._accepted_token(metadata))

    def _accepted_token(self, metadata: Iterable[Any]) -> bytes | None:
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
            proofs.append(self._accepted_token(metadata))
        if self._needs_certificate:
            proofs.append(_certificate_digest(context))
        if proofs:
            return b"".join(filter(None, proofs)) if all(proofs) else None
        # Even a loopback port has strangers: the machine's other users, and a proxy's clients.
        is_shared = settings.share_prompt_cache or settings.listen.startswith("unix:")
        return b"everyone" if is_shared else None

    def reload(self) -> bool:
        """Reads the files again, and changes nothing unless all of them are good."""
        settings, tls = self._settings, self._settings.tls or livebeam.TLS()
        try:
            for path in filter(None, (settings.token_file, tls.cert, tls.key, tls.ca)):
                if not Path(path).is_file():  # a pipe has been read already, and would block
                    raise StartupError(f"{path} is not a file that can be read again")
            tokens = read_tokens(settings.token_file) if settings.token_file else settings.tokens
            certificates = _read_certificates(settings)
        except (StartupError, OSError) as error:
            log.error("not reloaded", extra={"fields": {"error": str(error)}})
            return False
        self._digests = self._digests_with_the_gateways(tokens)
        self._new_certificates = [certificates] if certificates else []
        log.info("reloaded", extra={"fields": {"tokens": len(tokens), "tls": bool(certificates)}})
        return True

    def _digests_with_the_gateways(self, tokens: Sequence[str]) -> list[bytes]:
        gateway = self._settings.gateway
        return _digests([*tokens, gateway.own_token] if tokens and gateway else tokens)

    def _take_new_certificates(self) -> Any:
        """gRPC's own threads ask this before each handshake. None means that nothing is new."""
        return self._new_certificates.pop() if self._new_certificates else None


def _read_certificates(settings: Settings) -> grpc.ServerCertificateConfiguration | None:
    if not settings.tls:
        return None
    try:
        client_ca, key, cert = settings.tls.read()
    except livebeam.LivebeamError as error:
        raise StartupError(error.message) from None
    assert key and cert
    return grpc.ssl_server_certificate_configuration([(key, cert)], client_ca)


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
