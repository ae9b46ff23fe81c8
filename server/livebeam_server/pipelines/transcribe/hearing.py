"""Makes audio into a segment for a speech model, and reads the words that its search found."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.source import (
    HOP_SAMPLES,
    SAMPLE_BYTES,
    SAMPLE_RATE,
    AudioSource,
    TokenTimes,
)
from livebeam_server.engine.messages import Found, Ready, Segment
from livebeam_server.models.card import Speech
from livebeam_server.search.options import SearchOptions, Steering
from livebeam_server.search.reports import ANY_LANGUAGE_TOKEN, Finished
from livebeam_server.speech.spoken_words import HeardWord, spliced, spoken_words, text_of
from livebeam_server.text.languages.identification import language_shares
from livebeam_server.tokenizers import Tokenizer

# Seconds of silence after the audio. More brings Whisper little closer to its whole window.
PADDING = 2.0
_FADING_ROWS = 2  # after the audio, whose features still hold some of it
# Seconds of silence, for a transducer's second try. It was not trained on any whole window.
_TRANSDUCER_PADDING = 0.5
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


def as_trained(model: SpeechModel) -> float | None:
    """The window's seconds."""
    return None if speech_of(model).is_transducer else math.inf


def speech_segment(
    model: SpeechModel,
    pcm: bytes,
    *,
    window_seconds: float | None = None,
    language: str,
    options: SearchOptions,
    prefix: tuple[int, ...] = (),
    previous_text: str = "",
    likely_words: Sequence[str] = (),
    banned_phrases: Sequence[str] = (),
    translate: bool = False,
) -> Segment:
    """Whisper's window grows to hold the audio and a second of silence, up to its limit. An empty
    language is detected.

    prefix: the output's first tokens, which count in neither its score nor max_tokens. A
    transducer is not given them, since it makes words up when its tokens and its frames disagree.
    previous_text: the transcript before the audio. As much of its end is used as there is room for,
    and max_tokens is lowered only if the prefix and the likely words leave too few positions.
    """
    speech = speech_of(model)
    source = _source(pcm, window_seconds, speech)
    language = language or speech.language
    if language and language not in speech.languages:
        message = f"the model does not know the language {quoted(language)}"
        raise RequestError(Reason.UNKNOWN_LANGUAGE, message, "source_language")
    if speech.is_transducer:
        steering = Steering(banned_phrases=tuple(banned_phrases), likely_words=tuple(likely_words))
        if likely_words:
            width = max(options.beam_width, model.ready.card.steered_width)
            options = replace(options, beam_width=width)
        return Segment(source, options, steering, (model.ready.card.start_token,))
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


def heard(
    model: SpeechModel, found: Found, language: str = "", prefix: Sequence[HeardWord] = ()
) -> Heard:
    """language, prefix: those that the search was given."""
    speech, ends, hypotheses = speech_of(model), model.ready.card.end_tokens, []
    for one, times in zip(found.hypotheses, found.times, strict=True):
        words = heard_words(model, one, times)
        words = spliced(prefix, words) if prefix and speech.is_transducer else words
        hypotheses.append(
            HeardHypothesis(words, one.log_prob, one.score, one.tokens[-1] not in ends)
        )
    if not found.detected:  # a transducer names no language
        languages = language_shares(text_of(hypotheses[0].words), speech.languages)
        language = language or max(languages, key=languages.__getitem__)
        return Heard(language, languages, 0.0, hypotheses)
    token, _, no_speech, odds = found.detected
    language = next(tag for tag, own in speech.languages.items() if own == token)
    languages = {tag: odds[token] for tag, token in speech.languages.items() if token}
    return Heard(language, languages or {language: 1.0}, no_speech, hypotheses)


def heard_words(model: SpeechModel, hypothesis: Finished, times: TokenTimes) -> list[HeardWord]:
    tokens, pieces = hypothesis.tokens, model.tokenizer.pieces
    if tokens[-1] in model.ready.card.end_tokens:
        tokens = tokens[:-1]
    words, unknown = [], model.tokenizer.unknown_token
    for text, whole, said in spoken_words([pieces[token] for token in tokens]):
        word = HeardWord(
            text,
            tuple(tokens[whole]),
            start=times.starts[said][0],
            end=times.ends[said][-1],
            probability=math.exp(sum(hypothesis.token_log_probs[whole])),
            attended=max(times.peaks[said]),
            log_probabilities=tuple(hypothesis.token_log_probs[whole]),
            has_gap=unknown in tokens[whole],
        )
        words.append(word)
    return words


def speech_of(model: SpeechModel) -> Speech:
    assert model.ready.card.speech
    return model.ready.card.speech


def _source(pcm: bytes, window_seconds: float | None, speech: Speech) -> AudioSource:
    if len(pcm) % SAMPLE_BYTES:
        message = f"audio must be 16-bit samples, and {len(pcm)} bytes are an odd number"
        raise RequestError(Reason.INVALID_FIELD, message, "audio")
    row_bytes, seconds = SAMPLE_BYTES * speech.row_samples, AudioSource(pcm, 0).seconds
    if (rows := math.ceil(len(pcm) / row_bytes)) > speech.window_rows:
        message = (
            f"audio must last at most {speech.window_rows * speech.row_seconds:g} seconds at 16"
            f" kHz, not {seconds:.2f}. A live session takes any length."
        )
        raise RequestError(Reason.TOO_LARGE, message, "audio")
    if speech.is_transducer:
        silence = SAMPLE_BYTES * int(_TRANSDUCER_PADDING * SAMPLE_RATE) * bool(window_seconds)
        pcm = (pcm + bytes(silence)).ljust(row_bytes, b"\0")[: speech.window_rows * row_bytes]
        whole_hops = len(pcm) - len(pcm) % (SAMPLE_BYTES * HOP_SAMPLES)
        return AudioSource(pcm, math.ceil(whole_hops / row_bytes))
    wanted = (seconds + PADDING if window_seconds is None else window_seconds) / speech.row_seconds
    least = rows + _FADING_ROWS + speech.padding.rows
    return AudioSource(pcm, round(min(max(wanted, least), speech.window_rows)), speech.padding)


def _tokens(model: SpeechModel, text: str) -> list[int]:
    """A text may spell a timestamp's name, which must not become that token."""
    if not (text := " ".join(text.split())):
        return []
    first_control = min(model.ready.card.end_tokens)
    return [token for token in model.tokenizer.encode_target(f" {text}") if token < first_control]
