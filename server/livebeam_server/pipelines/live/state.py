"""A session's checkpoint. It goes to the client and comes back, so nothing in it is trusted."""

import json
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.live.endings import LONGEST, LOOKAHEAD
from livebeam_server.pipelines.transcribe.updates import SAMPLE_RATE, SpeechMark, SpokenWord

_VERSION = 3
_MOST_BYTES, _MOST_WORDS, _MOST_LANGUAGES = 1 << 19, 10_000, 128
_MOST_POSITION = 2**48
_LONGEST_TEXT = 8192
MOST_HELD = 600 * SAMPLE_RATE  # samples

Row = TypeVar("Row", bound=tuple[Any, ...])


class TrackState(NamedTuple):
    """Positions are in the source's text."""

    position: int = 0  # all before it is done
    gap: str = ""  # goes before the next sentence
    started: bool = False  # the track has some text
    # Of the sentence from `position`:
    settled: str = ""
    reported: int = 0  # the length of its source that spans have been given for
    basis: int = 0  # the length of its source that `settled` may have come from


@dataclass(frozen=True)
class Checkpoint:
    offset: int = 0  # of the source's text
    revisions: int = 0
    tracks: dict[str, TrackState] = field(default_factory=dict)  # the transcript's name is empty
    # For speech, since the input holds no text:
    mark: SpeechMark | None = None
    words: list[SpokenWord] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    held: int | None = None  # the sample from which sound is yet to be translated
    # A text from `offset` on. The client sends it again, so it is not encoded.
    text: str = ""

    @property
    def used_text(self) -> str:
        """What a resumed session would skip, or has settled words from."""
        ends = (track.position + track.basis for track in self.tracks.values())
        return self.text[: max(ends, default=self.offset) - self.offset]

    @property
    def position(self) -> float:
        if not self.mark:
            return self.offset
        return (self.mark.sample if self.held is None else self.held) / SAMPLE_RATE

    def encoded(self) -> bytes:
        words = [word._replace(probability=round(word.probability, 4)) for word in self.words]
        values = [_VERSION, self.offset, self.tracks, self.mark, words, self.ends, self.held]
        return json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode()


def decoded(state: bytes, revisions: int, targets: list[str]) -> Checkpoint:
    try:
        _require(len(state) <= _MOST_BYTES)
        version, offset, tracks, mark, words, ends, held = json.loads(state)
        _require(version == _VERSION and len(words) + len(ends) + len(tracks) <= _MOST_WORDS)
        checkpoint = Checkpoint(
            _checked(offset, int),
            _checked(revisions, int),
            {name: _row(TrackState, track) for name, track in tracks.items()},
            None if mark is None else _row(SpeechMark, mark),
            [_row(SpokenWord, word) for word in words],
            [_checked(end, int) for end in ends],
            None if held is None else _checked(held, int),
        )
        _check_positions(checkpoint)
    except (ValueError, TypeError, AttributeError, RecursionError):
        message = "checkpoint is damaged, or was not made by this version of the server"
        raise RequestError(Reason.INVALID_FIELD, message, "checkpoint") from None
    if checkpoint.tracks.keys() != {*targets, *[""] * bool(checkpoint.mark)}:
        message = "checkpoint is from a session with other target_languages"
        raise RequestError(Reason.INVALID_FIELD, message, "checkpoint")
    return checkpoint


def _check_positions(checkpoint: Checkpoint) -> None:
    offset, ends = checkpoint.offset, checkpoint.ends
    edges = list(accumulate((len(word.text) for word in checkpoint.words), initial=offset))
    length = edges[-1] if checkpoint.mark else _MOST_POSITION
    if (held := checkpoint.held) is not None:
        _require(bool(checkpoint.mark and 0 <= checkpoint.mark.sample - held <= MOST_HELD))
    _require(len({word.language for word in checkpoint.words}) <= _MOST_LANGUAGES)
    _require(ends == sorted(set(ends)) and set(ends) <= set(edges))
    _require(edges[-1] - max([offset, *ends]) <= _LONGEST_TEXT)
    for track in checkpoint.tracks.values():
        _require(offset <= track.position <= length - track.basis)
        _require(track.reported <= track.basis <= LONGEST + LOOKAHEAD + _LONGEST_TEXT)
        _require(not track.gap.strip())


def _row(kind: type[Row], values: list[object]) -> Row:
    return kind(
        *(_checked(*pair) for pair in zip(values, kind.__annotations__.values(), strict=True))
    )


def _checked(value: Any, kind: type) -> Any:
    _require(type(value) is kind or (kind is float and type(value) is int))
    if isinstance(value, str):
        _require(len(value) <= _LONGEST_TEXT)
        value.encode()  # JSON can spell a lone surrogate
    else:
        _require(0 <= value <= _MOST_POSITION)  # which NaN fails
    return value


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError
