"""Goes on with a broken stream, so that its reader sees one stream, with nothing twice."""

from typing import NamedTuple

from livebeam.sdk.errors import ReplayError
from livebeam.v1.decoding_pb2 import DecodeRequest, DecodeResponse


class Delivered(NamedTuple):
    """The end of the latest segment that has had its result."""

    segments: int = 0
    settled_length: int = 0

    def request(self, whole: DecodeRequest) -> DecodeRequest:
        """It has the whole text, since the rest alone might split differently."""
        rest = DecodeRequest()
        rest.CopyFrom(whole)
        rest.first_segment = self.segments
        return rest


class Replay:
    """Fits the updates of a call that began at `delivered` to those already delivered."""

    def __init__(
        self, delivered: Delivered, last: DecodeResponse, settled: str, request_id: str
    ) -> None:
        self._delivered = _place(last)
        self._last_step = last.segment.index, last.step
        self._owed = settled[delivered.settled_length :]  # what the call must first say again
        self._request_id = request_id

    def is_news(self, message: DecodeResponse) -> bool:
        """Also takes what has been delivered out of the message."""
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
