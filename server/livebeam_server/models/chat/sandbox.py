"""Has chats rendered in a process of their own, whose time and memory are bounded."""

from typing import NamedTuple

from livebeam_server.common.channel import Child
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.models.chat.templates import ChatTemplate, Template

ROLES = ("system", "developer", "user", "assistant", "tool")
MOST_SECONDS = 2.0  # of the processor, for one chat


class Chat(NamedTuple):
    messages: tuple[tuple[str, str], ...]  # each one's role, and its content
    variables: str = ""  # a JSON object
    thinking: bool | None = None
    is_trusted: bool = False  # its texts are the operator's, and may name control tokens


class Sandbox:
    """Renders one chat at a time. Its process starts when it is needed, and again if it dies."""

    def __init__(self, seconds: float = MOST_SECONDS) -> None:
        self._seconds = seconds
        self._child: Child | None = None
        self._template: ChatTemplate | None = None  # that the process has

    def render(self, template: ChatTemplate, chat: Chat) -> Template:
        """Blocks, without the GIL. Raises RequestError, with TOO_LARGE if the bounds were met."""
        if not self._child or self._child.process.poll() is not None:
            self.close()
            self._child = Child("livebeam_server.models.chat.rendering", {})
        try:
            news = None if template is self._template else template
            self._template = template
            self._child.channel.send((news, chat, self._seconds))
            outcome: Template | RequestError = self._child.channel.receive()
        except OSError:
            self.close()
            raise too_costly() from None
        if isinstance(outcome, RequestError):
            raise outcome
        return outcome

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child.channel.socket.close()
        self._child = self._template = None


def too_costly() -> RequestError:
    message = "the model's chat template takes too much time or memory for these messages"
    return RequestError(Reason.TOO_LARGE, message, "messages")
