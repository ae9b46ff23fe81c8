"""Who may call: TLS, client certificates and bearer tokens."""

import hashlib
import hmac
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc

from livebeam_server.common.errors import Reason, StartupError
from livebeam_server.service.calls import Calls


def server_credentials(cert: Path, key: Path, client_ca: Path | None) -> grpc.ServerCredentials:
    # gRPC would say no more of a bad file than that it cannot listen.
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
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        root_certificates=client_ca.read_bytes() if client_ca else None,
        require_client_auth=client_ca is not None,
    )


class TokenGate(grpc.GenericRpcHandler):
    """Stands before the service's own handler, and takes the calls that lack a valid token."""

    def __init__(self, tokens: Sequence[str], calls: Calls, methods: Mapping[str, str]) -> None:
        """`methods` gives the name of each path to guard."""
        self._digests = [_digest(token) for token in tokens]
        why = Reason.UNAUTHENTICATED, "the server needs a valid bearer token"
        # As streams, so that a stranger's message is never read into memory.
        self._refusals: dict[str, Any] = {
            path: grpc.stream_stream_rpc_method_handler(calls.refusal(name, *why))
            for path, name in methods.items()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        for key, value in handler_call_details.invocation_metadata:
            if key == "authorization" and self._accepts(str(value)):
                return None
        return self._refusals.get(handler_call_details.method)

    def _accepts(self, header: str) -> bool:
        scheme, _, token = header.partition(" ")
        offered = _digest(token.strip())
        matches = [hmac.compare_digest(offered, known) for known in self._digests]
        return scheme.lower() == "bearer" and any(matches)


def _digest(token: str) -> bytes:
    """Of one length, so that the time of a comparison does not even tell a token's."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
