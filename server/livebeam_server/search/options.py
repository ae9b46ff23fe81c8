"""What a search is asked: its options, filled in and checked. The front needs no NumPy for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, NamedTuple

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.search.declared_options import OFF_VALUES, RANGES
from livebeam_server.search.declared_options import SearchOptions as SearchOptions
from livebeam_server.search.declared_options import StopRule as StopRule

OFF = OFF_VALUES["max_lag"]  # and margin's, since 0 is within their ranges
MAX_BEAM_WIDTH = int(RANGES["beam_width"][1])
MAX_EXHAUSTIVE_BUDGET = int(RANGES["exhaustive_budget"][1])

PRESETS: dict[str, dict[str, Any]] = {"live": {"max_lag": 6, "margin": 1.5, "margin_taper": 0.4}}

# Each turns on a kind of search. Pruning is for a single beam, whose hypotheses should agree.
_KINDS = ("temperature", "beam_groups", "exhaustive")
_PRUNING = ("preset", "max_lag", "margin")

_DEFAULTS: dict[str, Any] = {option.name: option.default for option in fields(SearchOptions)}
_ENUMS = {name for name, default in _DEFAULTS.items() if isinstance(default, IntEnum)}
# An option that another one bounds is checked after it.
_CHECKED = sorted(
    (name for name in _DEFAULTS if name in RANGES), key=lambda name: RANGES[name][1] in _DEFAULTS
)
EXHAUSTIVE_ROWS = 16  # hypotheses that exhaustive search extends in one step
WIDEST_PLAIN_BEAM = 64  # search/wide.py takes the wider ones
ASKED_AGAIN = 16  # of a wide beam's rows, one in so many may go through the model twice

RESTRICTIONS = ("choices", "choice_list", "regex", "json_schema", "grammar")
CHOICE_SEPARATOR = b"\xff"  # which no UTF-8 holds
_LONGEST_CHOICE = 10_000  # characters


class Restriction(NamedTuple):
    """All that an output may be. As bytes, even a long list is quick to send on and to compare."""

    field: str  # the option that gave it
    content: bytes  # the choices with separators between them, a list's name, or a grammar's text

    @property
    def is_list(self) -> bool:
        return self.field in ("choices", "choice_list")


@dataclass(frozen=True, slots=True)
class Steering:
    """What a request says of one segment's output. options.proto says what each field means."""

    prefix: str = ""
    prefix_is_whole: bool = False  # nothing may follow it
    prefix_tokens: tuple[int, ...] = ()  # in place of prefix
    previous: str = ""
    source_incomplete: bool = False
    required_phrases: tuple[str, ...] = ()
    glossary_targets: tuple[str, ...] = ()  # required too
    stand_ins: tuple[str, ...] = ()  # required too. Each is in the source, for the model to copy.
    banned_phrases: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    unspaced: bool = False  # a required phrase in a script without spaces gets none before it
    restriction: Restriction | None = None
    likely_words: tuple[str, ...] = ()  # only for a transducer
    # For a language model.
    raw: bool = False  # the output goes on from the user's own text
    verbatim: bool = False  # the output is generated text, whose white space counts
    one_line: bool = False  # the output is a translation, which a line break ends


def resolve_options(
    asked: Mapping[str, Any], defaults: Mapping[str, Any], max_output_tokens: int
) -> SearchOptions:
    """Fills in what a request left unset, from its preset and then `defaults`, and checks it."""
    asked = {name: value for name, value in asked.items() if value or name not in _ENUMS}
    preset = asked.get("preset") or defaults.get("preset", "")
    if preset == OFF_VALUES["preset"]:
        preset = ""
    if preset and preset not in PRESETS:
        message = f"preset must be {', '.join(PRESETS)} or off, not {quoted(preset)}"
        raise RequestError(Reason.INVALID_FIELD, message, "preset")
    values = {**_DEFAULTS, **defaults, **PRESETS.get(preset, {}), **asked, "preset": preset}
    _choose_kind(values, asked)
    if "beam_width" not in asked:
        _fit_width(values)

    for name in _CHECKED:
        high = RANGES[name][1]
        bound = values.get(high, max_output_tokens) if isinstance(high, str) else high
        if isinstance(high, str) and name not in asked:
            values[name] = min(values[name], bound)  # a default gives way to what was asked for
        check_range(name, values[name], bound)
    if values["beam_width"] % values["beam_groups"] and "beam_groups" not in asked:
        values["beam_groups"] = 1
    if values["beam_width"] % values["beam_groups"]:
        message = "beam_groups {beam_groups} must divide beam_width, which is {beam_width}"
        raise RequestError(Reason.INVALID_FIELD, message.format_map(values), "beam_groups")
    return SearchOptions(**values)


