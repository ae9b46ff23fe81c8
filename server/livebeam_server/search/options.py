"""Each search option's default and range. options.proto says what each means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from livebeam_server.common.errors import Reason, RequestError, quoted

OFF = -1
MAX_BEAM_WIDTH = 64
MAX_EXHAUSTIVE_BUDGET = 65536


class StopRule(IntEnum):
    """Numbered as in the proto."""

    COUNT = 1
    CONVERGED = 2
    CERTAIN = 3


def _option(default: Any, low: float, high: float | str, *, can_be_off: bool = False) -> Any:
    """`high` may name the option, or the limit, that bounds this one."""
    return field(default=default, metadata={"range": (low, high, can_be_off)})


@dataclass(frozen=True, slots=True)
class SearchOptions:
    preset: str = ""
    beam_width: int = _option(5, 1, MAX_BEAM_WIDTH)
    n_best: int = _option(1, 1, "beam_width")
    max_tokens: int = _option(256, 1, "the model's limit")
    min_tokens: int = _option(0, 0, "max_tokens")
    length_penalty: float = _option(1.0, -10, 10)
    stop_rule: int = _option(StopRule.COUNT, min(StopRule), max(StopRule))
    stop_count: int = _option(0, 0, 1024)
    allow_empty: bool = False
    max_lag: int = _option(OFF, 0, 1024, can_be_off=True)
    margin: float = _option(float(OFF), 0, 1000, can_be_off=True)
    margin_taper: float = _option(0.0, 0, 1000)
    no_repeat_ngram_size: int = _option(0, 0, 1024)
    repetition_penalty: float = _option(1.0, 0.01, 100)
    exhaustive: bool = False
    exhaustive_budget: int = _option(4096, 1, MAX_EXHAUSTIVE_BUDGET)
    previous_bias: float = _option(0.05, 0, 0.99)
    ban_unknown: bool = False


PRESETS: dict[str, dict[str, Any]] = {"live": {"max_lag": 6, "margin": 1.5, "margin_taper": 0.4}}

_DEFAULTS = {option.name: option.default for option in fields(SearchOptions)}
_RANGES = {
    option.name: option.metadata["range"] for option in fields(SearchOptions) if option.metadata
}


def resolve_options(
    asked: Mapping[str, Any], defaults: Mapping[str, Any], max_output_tokens: int
) -> SearchOptions:
    """Fills in what a request left unset, from its preset and then `defaults`, and checks it."""
    preset = asked.get("preset") or defaults.get("preset", "")
    if preset == "off":
        preset = ""
    if preset and preset not in PRESETS:
        message = f"preset must be {', '.join(PRESETS)} or off, not {quoted(preset)}"
        raise RequestError(Reason.INVALID_FIELD, message, "preset")
    values = {**_DEFAULTS, **defaults, **PRESETS.get(preset, {}), **asked, "preset": preset}

    for name, (low, high, can_be_off) in _RANGES.items():
        bound = values.get(high, max_output_tokens) if isinstance(high, str) else high
        if isinstance(high, str) and name not in asked:
            values[name] = min(values[name], bound)  # a default gives way to what was asked for
        if not (low <= values[name] <= bound or (can_be_off and values[name] == OFF)):
            allowed = f"from {low:g} to {bound:g}"
            allowed += f" ({high})" if isinstance(high, str) else ""
            allowed += f", or {OFF} for off" if can_be_off else ""
            message = f"{name} must be {allowed}, not {values[name]}"
            raise RequestError(Reason.INVALID_FIELD, message, name)
    return SearchOptions(**values)
