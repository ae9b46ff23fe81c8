"""A catalogue's strings, and their way to the server and back.

The server gets plain text, in which each placeholder and tag has a simple name. A string with
plural forms goes as an ICU message, so that it comes back with those of the target language.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import NamedTuple

CATEGORIES = ("zero", "one", "two", "few", "many", "other")

_PRINTF = (
    r"%(?P<position>\d+\$|\([^()]+\))?[-+#0',_^]*(?:\d+|\*)?(?:\.(?:\d+|\*))?"
    r"(?:(?:hh?|ll?|[qLzjt])(?=[diuoxXf]))?(?:[A-Za-z@]|<PRI\w+>)"
)
_OTHERS = (
    r"%%|%#@\w+@|%[A-Za-z_]\w+%(?!\w)|%L?\d+(?![\d$])(?!\.?\d*[dsfxXu]\b)"  # Symfony's, and Qt's
    r"|\$t\([^()]*\)|\$\w+\$|\$\d\b(?![.,]\d)|@[.\w]*:(?:\w+(?:\.\w+)*|\([\w.]+\))"  # in JSON
    r"|(?<!\S):[a-z_]+\b(?!:)"  # Laravel's
    r"|&#?\w+;"
)
_BRACES = r"\{\{[^{}]*\}\}|[$%]?\{[^{}]*\}"
# A line that was wrapped in the middle of a sentence.
_WRAP = r"(?P<WRAP>(?<=[^\n]{30}[\w,]) ?\n(?=[a-z]))"
# Vue and Symfony put a bar between a string's plural forms, and a help text has columns.
_BAR = r"(?P<BAR>(?<=[^\s.!?]) {2,}(?=\S)| \| |(?<=[.!?])\||\|(?=[%{\[\]]))"
# Chrome's extensions keep tags in placeholders.
_PAIR = r"(?P<OPEN>\$\w+_START\$)|(?P<CLOSE>\$\w+_END\$)"
_IN_MESSAGE = re.compile(f"{_PAIR}|{_OTHERS}|{_PRINTF}")
_PLACEHOLDER = re.compile(f"{_IN_MESSAGE.pattern}|{_WRAP}|{_BAR}|{_BRACES}")
_IN_PLURAL = re.compile(f"{_PLACEHOLDER.pattern}|[{{}}#]")
_is_message = re.compile(r"\{\s*[\w.-]+\s*,\s*(?:plural|select|selectordinal)\s*,").search
_is_number = re.compile(r"(?i)^%\W*(?:\(\w+\))?[\W\dhlqzjt]*[diun]$|\bn\b|count\b|\bnum").search
_BRANCH = re.compile(r" (\w+) \{((?:[^{}]|\{\w+\})*)\}")


@dataclass
class Source:
    name: str  # for messages
    text: str
    warnings: dict[int, str] = field(default_factory=dict)  # by line


class Languages(NamedTuple):
    source: str = ""
    target: str = ""


class Role(Enum):
    WORD = auto()  # it has a word's place in the sentence
    OPEN = auto()
    CLOSE = auto()
    POINT = auto()
    WRAP = auto()
    BAR = auto()


_NAMES = {
    Role.WORD: "{{arg{}}}",
    Role.OPEN: "<m{}>",
    Role.WRAP: '<br id="{}"/>',
    Role.BAR: "\t<m{}/>\t",  # no sentence crosses a tab
}


class Code(NamedTuple):
    """A part of a string that is copied. It is XML as it was written, unless `is_text`."""

    raw: str
    role: Role = Role.WORD
    is_text: bool = False


Text = tuple[str | Code, ...]


class Unit(NamedTuple):
    forms: tuple[tuple[str, Text], ...]  # by plural category, or one that has none
    selector: str = "plural"
    may_number: bool = True  # whether %s may become %2$s


# Given a unit and its place in the file. None means that it stays untranslated.
Translate = Callable[[Unit, str], Mapping[str, Text] | None]


class UnusableError(Exception):
    """Says why a translation would break its app."""


def single(*text: str | Code, may_number: bool = True) -> Unit:
    return Unit((("", text),), may_number=may_number)


def plural(forms: Mapping[str, Text], selector: str = "plural", *, may_number: bool = True) -> Unit:
    return Unit(tuple({"other": [*forms.values()][-1], **forms}.items()), selector, may_number)


def base_language(tag: str) -> str:
    return re.split("[-_]", tag.lower())[0]


def plain(text: Text) -> str:
    return "".join(one if isinstance(one, str) else one.raw for one in text)


class Masked:
    """A unit as the server gets it."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._is_plural = bool(unit.forms[0][0])
        self._codes: dict[str, Code] = {}  # by their names
        self._names: dict[tuple[Code, int], str] = {}  # by which of its kind a code is in its form
        taken = "".join(plain(text) for _, text in unit.forms)
        self._is_message = not self._is_plural and bool(_is_message(taken))
        used = set(re.findall(r'(?:arg|num|</?m|id=")(\d+)', taken))
        self._ids = (n for n in count(1) if str(n) not in used)
        self._forms = {key: list(self._masked(text)) for key, text in unit.forms}
        if not self._is_plural:
            self.text = "".join(self._forms[""])
            return
        branches = "".join(f" {key} {{{''.join(form)}}}" for key, form in self._forms.items())
        self.text = f"{{n, {unit.selector},{branches}}}".replace("'", "''")

    def named(self, message: str) -> str:
        """One of the server's, with the placeholders as the catalogue has them."""
        pieces = self._pieces(message)
        return "".join(self._codes[one].raw if one in self._codes else one for one in pieces)

    def restored(self, translation: str) -> dict[str, Text]:
        """Raises UnusableError."""
        if not self._is_plural:
            return {"": self._restored(translation)}
        if "other" not in (forms := dict(_BRANCH.findall(translation.replace("''", "'")))):
            raise UnusableError("it has no plural forms")
        return {key: self._restored(form) for key, form in forms.items()}

    def _masked(self, text: Text) -> Iterator[str]:
        seen: Counter[Code] = Counter()
        opened: list[str] = []
        for piece in self._split(text):
            if isinstance(piece, str):
                yield piece
                continue
            seen[piece] += not (self._is_message and piece.role is Role.WORD)
            if piece.role is Role.CLOSE and opened:
                name = opened.pop().replace("<", "</")
            else:
                name = self._names.get((piece, seen[piece])) or self._new_name(piece)
            self._names[piece, seen[piece]], self._codes[name] = name, piece
            opened += [name] * (piece.role is Role.OPEN)
            yield name

    def _split(self, text: Text) -> Iterator[str | Code]:
        pattern = _IN_PLURAL if self._is_plural else _PLACEHOLDER
        pattern = _IN_MESSAGE if self._is_message else pattern
        for piece in text:
            if isinstance(piece, Code):
                yield piece
                continue
            position = 0
            for found in pattern.finditer(piece):
                yield piece[position : found.start()]
                role = Role.__members__.get(found.lastgroup or "", Role.WORD)
                yield Code(found[0], role, is_text=True)
                position = found.end()
            yield piece[position:]

    def _new_name(self, code: Code) -> str:
        if code.role is Role.WORD and _is_number(re.sub(r"<[^<>]*>(?=.)|</.*", "", code.raw)):
            return f"{{num{next(self._ids)}}}"  # the server shows the model a number for this
        return _NAMES.get(code.role, "<m{}/>").format(next(self._ids))

    def _pieces(self, text: str) -> list[str]:
        names = "|".join(map(re.escape, self._codes))
        return re.split(f"({names})", text) if names else [text]

    def _restored(self, translation: str) -> Text:
        pieces = self._pieces(translation)
        names, prose = pieces[1::2], "".join(pieces[::2])
        forms = list(self._forms.values())
        originals = [[one for one in form if one in self._codes] for form in forms]
        # A message may gain and lose whole branches.
        if not self._is_message and sorted(names) not in map(sorted, originals):
            raise UnusableError("its placeholders or tags are not the source's")
        if not self._nests(names) and all(map(self._nests, originals)):
            raise UnusableError("its tags cross")
        source = "".join(one for form in forms for one in form if one not in self._codes)
        if any(brace in prose and brace not in source for brace in "{}"):
            raise UnusableError("it has a stray brace")
        if "%" not in source and any(re.search(_PRINTF, one.raw) for one in self._codes.values()):
            pieces[::2] = [one.replace("%", "%%") for one in pieces[::2]]
        codes = self._codes | self._numbered(names, originals[0])
        restored = (codes[one] if at % 2 else one for at, one in enumerate(pieces) if one)
        return tuple(one.raw if isinstance(one, Code) and one.is_text else one for one in restored)

    def _nests(self, names: Sequence[str]) -> bool:
        opened: list[str] = []
        for name in names:
            if name.startswith("</") and not (opened and opened.pop()[1:] == name[2:]):
                return False
            opened += [name] * (self._codes[name].role is Role.OPEN)
        return not opened

    def _numbered(self, names: Sequence[str], original: Sequence[str]) -> dict[str, Code]:
        """Placeholders such as %s and {} are filled in order, so they need numbers to move."""
        codes = self._codes
        ordered = [one for one in original if _takes_next_value(codes[one].raw)]
        found = [one for one in names if one in ordered]
        if self._is_message or found == [one for one in ordered if one in found]:
            return {}
        if any("*" in codes[one].raw for one in ordered) or not (
            self._unit.may_number or codes[ordered[0]].raw.startswith("{")
        ):
            raise UnusableError("it changes the order of placeholders that cannot be numbered")
        numbered = {}
        for at, name in enumerate(ordered):
            raw = codes[name].raw
            raw = f"{{{at}{raw[1:]}" if raw[0] == "{" else raw.replace("%", f"%{at + 1}$", 1)
            numbered[name] = codes[name]._replace(raw=raw)
        return numbered


def _takes_next_value(placeholder: str) -> bool:
    if found := re.fullmatch(_PRINTF, placeholder):
        return not found["position"] and placeholder[-1] in "diuoxXeEfgGcsrp@>"
    return placeholder.startswith(("{}", "{:", "{!"))
