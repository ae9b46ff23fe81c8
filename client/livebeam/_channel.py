"""How both clients reach a server: the channel, and what goes with each call."""

import math
import re
from collections.abc import Mapping
from typing import Any

import grpc

from livebeam.errors import InvalidRequestError

DEFAULT_ADDRESS = "127.0.0.1:50051"

_MAX_MESSAGE_BYTES = 256 * 2**20
# gRPC's deadline overflows into the past for very long timeouts. This is over three years.
_MAX_TIMEOUT = 1e8
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+", re.IGNORECASE)
_HAS_PORT_OR_SCHEME = re.compile(r"[^\s/]+:\d+|(unix|unix-abstract|dns|ipv4|ipv6|xds):.+")


class Endpoint:
    """A server's address, with the timeout and metadata of calls that give none."""

    def __init__(
        self, address: str, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> None:
        if not _HAS_PORT_OR_SCHEME.fullmatch(address):
            raise InvalidRequestError(
                f"address must be HOST:PORT or unix:PATH, as in {DEFAULT_ADDRESS}, not {address!r}",
                field="address",
            )
        self.address = address
        self._timeout = _checked_timeout(timeout)
        self._metadata = _checked_metadata(metadata)

    def channel(self) -> grpc.Channel:
        return grpc.insecure_channel(self.address, self._channel_options())

    def async_channel(self) -> grpc.aio.Channel:
        return grpc.aio.insecure_channel(self.address, self._channel_options())

    def call_settings(
        self, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> dict[str, Any]:
        """The keywords for a stub's method."""
        return {
            "timeout": self._timeout if timeout is None else _checked_timeout(timeout),
            "metadata": tuple((self._metadata | _checked_metadata(metadata)).items()),
        }

    def _channel_options(self) -> list[tuple[str, int]]:
        return [
            ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
            ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
            # gRPC would send even loopback traffic to $https_proxy.
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(self.address))),
            # Otherwise a new client inherits an older one's backoff, and fails on a live server.
            ("grpc.use_local_subchannel_pool", 1),
        ]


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
