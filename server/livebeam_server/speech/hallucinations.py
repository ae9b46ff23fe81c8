"""Finds text that a speech model has made up: loops, echoes, and words where nobody speaks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from livebeam_server.speech.passages import MARGIN, Clip, samples
from livebeam_server.speech.spoken_words import HeardWord

# A loop is a run of tokens that comes so many times in a row, and has so many tokens in all. People
# do say "no, no, no", or a phrase twice.
_LOOP_TURNS, _LOOP_TOKENS = 4, 16
_LONGEST_TURN = 48  # tokens
_ECHO_WORDS = 3
_SHORTEST_WORD = 0.03  # seconds
# Whisper's own test for silence.
_NO_SPEECH_PROBABILITY, DOUBTFUL_LOG_PROBABILITY = 0.6, -1.0
_LATEST_START = samples(0.1)  # after the last voice


def before_loop(words: Sequence[HeardWord], clip: Clip, *, truncated: bool = False) -> int | None:
    """If they fall into a loop: how many words there are up to the end of its first turn.

    It is no loop if the model ended it by itself, and the clip has a voice for every turn.
    """
    tokens = [token for word in words for token in word.tokens]
    owners = [index for index, word in enumerate(words) for _ in word.tokens]
    ends = []
    for turn in range(1, min(len(tokens) // _LOOP_TURNS, _LONGEST_TURN) + 1):
        repeats = bytes(map(int.__eq__, tokens, tokens[turn:])) + b"\0"
        start = repeats.find(b"\1" * (max(_LOOP_TURNS * turn, _LOOP_TOKENS) - turn))
        if start >= 0:
            last = repeats.index(b"\0", start) + turn - 1
            is_endless = truncated and last == len(tokens) - 1
            span = samples(words[owners[start]].start), samples(words[owners[last]].end)
            lacks_voices = len(clip.voices_between(*span)) < (last + 1 - start) // turn
            if is_endless or lacks_voices or _are_crowded(words, owners[start], owners[last] + 1):
                ends.append(owners[start + turn])
    return min(ends, default=None)


def has_echo(words: Sequence[HeardWord]) -> bool:
    """Whether a phrase comes twice in a row. The speaker may really have said it twice."""
    return any(_echoes(words))


def without_echoes(words: Sequence[HeardWord], settled: int = 0) -> list[HeardWord]:
    """Of a phrase that comes twice, drops a copy for which the sound has no time."""
    for start, middle, end in _echoes(words):
        for first, last in ((middle, end), (start, middle)):
            if first >= settled and _are_crowded(words, first, last):
                return without_echoes([*words[:first], *words[last:]], settled)
    return list(words)


def near_voices(words: Sequence[HeardWord], clip: Clip) -> list[HeardWord]:
    """Without those in a silence. After the last voice, they are guesses at what comes next."""
    return [
        word
        for word in words
        if samples(word.start) < clip.spoken.stop + _LATEST_START
        and clip.voices_between(samples(word.start) - MARGIN, samples(word.end) + MARGIN)
    ]


def is_noise(no_speech_probability: float, log_probability_per_token: float) -> bool:
    return (
        no_speech_probability > _NO_SPEECH_PROBABILITY
        and log_probability_per_token < DOUBTFUL_LOG_PROBABILITY
    )


def _echoes(words: Sequence[HeardWord]) -> Iterator[tuple[int, int, int]]:
    """Where a phrase starts, where it starts again, and where that ends. The longest come first."""
    sounds = [word.sound for word in words]
    for turn in range(len(sounds) // 2, 0, -1):
        if turn >= _ECHO_WORDS or 2 * turn == len(sounds):
            repeats = bytes(map(str.__eq__, sounds, sounds[turn:]))
            start = repeats.find(b"\1" * turn)
            while start >= 0:
                yield start, start + turn, start + 2 * turn
                start = repeats.find(b"\1" * turn, start + turn)


def _are_crowded(words: Sequence[HeardWord], first: int, last: int) -> bool:
    """Whether half of these words, or more, have no time of their own."""
    ends = [words[first - 1].end if first else 0.0, *(word.end for word in words[first:last])]
    return 2 * sum(end - before < _SHORTEST_WORD for before, end in pairwise(ends)) >= last - first
