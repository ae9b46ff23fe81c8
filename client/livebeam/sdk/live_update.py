"""What a live session gives: one update of one track."""

from collections.abc import Sequence

from livebeam.sdk.streams import SettledText
from livebeam.v1.decoding_pb2 import ResultWarning, Word
from livebeam.v1.live_pb2 import LiveResponse


class LiveUpdate:
    """A display shows the track's `text`, and then its `tail`."""

    __slots__ = ("_length", "_track", "message", "settled")

    message: LiveResponse
    """The update as it arrived."""
    settled: str
    """The text that became final since the track's previous update."""

    def __init__(self, message: LiveResponse, track: SettledText) -> None:
        self.message = message
        self.settled = message.settled
        if self.settled:
            track.pieces.append(self.settled)
            track.length += len(self.settled)
        self._track = track
        self._length = track.length

    @property
    def language(self) -> str:
        """The track's. A transcript's is that of `settled`, and changes when the speech does."""
        return self.message.language

    @property
    def source_language(self) -> str:
        """In a translation of speech: the language that `settled` was spoken in."""
        return self.message.source_language

    @property
    def transcript(self) -> bool:
        """Whether the track is the speech's transcript, not a translation."""
        return self.message.transcript

    @property
    def text(self) -> str:
        """All that has settled in the track, up to and including this update."""
        return self._track.first(self._length)

    @property
    def tail(self) -> str:
        """The provisional text that follows `text`. It replaces the track's last."""
        return self.message.hypotheses[0].tail if self.message.hypotheses else ""

    @property
    def tails(self) -> list[str]:
        """`tail`, and any others that the search found likely."""
        return [hypothesis.tail for hypothesis in self.message.hypotheses]

    @property
    def covered(self) -> float:
        """How much of the input has been taken into account, in code points or seconds."""
        return self.message.covered

    @property
    def start(self) -> float:
        """Where the input that `settled` came from starts, in code points or seconds."""
        return self.message.start

    @property
    def end(self) -> float:
        """Where that input ends."""
        return self.message.end

    @property
    def words(self) -> Sequence[Word]:
        """Where `settled` is the speech as it was said: its words, with their times."""
        return self.message.words

    @property
    def sentence_ended(self) -> bool:
        """Whether `text` now ends a sentence."""
        return self.message.sentence_ended

    @property
    def warnings(self) -> Sequence[ResultWarning]:
        return self.message.warnings

    def __repr__(self) -> str:
        return (
            f"LiveUpdate(language={self.language!r}, settled={self.settled!r}, "
            f"tail={self.tail!r}, covered={self.covered:g})"
        )
