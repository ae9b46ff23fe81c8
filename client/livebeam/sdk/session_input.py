"""A live session's input: what is still to be sent, and what a break would need sent again."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from livebeam.sdk.audio import first_samples
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.requests import text_input
from livebeam.v1.live_pb2 import Checkpoint, LiveRequest, SessionStart, TextInput

_SAMPLE_RATE, _SAMPLE_BYTES = 16000, 2
_PIECE = 32_000  # the most bytes of audio, or code points, in one message
_MOST_UNSENT_BYTES = 1 << 20


class SessionInput:
    def __init__(self, start: SessionStart) -> None:
        self.finished = False
        self._start = LiveRequest(start=start)
        self._kind = ""
        self._has_audio = False
        self._length = 0  # of the text
        self._unsent: deque[LiveRequest] = deque()
        self._unsent_bytes = 0
        # The input since the last checkpoint: `_text` or `_audio`, and then the `_later` messages.
        self._offset = 0  # in code points or bytes
        self._text, self._audio = "", b""
        self._flushes: list[int] = []
        self._later: deque[LiveRequest] = deque()
        self.rewind()

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    @property
    def has_room(self) -> bool:
        """Live input never waits, as a speaker would not."""
        options = self._start.start.session
        is_live = options.realtime or not options.HasField("realtime")
        return is_live or self._unsent_bytes < _MOST_UNSENT_BYTES

    def write(self, text: str, replace: int) -> None:
        written = text_input(text, replace)
        if not 0 <= written.replace <= self._length:
            message = f"replace must be from 0 to {self._length} (the text so far), not {replace}"
            raise InvalidRequestError(message, reason="INVALID_FIELD", field="replace")
        self._check_kind("text")
        self._length += len(text) - written.replace
        if written.replace:  # in pieces, it would take back more than it changes
            self._add(LiveRequest(text=written))
        else:
            self._add(*_pieces(text))

    def write_audio(self, pcm: bytes | bytearray | memoryview) -> None:
        try:
            samples = memoryview(pcm)
        except TypeError:
            raise TypeError(f"pcm must be bytes, not {type(pcm).__name__}") from None
        if samples.format.lstrip("<=@") not in "Bbch":
            message = f"pcm must hold 16-bit little-endian samples, not the type {samples.format!r}"
            raise TypeError(message)
        audio = samples.tobytes() if self._has_audio else first_samples(samples.tobytes())
        self._check_kind("audio")
        self._has_audio |= bool(samples.nbytes)
        self._add(*_pieces(audio))

    def flush(self) -> None:
        self._check_kind(self._kind)
        self._add(LiveRequest(flush=True))

    def finish(self) -> None:
        self.finished = True

    def take(self) -> LiveRequest:
        """The next message to send."""
        request = self._unsent.popleft()
        self._unsent_bytes -= request.ByteSize()
        return request

    def forget_before(self, checkpoint: Checkpoint) -> None:
        revisions = checkpoint.revisions - self._start.start.checkpoint.revisions
        self._start.start.checkpoint.CopyFrom(checkpoint)
        scale = _SAMPLE_BYTES * _SAMPLE_RATE if self._kind == "audio" else 1
        position = round(checkpoint.position * scale)
        # A flush at the position itself is before it.
        while self._later and (revisions or self._end < position + self._later[0].flush):
            request = self._later.popleft()
            revisions -= request.text.replace > 0
            self._apply(request)
        cut, self._offset = position - self._offset, position
        self._text, self._audio = self._text[cut:], self._audio[cut:]
        self._flushes = [at for at in self._flushes if at > position]

    def rewind(self) -> None:
        """For a new call, which starts from the last checkpoint."""
        self._unsent.clear()
        self._unsent.append(LiveRequest(start=self._start.start))
        edges = [at - self._offset for at in (self._offset, *self._flushes, self._end)]
        for number, (start, end) in enumerate(pairwise(edges)):
            self._unsent += [LiveRequest(flush=True)] * bool(number)
            self._unsent += _pieces((self._text or self._audio)[start:end])
        self._unsent += self._later
        self._unsent_bytes = sum(request.ByteSize() for request in self._unsent)

    @property
    def _end(self) -> int:
        return self._offset + len(self._text) + len(self._audio)

    def _apply(self, request: LiveRequest) -> None:
        if request.flush:
            self._flushes.append(self._end)
        elif request.audio:
            self._audio += request.audio
        else:
            cut = self._end - request.text.replace
            self._offset = min(self._offset, cut)
            self._text = self._text[: cut - self._offset] + request.text.text
            self._flushes = [min(at, self._end) for at in self._flushes]

    def _add(self, *requests: LiveRequest) -> None:
        self._later += requests
        self._unsent += requests
        self._unsent_bytes += sum(request.ByteSize() for request in requests)

    def _check_kind(self, kind: str) -> None:
        if self.finished:
            raise InvalidRequestError("the session takes no input after finish()")
        if self._kind not in ("", kind):
            message = f"a session takes text or audio, and this one has had {self._kind}"
            raise InvalidRequestError(message, reason="INVALID_FIELD", field=kind)
        self._kind = kind


def _pieces(content: str | bytes) -> Iterator[LiveRequest]:
    for start in range(0, len(content), _PIECE):
        piece = content[start : start + _PIECE]
        if isinstance(piece, str):
            yield LiveRequest(text=TextInput(text=piece))
        else:
            yield LiveRequest(audio=piece)
