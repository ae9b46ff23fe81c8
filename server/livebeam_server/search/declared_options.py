# Generated from protos/livebeam/v1 by `make stubs`. Do not edit.
"""The search options, and the range and "off" value of each option that has one."""

from dataclasses import dataclass
from enum import IntEnum


class StopRule(IntEnum):
    COUNT = 1
    CONVERGED = 2
    CERTAIN = 3


@dataclass(frozen=True, slots=True)
class SearchOptions:
    preset: str = ""
    beam_width: int = 5
    n_best: int = 1
    min_tokens: int = 0
    max_tokens: int = 256
    length_penalty: float = 1.0
    stop_rule: int = StopRule.COUNT
    stop_count: int = 0
    allow_empty: bool = False
    max_lag: int = -1
    margin: float = -1.0
    margin_taper: float = 0.0
    no_repeat_ngram_size: int = 0
    repetition_penalty: float = 1.0
    exhaustive: bool = False
    exhaustive_budget: int = 4096
    previous_bias: float = 0.05
    ban_unknown: bool = False
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = -1
    beam_groups: int = 1
    diversity_penalty: float = 2.0


RANGES: dict[str, tuple[float, float | str]] = {
    "input_format": (1, 4),
    "beam_width": (1, 1024),
    "n_best": (1, "beam_width"),
    "min_tokens": (0, "max_tokens"),
    "max_tokens": (1, "max_output_tokens"),
    "length_penalty": (-10.0, 10.0),
    "stop_rule": (1, 3),
    "stop_count": (0, 1024),
    "max_lag": (0, 1024),
    "margin": (0.0, 1000.0),
    "margin_taper": (0.0, 1000.0),
    "no_repeat_ngram_size": (0, 1024),
    "repetition_penalty": (0.01, 100.0),
    "exhaustive_budget": (1, 65536),
    "previous_bias": (0.0, 0.99),
    "temperature": (0.0, 100.0),
    "top_k": (0, 1000000),
    "top_p": (0.0, 1.0),
    "seed": (0, 2147483647),
    "beam_groups": (1, 64),
    "diversity_penalty": (0.0, 1000.0),
    "detail": (1, 3),
    "update_interval_ms": (0, 60000),
    "start_offset": (0, 2147483647),
    "shown_hypotheses": (0, 1024),
    "caution": (0.0, 1.0),
}
OFF_VALUES: dict[str, float | str] = {
    "preset": "off",
    "min_tokens": 0,
    "length_penalty": 0.0,
    "max_lag": -1,
    "margin": -1.0,
    "margin_taper": 0.0,
    "no_repeat_ngram_size": 0,
    "repetition_penalty": 1.0,
    "previous_bias": 0.0,
    "temperature": 0.0,
    "top_k": 0,
    "top_p": 1.0,
    "seed": -1,
    "beam_groups": 1,
    "update_interval_ms": 0,
    "shown_hypotheses": 0,
}
