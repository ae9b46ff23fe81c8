"""Goes on with a broken stream, so that its reader sees one stream, with nothing twice."""

import unicodedata
from typing import NamedTuple

from livebeam.errors import ReplayError
from livebeam.v1.decoding_pb2 import WARNING_KIND_DIVIDED, DecodeRequest, DecodeResponse

# The categories of which the server makes no segment.
_BLANK = frozenset(("Zs", "Zl", "Zp", "Cc", "Cf"))


class Checkpoint(NamedTuple):
    """A place from which the rest of the source translates as it does within the whole."""

    segments: int = 0
    source_length: int = 0
    settled_length: int = 0


def is_checkpoint(message: DecodeResponse, source: str) -> bool:
    """Whether the end of this segment, which has just finished, is one.

    The rest of a divided sentence would be divided elsewhere, and a sentence that follows another
    without a space may get one in the output.
    """
    end = message.segment.end
    if end == len(source):
        return True
    divided = any(warning.kind == WARNING_KIND_DIVIDED for warning in message.result.warnings)
    return not divided and source[end : end + 1].isspace()


def request_from(checkpoint: Checkpoint, whole: DecodeRequest) -> DecodeRequest | None:
    """None if no segment is left."""
    if not checkpoint.segments:
        return whole
    text = whole.text[checkpoint.source_length :]
    if all(unicodedata.category(character) in _BLANK for character in text):
        return None
    rest = DecodeRequest()
    rest.CopyFrom(whole)
    rest.text, rest.steering.prefix = text, ""
    return rest


class Replay:
    """Fits the updates of a call that began at `checkpoint` to those already delivered."""

    def __init__(
        self, checkpoint: Checkpoint, last: DecodeResponse, settled: str, request_id: str
    ) -> None:
        self._checkpoint = checkpoint
        self._delivered = _place(last)
        self._last_step = last.segment.index, last.step
        self._owed = settled[checkpoint.settled_length :]  # what the call must first say again
        self._request_id = request_id

    def is_news(self, message: DecodeResponse) -> bool:
        """Also renumbers the message, and takes what has been delivered out of it."""
        self._renumber(message)
        place, settled = _place(message), message.settled
        shared = min(len(settled), len(self._owed))
        if settled[:shared] != self._owed[:shared]:
            raise self._differs()
        message.settled, self._owed = settled[shared:], self._owed[shared:]

        index, finished, _ = place
        last_index, last_finished, _ = self._delivered
        in_closed_segment = index < last_index + last_finished
        if (message.settled and in_closed_segment) or (
            self._owed and finished and index >= last_index
        ):
            raise self._differs()
        if self._owed or (place <= self._delivered and not message.settled):
            return False
        seen = sum((index, step.step) <= self._last_step for step in message.trace)
        del message.trace[:seen]
        return True

    def check_complete(self) -> None:
        if self._owed:
            raise self._differs()

    def _renumber(self, message: DecodeResponse) -> None:
        segment = message.segment
        segment.index += self._checkpoint.segments
        segment.start += self._checkpoint.source_length
        segment.end += self._checkpoint.source_length
        if message.HasField("result"):
            message.result.segment.CopyFrom(segment)

    def _differs(self) -> ReplayError:
        return ReplayError(
            "the stream broke, and the server that took it over translates differently; "
            "give every replica the same model, precision and defaults",
            request_id=self._request_id,
        )


def _place(message: DecodeResponse) -> tuple[int, bool, int]:
    """Rises along a stream."""
    finished = message.HasField("result")
    return message.segment.index, finished, 0 if finished else message.step
