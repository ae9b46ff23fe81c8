"""The errors and warnings whose messages a client may see."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Reason(Enum):
    """Mirrors livebeam.v1.ErrorReason, which says what each means."""

    INVALID_FIELD = auto()
    UNKNOWN_MODEL = auto()
    UNKNOWN_LANGUAGE = auto()
    TOO_LARGE = auto()
    UNSATISFIABLE = auto()
    BUSY = auto()
    UNAVAILABLE = auto()
    MISSING_EXTRA = auto()
    INTERNAL = auto()
    UNAUTHENTICATED = auto()
    DEADLINE_EXCEEDED = auto()
    READER_STALLED = auto()
    STRICT = auto()
    SESSION_BEHIND = auto()
    SESSION_IDLE = auto()
    MODEL_FAILED = auto()


class RequestError(Exception):
    """Fails one request, and no other."""

    def __init__(self, reason: Reason, message: str, field: str = "") -> None:
        super().__init__(reason, message, field)  # all three, so that it survives pickling
        self.reason = reason
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return self.message


class StartupError(Exception):
    """The server cannot start. The message is one line, for its operator."""


class WarningKind(IntEnum):
    """Numbered as in the proto."""

    TRUNCATED = 1
    UNREADABLE_CHARACTERS = 2
    DIVIDED = 3
    UNKNOWN_OUTPUT = 4
    NUMBER_CHANGED = 5
    PLACEHOLDER_MISPLACED = 6
    TEXT_LOST = 7
    REPETITION = 8
    UNTRANSLATED = 9
    LATE_REVISION = 10
    OTHER_LANGUAGE = 11
    SPEECH_LOST = 12


class ResultWarning(NamedTuple):
    kind: WarningKind
    message: str


def quoted(text: str, limit: int = 60) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
