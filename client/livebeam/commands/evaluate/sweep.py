"""The settings that `evaluate` compares: every combination of the options' values."""

from __future__ import annotations

import argparse
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from livebeam.commands.options import parse_value
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import FLAGS

_SWITCHES = {"on": True, "true": True, "off": False, "false": False}
_SEARCH = [name for name, flag in FLAGS.items() if flag.group == "search"]
_MOST_SETTINGS = 64


class Sweep(NamedTuple):
    option: str
    values: Sequence[Any]


def parse_sweep(text: str) -> Sweep:
    """From OPTION=VALUE,VALUE. The option may be spelt as its flag or as its keyword."""
    spelling, _, listed = text.partition("=")
    option = spelling.strip().lstrip("-").replace("-", "_")
    if option not in _SEARCH:
        known = ", ".join(map(heading, _SEARCH))
        raise argparse.ArgumentTypeError(f"{spelling!r} is not a search option; those are {known}")
    if not (spellings := listed.replace(",", " ").split()):
        raise argparse.ArgumentTypeError(f"needs values, as in {heading(option)}=A,B,C")
    try:
        return Sweep(option, [_value(option, one) for one in spellings])
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{heading(option)} {error}") from None


def heading(option: str) -> str:
    return option.replace("_", "-")


def settings_of(sweeps: Sequence[Sweep]) -> list[dict[str, Any]]:
    """Each gives every swept option one of its values. The last option changes fastest."""
    merged: dict[str, list[Any]] = {}
    for option, values in sweeps:
        merged[option] = list(dict.fromkeys([*merged.get(option, ()), *values]))
    if (count := math.prod(map(len, merged.values()))) > _MOST_SETTINGS:
        raise InvalidRequestError(f"--sweep gives {count} settings; the most is {_MOST_SETTINGS}")
    return [dict(zip(merged, one, strict=True)) for one in itertools.product(*merged.values())]


def spelt(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _value(option: str, text: str) -> Any:
    flag = FLAGS[option]
    choices = _SWITCHES if flag.kind is bool else {choice: choice for choice in flag.choices}
    if choices and text not in choices:
        raise argparse.ArgumentTypeError(f"must be one of {', '.join(choices)}, not {text!r}")
    return choices[text] if choices else parse_value(option, text)