def group_width(options: SearchOptions) -> int:
    """How many hypotheses compete with each other. Samples do not."""
    return 1 if options.temperature else options.beam_width // options.beam_groups


class Demand(NamedTuple):
    """The most that a search can need."""

    rows: int  # in one step
    total_rows: int  # in all its steps
    set_by: str  # the option that can lower the total, besides beam_width


def demand_of(options: SearchOptions) -> Demand:
    width = options.beam_width
    total = (width + width // ASKED_AGAIN * (width > WIDEST_PLAIN_BEAM)) * options.max_tokens
    if options.exhaustive:
        rows = max(width, EXHAUSTIVE_ROWS)
        return Demand(rows, total + options.exhaustive_budget, "exhaustive_budget")
    return Demand(width, total, "max_tokens")


def _choose_kind(values: dict[str, Any], asked: Mapping[str, Any]) -> None:
    """Leaves one kind of search on. Defaults give way to the request."""

    def is_on(name: str) -> bool:
        return bool(values[name] != _DEFAULTS[name])

    cuts = [name for name in ("top_k", "top_p") if name in asked and is_on(name)]
    spellings = {name: name for name in (*_KINDS, *_PRUNING) if name in asked}
    if cuts and "temperature" not in asked:
        values["temperature"], spellings["temperature"] = values["temperature"] or 1.0, cuts[0]
    rivals = [name for name in (*_KINDS, *_PRUNING) if is_on(name)]
    if not rivals:
        return
    kind, *others = sorted(rivals, key=lambda name: name not in spellings)
    for other in others:
        if {kind, other} <= {"exhaustive", *_PRUNING}:
            continue  # exhaustive search ignores those
        if other in spellings:
            first, second = spellings[kind], spellings[other]
            message = f"{first} cannot be combined with {second}: leave out one of them"
            raise RequestError(Reason.INVALID_FIELD, message, first)
        values[other] = _DEFAULTS[other]


def _fit_width(values: dict[str, Any]) -> None:
    """To n_best, and to a whole number of groups."""
    for name in ("beam_width", "beam_groups"):
        check_range(name, values[name])
    if not 1 <= values["n_best"] <= MAX_BEAM_WIDTH:
        message = f"n_best must be from 1 to {MAX_BEAM_WIDTH}, not {values['n_best']}"
        raise RequestError(Reason.INVALID_FIELD, message, "n_best")
    groups, least = values["beam_groups"], 1 if values["temperature"] else values["beam_width"]
    size = min(math.ceil(max(least, values["n_best"]) / groups), MAX_BEAM_WIDTH // groups)
    values["beam_width"] = groups * size


def check_range(name: str, value: float, bound: float | None = None) -> None:
    """Checks any option with a declared range. `bound` is the value of what its `max` names."""
    (low, high), off = RANGES[name], OFF_VALUES.get(name)
    bound = float(high) if bound is None else bound
    if low <= value <= bound or value == off:
        return
    allowed = f"from {low:.10g} to {bound:.10g}"
    if isinstance(high, str):
        allowed += f" ({high})" if high in _DEFAULTS else " (the model's limit)"
    if off is not None and not low <= float(off) <= bound:
        allowed += f", or {off:g} for off"
    raise RequestError(Reason.INVALID_FIELD, f"{name} must be {allowed}, not {value}", name)


def check_choices(choices: Sequence[str]) -> None:
    """Raises ValueError."""
    if all(map(str.strip, choices)) and max(map(len, choices)) <= _LONGEST_CHOICE:
        return
    for index, choice in enumerate(choices):
        if not choice.strip() or len(choice) > _LONGEST_CHOICE:
            fault = f"has over {_LONGEST_CHOICE} characters" if choice.strip() else "is blank"
            raise ValueError(f"the choice at index {index} (line {index + 1} of a file) {fault}")


def parse_option(name: str, text: str) -> Any:
    """A search option's value from its spelling on a command line, or else a ValueError."""
    if name not in _DEFAULTS:
        raise ValueError(f"{name!r} is not one of {', '.join(_DEFAULTS)}")
    if text == "off" and name in OFF_VALUES:
        return OFF_VALUES[name]
    kind = type(_DEFAULTS[name])
    try:
        if kind is bool:
            return {"true": True, "false": False}[text.lower()]
        return kind[text.upper()] if name in _ENUMS else kind(text)
    except (KeyError, ValueError):
        raise ValueError(f"{text!r} is not a value of {name}") from None
