"""Makes audio into a segment for a speech model, and reads the words that its search found."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.source import (
    ROW_SAMPLES,
    ROW_SECONDS,
    SAMPLE_BYTES,
    AudioSource,
    TokenTimes,
)
from livebeam_server.engine.messages import Found, Ready, Segment
from livebeam_server.models.card import Speech
from livebeam_server.search.options import SearchOptions, Steering
from livebeam_server.search.reports import ANY_LANGUAGE_TOKEN, Finished
from livebeam_server.speech.spoken_words import HeardWord, spoken_words
from livebeam_server.tokenizers import Tokenizer

# Seconds of silence after the audio. More brings Whisper little closer to its whole window.
PADDING = 2.0
_FADING_ROWS = 2  # after the audio, whose features still hold some of it
_CHARACTERS_A_TOKEN = 8  # more than real text has, so that no more is tokenized than can be used


class SpeechModel(Protocol):
    """A speech model, as its Engine has it."""

    ready: Ready
    tokenizer: Tokenizer


class HeardHypothesis(NamedTuple):
    words: list[HeardWord]  # the prefix's too
    log_probability: float
    score: float
    truncated: bool


class Heard(NamedTuple):
    language: str
    languages: dict[str, float]  # the probability of each
    no_speech_probability: float
    hypotheses: list[HeardHypothesis]  # best first


def default_window(audio_seconds: float) -> float:
    return audio_seconds + PADDING


def speech_segment(
    model: SpeechModel,
    pcm: bytes,
    *,
    window_seconds: float,
    language: str,
    options: SearchOptions,
    prefix: tuple[int, ...] = (),
    previous_text: str = "",
    likely_words: Sequence[str] = (),
    banned_phrases: Sequence[str] = (),
    translate: bool = False,
) -> Segment:
    """The window grows to hold the audio and a second of silence, up to the model's limit. An empty
    language is detected.

    prefix: the output's first tokens, which count in neither its score nor max_tokens.
    previous_text: the transcript before the audio. As much of its end is used as there is room for,
    and max_tokens is lowered only if the prefix and the likely words leave too few positions.
    """
    speech = speech_of(model)
    source = _source(pcm, window_seconds, speech)
    language = language or speech.language
    if language and language not in speech.languages:
        message = f"the model does not know the language {quoted(language)}"
        raise RequestError(Reason.UNKNOWN_LANGUAGE, message, "source_language")
    start = [model.ready.card.start_token, *(speech.translation if translate else speech.task)]
    if None not in speech.languages.values():
        start.insert(1, speech.languages.get(language) or ANY_LANGUAGE_TOKEN)

    most = speech.positions // 2 - 1  # of earlier text, as it was trained
    likely = _tokens(model, ", ".join(likely_words) + "." * bool(likely_words))
    if len(likely) > most:
        message = f"likely_words must have from 0 to {most} tokens in all, not {len(likely)}"
        raise RequestError(Reason.TOO_LARGE, message, "likely_words")
    room = speech.positions - len(start) - len(prefix) - len(likely) - 1
    kept = max(min(room - options.max_tokens, most - len(likely)), 0)
    previous = _tokens(model, previous_text[-_CHARACTERS_A_TOKEN * kept :])[-kept:] if kept else []
    earlier = [speech.previous_token, *likely, *previous] if likely or previous else []
    if (room := speech.positions - len(earlier) - len(start) - len(prefix)) < 1:
        raise RequestError(Reason.TOO_LARGE, "prefix leaves no room for a transcript", "prefix")
    if room < options.max_tokens:
        options = replace(options, max_tokens=room, min_tokens=min(options.min_tokens, room))
    return Segment(
        source=source,
        options=options,
        steering=Steering(prefix_tokens=prefix, banned_phrases=tuple(banned_phrases)),
        prompt=(*earlier, *start),
        aligned=range(source.cost),
    )


def heard(model: SpeechModel, segment: Segment, found: Found) -> Heard:
    language, _, no_speech = detected_in(model, found)
    assert found.detected
    odds = found.detected.languages
    languages = {tag: odds[token] for tag, token in speech_of(model).languages.items() if token}
    ends = model.ready.card.end_tokens
    hypotheses = [
        HeardHypothesis(
            heard_words(model, one, times), one.log_prob, one.score, one.tokens[-1] not in ends
        )
        for one, times in zip(found.hypotheses, found.times, strict=True)
    ]
    return Heard(language, languages or {language: 1.0}, no_speech, hypotheses)


def detected_in(model: SpeechModel, found: Found) -> tuple[str, float, float]:
    """The language, its probability, and the probability of there being no speech."""
    assert found.detected
    token, probability, no_speech, _ = found.detected
    tag = next(tag for tag, own in speech_of(model).languages.items() if own == token)
    return tag, probability, no_speech


def heard_words(model: SpeechModel, hypothesis: Finished, times: TokenTimes) -> list[HeardWord]:
    tokens, pieces = hypothesis.tokens, model.tokenizer.pieces
    if tokens[-1] in model.ready.card.end_tokens:
        tokens = tokens[:-1]
    words = []
    for text, whole, said in spoken_words([pieces[token] for token in tokens]):
        word = HeardWord(
            text,
            tuple(tokens[whole]),
            start=times.starts[said][0],
            end=times.ends[said][-1],
            probability=math.exp(sum(hypothesis.token_log_probs[whole])),
            attended=max(times.peaks[said]),
            log_probabilities=tuple(hypothesis.token_log_probs[whole]),
        )
        words.append(word)
    return words


def speech_of(model: SpeechModel) -> Speech:
    assert model.ready.card.speech
    return model.ready.card.speech


def _source(pcm: bytes, window_seconds: float, speech: Speech) -> AudioSource:
    if len(pcm) % SAMPLE_BYTES:
        message = f"audio must be 16-bit samples, and {len(pcm)} bytes are an odd number"
        raise RequestError(Reason.INVALID_FIELD, message, "audio")
    source = AudioSource(pcm, math.ceil(len(pcm) / (SAMPLE_BYTES * ROW_SAMPLES)))
    if source.cost > speech.window_rows:
        message = (
            f"audio must last at most {speech.window_rows * ROW_SECONDS:g} seconds at 16 kHz, not"
            f" {source.seconds:.2f}. A live session takes any length."
        )
        raise RequestError(Reason.TOO_LARGE, message, "audio")
    least = source.cost + _FADING_ROWS + speech.padding.rows
    rows = round(min(max(window_seconds / ROW_SECONDS, least), speech.window_rows))
    return AudioSource(pcm, rows, speech.padding)


def _tokens(model: SpeechModel, text: str) -> list[int]:
    """A text may spell a timestamp's name, which must not become that token."""
    if not (text := " ".join(text.split())):
        return []
    first_control = min(model.ready.card.end_tokens)
    return [token for token in model.tokenizer.encode_target(f" {text}") if token < first_control]
