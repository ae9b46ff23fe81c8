"""The client of livebeam, a gRPC server that streams beam search as it runs.

The public API is what `__all__` lists, and the generated messages in `livebeam.v1`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from livebeam.sdk.async_client import AsyncClient
    from livebeam.sdk.client import Client, load
    from livebeam.sdk.errors import (
        AuthenticationError,
        BusyError,
        DeadlineExceededError,
        InternalError,
        InvalidRequestError,
        LivebeamError,
        MissingExtraError,
        ModelFailedError,
        ReaderStalledError,
        ReplayError,
        SessionBehindError,
        SessionIdleError,
        StartupError,
        StrictError,
        TooLargeError,
        UnavailableError,
        UnknownLanguageError,
        UnknownModelError,
        UnsatisfiableError,
    )
    from livebeam.sdk.live_update import LiveUpdate
    from livebeam.sdk.options import LikelihoodOptions, LiveOptions, StreamOptions, TranslateOptions
    from livebeam.sdk.private_server import PrivateServer
    from livebeam.sdk.protobuf import json_line
    from livebeam.sdk.relay_client import LiveCall, RelayClient
    from livebeam.sdk.results import Translation
    from livebeam.sdk.scoring import (
        MetricNotRequestedError,
        MetricScore,
        ScoreOptions,
        Scores,
        ScoreWarning,
        SegmentScores,
    )
    from livebeam.sdk.sessions import AsyncSession, Session
    from livebeam.sdk.sound import Sound
    from livebeam.sdk.streams import AsyncStream, Stream, Update
    from livebeam.sdk.tls import TLS

__version__ = "0.2.0"

__all__ = [
    "TLS",
    "AsyncClient",
    "AsyncSession",
    "AsyncStream",
    "AuthenticationError",
    "BusyError",
    "Client",
    "DeadlineExceededError",
    "InternalError",
    "InvalidRequestError",
    "LikelihoodOptions",
    "LiveCall",
    "LiveOptions",
    "LiveUpdate",
    "LivebeamError",
    "MetricNotRequestedError",
    "MetricScore",
    "MissingExtraError",
    "ModelFailedError",
    "PrivateServer",
    "ReaderStalledError",
    "RelayClient",
    "ReplayError",
    "ScoreOptions",
    "ScoreWarning",
    "Scores",
    "SegmentScores",
    "Session",
    "SessionBehindError",
    "SessionIdleError",
    "Sound",
    "StartupError",
    "Stream",
    "StreamOptions",
    "StrictError",
    "TooLargeError",
    "TranslateOptions",
    "Translation",
    "UnavailableError",
    "UnknownLanguageError",
    "UnknownModelError",
    "UnsatisfiableError",
    "Update",
    "json_line",
    "load",
]

# Names load on first use, so that a command can start its server before it pays for importing gRPC,
# and the server can import livebeam.v1 alone. The modules that need no gRPC come first.
_MODULES = (
    "errors",
    "options",
    "private_server",
    "tls",
    "sound",
    "protobuf",
    "scoring",
    "results",
    "streams",
    "live_update",
    "sessions",
    "client",
    "async_client",
    "relay_client",
)

if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in _MODULES:
                if value := getattr(import_module(f"livebeam.sdk.{module}"), name, None):
                    globals()[name] = value
                    return value
        raise AttributeError(f"module 'livebeam' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
