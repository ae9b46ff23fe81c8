"""Finds text that a speech model has made up: loops, and words where nobody speaks."""

from collections.abc import Sequence

from livebeam_server.common.errors import ResultWarning, WarningKind
from livebeam_server.speech.spoken_words import HeardWord

# A loop is a run of tokens that comes so many times in a row, and has so many tokens in all. People
# do say "no, no, no", or a phrase twice.
_LOOP_TURNS, _LOOP_TOKENS = 4, 16
_LONGEST_TURN = 48  # tokens
_ECHO_WORDS = 4
# Whisper's own test for silence.
_NO_SPEECH_PROBABILITY, _DOUBTFUL_LOG_PROBABILITY = 0.6, -1.0
_LATEST_START = 0.1  # seconds after the last voice


def before_loop(words: Sequence[HeardWord]) -> int | None:
    """If they fall into a loop: how many words there are up to the end of its first turn."""
    tokens = [token for word in words for token in word.tokens]
    owners = [index for index, word in enumerate(words) for _ in word.tokens]
    ends = []
    for turn in range(1, min(len(tokens) // _LOOP_TURNS, _LONGEST_TURN) + 1):
        repeats = bytes(map(int.__eq__, tokens, tokens[turn:]))
        start = repeats.find(b"\1" * (max(_LOOP_TURNS * turn, _LOOP_TOKENS) - turn))
        if start >= 0:
            ends.append(owners[start + turn])
    return min(ends, default=None)


def loop_warning(at: float) -> ResultWarning:
    message = f"the model repeated itself after {at:.1f} s, and the repeats were left out"
    return ResultWarning(WarningKind.REPETITION, message)


def has_echo(words: Sequence[HeardWord]) -> bool:
    """Whether a phrase comes twice in a row. The speaker may really have said it twice."""
    sounds = [word.sound for word in words]
    turns = range(_ECHO_WORDS, len(sounds) // 2 + 1)
    return any(b"\1" * turn in bytes(map(str.__eq__, sounds, sounds[turn:])) for turn in turns)


def before_silence(words: Sequence[HeardWord], voice_end: float) -> int:
    """How many words start while there is a voice. The rest are guesses at what comes next."""
    return sum(word.start < voice_end + _LATEST_START for word in words)


def is_noise(no_speech_probability: float, log_probability_per_token: float) -> bool:
    return (
        no_speech_probability > _NO_SPEECH_PROBABILITY
        and log_probability_per_token < _DOUBTFUL_LOG_PROBABILITY
    )
