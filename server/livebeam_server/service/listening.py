"""Makes the gRPC server, and binds its port."""

import logging
import socket

import grpc

from livebeam_server.common.errors import StartupError
from livebeam_server.service.message_memory import WINDOW_BYTES, MessageMemory
from livebeam_server.service.settings import Settings, is_loopback

log = logging.getLogger(__name__)

_MAX_MILLISECONDS = 2**31 - 1  # which gRPC takes for "never"
_BURST = 100_000


def listen(
    settings: Settings, credentials: grpc.ServerCredentials | None, memory: MessageMemory
) -> tuple[grpc.aio.Server, str]:
    """Also returns the address, with the port that was chosen."""
    server = grpc.aio.server(interceptors=[memory], options=_options(settings))
    address = settings.listen
    failure = StartupError(
        f"cannot listen on {address}: it is in use, or is not an address of this machine"
    )
    if _is_live_socket(address):
        raise failure
    try:
        if credentials:
            port = server.add_secure_port(address, credentials)
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise failure from None
    addresses = [address, settings.gateway.listen] if settings.gateway else [address]
    if settings.tokens and not settings.tls and not all(map(is_loopback, addresses)):
        log.warning("without --tls-cert, anybody on the network between can read the tokens")
    if not address.startswith("unix:"):
        address = f"{address.rpartition(':')[0]}:{port}"
    return server, address


def _is_live_socket(address: str) -> bool:
    """gRPC would take a running server's path from it."""
    if not address.startswith("unix:"):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(address.removeprefix("unix:"))
        except OSError:
            return False
        return True


def _options(settings: Settings) -> list[tuple[str, int]]:
    def milliseconds(seconds: float) -> int:
        return max(1, round(min(seconds * 1000, _MAX_MILLISECONDS)))

    return [
        ("grpc.so_reuseport", 0),  # or two servers would share a port in silence
        ("grpc.max_receive_message_length", settings.limits.max_message_bytes),
        ("grpc.max_send_message_length", settings.limits.max_message_bytes),
        # Or gRPC would take in megabytes for each call that is not reading.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", WINDOW_BYTES),
        # Past 1,000 calls in one burst, gRPC would cancel some at random, health checks among them.
        ("grpc.server.max_pending_requests", _BURST),
        ("grpc.server.max_pending_requests_hard_limit", _BURST),
        ("grpc.keepalive_time_ms", milliseconds(settings.keepalive)),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
        # The calls on a connection that has aged run to their end.
        ("grpc.max_connection_age_ms", milliseconds(settings.max_connection_age)),
    ]
