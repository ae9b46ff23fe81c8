"""The keywords that the clients' methods take.

Each has the name of its field in protos/livebeam/v1, which gives its meaning, range and default.
An option that is left out, or None, is unset: the server chooses it.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict

Off = Literal["off"]
StopRule = Literal["count", "converged", "certain"]
Detail = Literal["settled", "beam", "trace"]

# What "off" stands for on the wire, for each option that can be turned off.
OFF_VALUES: Mapping[str, float | str] = {
    "preset": "",
    "min_tokens": 0,
    "length_penalty": 0,
    "max_lag": -1,
    "margin": -1,
    "margin_taper": 0,
    "no_repeat_ngram_size": 0,
    "repetition_penalty": 1,
    "previous_bias": 0,
    "update_interval_ms": 0,
}


class LikelihoodOptions(TypedDict, total=False):
    """How a source becomes the model's input."""

    model: str | None
    source_language: str | None
    target_language: str | None
    raw: bool | None


class TranslateOptions(LikelihoodOptions, total=False):
    """The same, with how the search runs and what its output must say."""

    split: bool | None

    preset: str | None
    beam_width: int | None
    n_best: int | None
    min_tokens: int | Off | None
    max_tokens: int | None
    length_penalty: float | Off | None
    stop_rule: StopRule | None
    stop_count: int | None
    allow_empty: bool | None
    max_lag: int | Off | None
    margin: float | Off | None
    margin_taper: float | Off | None
    no_repeat_ngram_size: int | Off | None
    repetition_penalty: float | Off | None
    exhaustive: bool | None
    exhaustive_budget: int | None
    previous_bias: float | Off | None
    ban_unknown: bool | None

    prefix: str | None
    previous: str | None
    source_incomplete: bool | None
    required_phrases: Iterable[str] | None
    banned_phrases: Iterable[str] | None
    glossary: Mapping[str, str] | Iterable[tuple[str, str] | Mapping[str, str]] | None


class StreamOptions(TranslateOptions, total=False):
    """The same, with how much of the search a stream shows, and how often."""

    detail: Detail | None
    update_interval_ms: int | Off | None
