"""Reads a file of next-word probabilities. docs/models.md describes it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import webencodings

from livebeam_server.common.errors import StartupError, quoted

START, END, OTHER, ANYTHING = "<start>", "<end>", "<other>", "*"

Words = tuple[str, ...]
Table = dict[Words, dict[str, float]]  # by context, which is empty for ANYTHING

_SUFFIXES = (".csv", ".tsv", ".txt")
_MOST_BYTES = 1 << 20
_SPELLINGS = {"<s>": START, "<bos>": START, "</s>": END, "<eos>": END}
_HEADER = ("after", "next", "probability")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?(?:/([1-9]\d{0,9})|(%))?", re.IGNORECASE)
_ROUNDING = 0.0101  # lets 0.33 stand for a third


class _Entry(NamedTuple):
    line: int
    context: Words
    word: str
    probability: float


def names_a_table(location: str) -> bool:
    return location.lower().endswith(_SUFFIXES) and not Path(location).is_dir()


def read_table(path: str) -> Table:
    table: Table = {}
    first_lines: dict[Words, int] = {}
    for line, context, word, probability in _entries(path, _text_of(path)):
        first_lines.setdefault(context, line)
        if word in table.setdefault(context, {}):
            raise _fault(path, line, f"{quoted(word)} after {named(context)} has a row already")
        table[context][word] = probability

    known = {START}.union(*table.values()) - {END, OTHER}
    for context, following in table.items():
        line, total = first_lines[context], math.fsum(following.values())
        if unknown := [word for word in context if word not in known]:
            raise _fault(path, line, f"no row has {quoted(unknown[0])} as its next word")
        if abs(total - 1) > _ROUNDING:
            problem = f"the probabilities after {named(context)} add up to {total:.4g}, not 1"
            raise _fault(path, line, problem + f"; give any rest to {OTHER}" * (total < 1))
        if not any(chance for word, chance in following.items() if word != OTHER):
            raise _fault(path, line, f"only {OTHER} can follow {named(context)}")
    return table


def named(context: Words) -> str:
    return quoted(" ".join(context) or ANYTHING)


def _text_of(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise StartupError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MOST_BYTES:
        raise StartupError(f"{path} is over {_MOST_BYTES >> 20} MiB, the most for a table of words")
    try:
        text = webencodings.decode(data, "utf-8", "strict")[0]  # or as a byte order mark says
    except UnicodeDecodeError:
        raise StartupError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    return unicodedata.normalize("NFC", text)


def _entries(path: str, text: str) -> Iterator[_Entry]:
    """Whatever stands above the header is a title."""
    for separator in ",;\t":
        rows = _rows(path, text, separator)
        for _, cells in rows:
            names = [cell.lower() for cell in cells]
            if set(_HEADER) <= set(names):
                columns = [names.index(name) for name in _HEADER]
                for line, row in rows:
                    if any(row[len(names) :]):
                        problem = (
                            f"has more cells than the header; put quotes round a {separator!r}"
                        )
                        raise _fault(path, line, problem)
                    if row != cells:
                        row.extend([""] * len(names))
                        yield _entry(path, line, *(row[column] for column in columns))
                return
    raise StartupError(
        f"{path} needs a header row with these columns, in UTF-8: {', '.join(_HEADER)}"
    )


def _rows(path: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Without comments and empty rows. Each comes with its line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells[0].split()[:1] != ["#"]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _fault(path, line, str(error)) from None


def _entry(path: str, line: int, after: str, following: str, probability: str) -> _Entry:
    context, words = _words(after), _words(following)
    if not context:
        raise _fault(path, line, f"`after` is empty; give words, {START} or {ANYTHING}")
    if START in (*context[1:], *words) or {END, OTHER} & set(context):
        raise _fault(path, line, f"nothing comes before {START}, or after {END} or {OTHER}")
    if len(words) != 1:
        raise _fault(path, line, f"`next` must be one word or {END}, not {quoted(following)}")
    chance = _number(probability)
    if not 0 <= chance <= 1:
        problem = f"{quoted(probability)} is not a probability, as 0.25, 25% and 1/4 are"
        raise _fault(path, line, problem)
    return _Entry(line, () if context == (ANYTHING,) else context, words[0], chance)


def _words(cell: str) -> Words:
    words = (w.lower() if w.lower() in (START, END, OTHER) else w for w in cell.split())
    return tuple(_SPELLINGS.get(word.lower(), word) for word in words)


def _number(cell: str) -> float:
    """NaN if it is none. No probability has thousands, so a comma is a decimal point."""
    if not (found := _NUMBER.fullmatch("".join(cell.split()).replace(",", "."))):
        return math.nan
    digits, exponent, divisor, percent = found.groups("")
    return float(digits + exponent) / int(divisor or (100 if percent else 1))


def _fault(path: str, line: int, problem: str) -> StartupError:
    return StartupError(f"{path}, line {line}: {problem}")
