"""Unicode's normal forms, in time that is linear in the text."""

import unicodedata
from functools import partial
from itertools import groupby
from typing import Literal

import regex

Form = Literal["NFC", "NFKC"]

# Half-width kana's voicing marks are letters, but NFKC makes marks of them.
_LONG_RUN_OF_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


def normalize(form: Form, text: str) -> str:
    """The same as unicodedata's, which orders a run of marks by insertion, in quadratic time."""
    if text.isascii():
        return text
    return unicodedata.normalize(form, _LONG_RUN_OF_MARKS.sub(partial(_ordered, form), text))


def _ordered(form: Form, run: regex.Match[str]) -> str:
    decompose = partial(unicodedata.normalize, "NFD" if form == "NFC" else "NFKD")
    # A mark of class 0 stays in its place, and no other mark passes it.
    groups = groupby("".join(map(decompose, run[0])), lambda mark: unicodedata.combining(mark) > 0)
    return "".join("".join(sorted(marks, key=unicodedata.combining)) for _, marks in groups)
