"""How both clients reach a server: the channel, and what goes with each call."""

import ipaddress
import math
import re
import threading
from collections.abc import Mapping

import grpc

from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.tls import TLS

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_RETRIES = 4

# gRPC's deadline overflows into the past for very long timeouts. This is over three years.
_MAX_TIMEOUT = 1e8
_HAS_PORT_OR_SCHEME = re.compile(r"[^\s/]+:\d+|(unix|unix-abstract|dns|ipv4|ipv6|xds):.+")


class Endpoint:
    """A server's address and credentials, with the timeout and metadata of calls that give none."""

    def __init__(
        self,
        address: str,
        timeout: float | None,
        metadata: Mapping[str, str] | None,
        retries: int,
        tls: TLS | bool,
        token: str | None,
        allow_unencrypted_token: bool,
    ) -> None:
        if not _HAS_PORT_OR_SCHEME.fullmatch(address):
            raise InvalidRequestError(
                f"address must be HOST:PORT or unix:PATH, as in {DEFAULT_ADDRESS}, not {address!r}",
                field="address",
            )
        if not isinstance(retries, int) or retries < 0:
            message = f"retries must be a whole number of at least 0, not {retries!r}"
            raise InvalidRequestError(message, field="retries")
        if not isinstance(tls, TLS | bool):
            raise TypeError(f"tls must be True, False or a livebeam.TLS, not {type(tls).__name__}")
        self.address = address
        self.retries = retries
        self.closed = threading.Event()
        self._timeout = _checked_timeout(timeout)
        self._may_send_token = tls or allow_unencrypted_token or is_on_this_machine(address)
        self._metadata = self._sendable(_checked_metadata(metadata) | _authorization(token))
        self._tls = TLS() if tls is True else tls or None
        self._credentials = self._tls and grpc.ssl_channel_credentials(*self._tls.read())

    def channel(self) -> grpc.Channel:
        if self._credentials:
            return grpc.secure_channel(self.address, self._credentials, self._channel_options())
        return grpc.insecure_channel(self.address, self._channel_options())

    def async_channel(self) -> grpc.aio.Channel:
        if self._credentials:
            return grpc.aio.secure_channel(self.address, self._credentials, self._channel_options())
        return grpc.aio.insecure_channel(self.address, self._channel_options())

    def call_settings(
        self, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> tuple[float | None, dict[str, str]]:
        """A call's timeout and metadata."""
        timeout = self._timeout if timeout is None else _checked_timeout(timeout)
        return timeout, self._metadata | self._sendable(_checked_metadata(metadata))

    def _sendable(self, metadata: dict[str, str]) -> dict[str, str]:
        if "authorization" in metadata and not self._may_send_token:
            raise InvalidRequestError(
                f"the token would travel unencrypted to {self.address}: use TLS, or give "
                "allow_unencrypted_token if nobody else can read that network",
                field="token",
            )
        return metadata

    def _channel_options(self) -> list[tuple[str, int | str]]:
        options: list[tuple[str, int | str]] = [
            ("grpc.max_receive_message_length", -1),  # the limit is the server's to set
            # gRPC would send even loopback traffic to $https_proxy.
            ("grpc.enable_http_proxy", int(not is_on_this_machine(self.address))),
            # Otherwise a new client inherits an older one's backoff, and fails on a live server.
            ("grpc.use_local_subchannel_pool", 1),
            # Or a call to a machine that has vanished would wait for ever.
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.http2.max_pings_without_data", 0),
            # gRPC's own delays would outlast all of a call's retries.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            ("grpc.dns_min_time_between_resolutions_ms", 1000),
        ]
        if self.address.startswith(("dns:", "ipv4:", "ipv6:")):
            options.append(("grpc.lb_policy_name", "round_robin"))
        if self._tls and self._tls.server_name:
            options.append(("grpc.ssl_target_name_override", self._tls.server_name))
        return options


def is_on_this_machine(address: str) -> bool:
    """Judged by its spelling alone: a name could resolve to another machine the next time."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    places = re.sub(r"^(dns|ipv4|ipv6):(///)?", "", address).split(",")
    hosts = {re.sub(r":\d+$", "", place).strip("[]").lower() for place in places}
    try:
        others = [ipaddress.ip_address(host) for host in hosts - {"localhost"}]
    except ValueError:
        return False
    return all(host.is_loopback or host.is_unspecified for host in others)


def _authorization(token: str | None) -> dict[str, str]:
    if token is None:
        return {}
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
        raise InvalidRequestError("token must be printable ASCII without spaces", field="token")
    return {"authorization": f"Bearer {token.strip()}"}


def _checked_timeout(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if math.isnan(timeout):
        raise InvalidRequestError("timeout must be a number of seconds, not NaN", field="timeout")
    return max(0.0, min(timeout, _MAX_TIMEOUT))


def _checked_metadata(metadata: Mapping[str, str] | None) -> dict[str, str]:
    checked = {}
    for key, value in (metadata or {}).items():
        is_text = isinstance(value, str) and value.isascii() and value.isprintable()
        if not is_text or not re.fullmatch(r"[\w.-]+(?<!-bin)", key, re.ASCII | re.IGNORECASE):
            # The value may be a secret, so it is not shown.
            raise InvalidRequestError(
                f"metadata {key!r} must have a printable ASCII value, and a name of letters, "
                "digits, '-', '_' and '.' that does not end in '-bin'",
                field="metadata",
            )
        checked[key.lower()] = value
    return checked
