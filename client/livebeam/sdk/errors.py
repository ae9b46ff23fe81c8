"""The SDK's exceptions: one class for each thing that a caller can do about a failure."""


class LivebeamError(Exception):
    """A call failed, or a private server could not start.

    `reason` is the server's stable name for the cause, such as "TOO_LARGE", `field` the option or
    argument to blame, and `code` the gRPC status's name. `request_id` finds the call in the
    server's log. Each is empty where there is none. `retry_after` is the seconds that the server
    asks its client to wait, or 0.
    """

    def __init__(
        self,
        message: str,
        *,
        reason: str = "",
        field: str = "",
        code: str = "",
        request_id: str = "",
    ) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason
        self.field = field
        self.code = code
        self.request_id = request_id
        self.retry_after = 0.0


class InvalidRequestError(LivebeamError, ValueError):
    """The request is wrong. Sending it again unchanged cannot help."""


class UnknownModelError(InvalidRequestError):
    """The server has no model of that name. `describe` lists those that it has."""


class UnknownLanguageError(InvalidRequestError):
    """No model has the languages, or they leave more than one choice."""


class TooLargeError(InvalidRequestError):
    """The request is past one of the limits that `describe` lists."""


class UnsatisfiableError(InvalidRequestError):
    """The prefix, required phrases, banned phrases and glossary cannot all be honoured."""


class BusyError(LivebeamError):
    """The server is full. Try again after `retry_after` seconds."""


class UnavailableError(LivebeamError):
    """The server cannot be reached, or is stopping."""


class AuthenticationError(LivebeamError):
    """The server refused the token, or its own certificate could not be trusted."""


class ReaderStalledError(LivebeamError):
    """The server dropped a stream that was left unread for too long."""


class SessionBehindError(LivebeamError):
    """A live session's input came faster than the server could work on it, for too long."""


class SessionIdleError(LivebeamError):
    """The server dropped a live session that had sent nothing for too long."""


class ReplayError(LivebeamError):
    """A stream broke, and asking again gave other text than had been delivered."""


class DeadlineExceededError(LivebeamError):
    """The call's timeout passed."""


class MissingExtraError(LivebeamError):
    """The server lacks an optional package. The message says how to install it."""


class ModelFailedError(LivebeamError):
    """The server could not fetch or load a model that the call needs. The message says why."""


class StrictError(LivebeamError):
    """A result had a warning, and `strict` was set. The message is the warning's."""


class InternalError(LivebeamError):
    """A fault in the server. Its log has the details."""


class StartupError(LivebeamError):
    """A private server exited, with `exit_code`, before it was ready."""

    def __init__(self, message: str, *, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
