"""A file of next-word probabilities as a model, for watching a search that is small enough to
follow by hand. It does not read its source. docs/models.md describes the file."""

import csv
import io
import math
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import webencodings

from livebeam_server.common.errors import StartupError, quoted
from livebeam_server.common.model import Floats
from livebeam_server.models.custom.adapter import CustomAdapter, Tokens

# As in the textbooks: the best output is simply the most probable one.
_DEFAULTS = {"beam_width": 2, "length_penalty": 0.0, "allow_empty": True, "max_tokens": 32}
START, END, OTHER, ANYTHING = "<start>", "<end>", "<other>", "*"

Words = tuple[str, ...]
Table = dict[Words, dict[str, float]]  # by context, which is empty for ANYTHING

_SUFFIXES = (".csv", ".tsv", ".txt")
_MOST_BYTES = 1 << 20
_SPELLINGS = {"<s>": START, "<bos>": START, "</s>": END, "<eos>": END}
_HEADER = ("after", "next", "probability")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?(?:/([1-9]\d{0,9})|(%))?", re.IGNORECASE)
_ROUNDING = 0.0101  # lets 0.33 stand for a third


class TableModel:
    """A CustomModel. Of the contexts that an output ends with, the longest says what follows."""

    end_token, other_token = 0, 1

    def __init__(self, table: Table) -> None:
        self._table = table
        self._longest = max(map(len, table), default=0)
        words = (word for following in table.values() for word in following)
        self._words = list(dict.fromkeys([END, OTHER, *words]))
        self._tokens = {word: token for token, word in enumerate(self._words)}
        self.vocabulary: Sequence[str] = [f" {word}" for word in self._words]

    def tokenize(self, text: str) -> list[int]:
        return [self._tokens.get(word, self.other_token) for word in text.split()]

    def next_logits(self, source: Tokens, outputs: Sequence[Tokens]) -> Floats:
        chances = np.zeros((len(outputs), len(self._words)), np.float32)
        for row, output in zip(chances, outputs, strict=True):
            # Only a prefix or a likelihood can lead off the table, by a word of no probability.
            following = self._after((START, *(self._words[token] for token in output))) or {END: 1}
            row[[self._tokens[word] for word in following]] = list(following.values())
        with np.errstate(divide="ignore"):
            return np.log(chances)

    def dead_end(self) -> Words | None:
        """The shortest output that the table has nothing to follow."""
        starts = {context[:size] for context in self._table for size in range(len(context) + 1)}
        waiting: deque[Words] = deque([(START,)])
        seen = set()
        while waiting:
            if not (following := self._after(words := waiting.popleft())):
                return words
            for word in (
                word for word in following if following[word] and word not in (END, OTHER)
            ):
                # Outputs go on alike if the same start of a context is the longest at their ends.
                ending = next(one for one in self._endings((*words, word)) if one in starts)
                if ending not in seen:
                    seen.add(ending)
                    waiting.append((*words, word)[-self._longest - 1 :])
        return None

    def _after(self, words: Words) -> dict[str, float] | None:
        return next((self._table[one] for one in self._endings(words) if one in self._table), None)

    def _endings(self, words: Words) -> list[Words]:
        """Longest first, down to the empty one."""
        return [
            words[start:] for start in range(max(len(words) - self._longest, 0), len(words) + 1)
        ]


def load_table(path: str) -> CustomAdapter:
    model = TableModel(read_table(path))
    if words := model.dead_end():
        remedy = f"a row such as {ANYTHING},{END},1 ends every output that has no other"
        raise StartupError(f"{path}: no row says what follows {named(words)}; {remedy}")
    adapter = CustomAdapter(model)
    adapter.card = replace(
        adapter.card,
        architecture="table",
        defaults=dict(_DEFAULTS),
        banned_sequences=((model.other_token,),),
    )
    return adapter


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
