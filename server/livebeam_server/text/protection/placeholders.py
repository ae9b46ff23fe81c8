"""Stand-ins: the placeholders that the model sees for what it would damage.

`Restorer` takes them out of the model's output, and `as_output` puts them into a user's steering.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise, product
from typing import NamedTuple

import regex

from livebeam_server.text.annotation import trimmed
from livebeam_server.text.languages.records import language_of
from livebeam_server.text.protection.accelerators import Accelerator
from livebeam_server.text.protection.glossary import Term
from livebeam_server.text.splitting import Span
from livebeam_server.text.words import UNSPACED, is_unspaced, joins

LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"{LETTER}++|\d++", regex.VERSION1)
_LIKE_A_MARKER = regex.compile(r"[A-Za-z]{1,3}(?=\d)|(?<![A-Za-z])[A-Za-z](?![A-Za-z])")
_BARE_NUMBER = regex.compile(r"(?<![%\d]|\{\w{0,20})\d++")  # not that of %1$d or {arg1}
_MARKER_LETTERS = "XWZKVTRPNMHGFDB"
# Models keep a number in its place in the grammar, where they take X1 for a name.
_NUMBERS = ("450", "750", "350", "650", "250", "850", "550")
_could_start_any_word = regex.compile(r"(?!ht|ww)[A-Za-z]++|[^\w{%#@/<`$]").fullmatch
_SHORTEST_RESPELLING = 3
_SHORTEST_STEM, _LONGEST_ENDING = 4, 4


@dataclass(slots=True, eq=False)
class StandIn:
    word: str
    original: str
    times: int = 1
    is_marker: bool = True  # it means nothing by itself, so a spare one is dropped
    is_name: bool = False  # it is put right however often it comes, and before an ending too
    glued: tuple[bool, bool] = (False, False)  # to the words before and after it
    in_source: str = ""  # if the original is a number with other separators


class Restored(NamedTuple):
    changes: dict[int, str]  # what each character becomes, by its index, if it changes
    met: Counter[StandIn]  # in the output's order


class StandIns:
    def __init__(self, taken: str = "") -> None:
        """taken: all text that the output may rightly hold."""
        self.by_word: dict[str, StandIn] = {}  # in lower case
        self.required: list[str] = []
        self.suffixed: set[str] = set()  # those of `required` that are only a word's start
        self._taken = taken
        self._numbers = (one for one in _NUMBERS if one not in taken)
        self._taken_words: set[str] | None = None
        self._letters = ""
        self._marker_count = 0
        self._pattern = _WORD

    @property
    def whole_words(self) -> list[str]:
        """Those that a search can require."""
        return [word for word in self.required if word not in self.suffixed]

    def mark(self, original: str, *, counts: bool = False, number: int | None = None) -> StandIn:
        """A new marker, such as X1, which the output must hold once. It is `number`, if free."""
        marker = str(number)
        if number is None or marker in self.by_word or marker in _BARE_NUMBER.findall(self._taken):
            is_number = counts or number is not None
            marker = (is_number and next(self._numbers, None)) or self._next_marker()
        self.required.append(marker)
        return self.by_word.setdefault(marker.lower(), StandIn(marker, original))

    def respell(self, original: str, plain: str, *, is_name: bool = False) -> bool:
        """Notes that one stands for the other, unless a word of it could be mistaken."""
        originals, plains = _WORD.findall(original), _WORD.findall(plain)
        if _WORD.split(original) != _WORD.split(plain):
            return False
        pairs = [pair for pair in zip(originals, plains, strict=True) if pair[0] != pair[1]]
        if not all(self._is_free(*pair) for pair in pairs):
            return False
        for word, respelling in pairs:
            self.by_word.setdefault(
                respelling.lower(), StandIn(respelling, word, 0, False, is_name)
            ).times += 1
        return True

    def restore(self, output: str, *, whole: bool) -> Restored:
        """Unless the output is whole, an end that may yet become a stand-in is hidden.

        So the start of an output always gives the start of what the whole gives.
        """
        changes: dict[int, str] = {}
        met: Counter[StandIn] = Counter()
        shown = len(output)
        for found in self._pattern.finditer(output) if self.by_word else ():
            (start, end), word = found.span(), found[0].lower()
            stand_in = self.by_word.get(word) or self._name_at_start_of(word)
            is_marker = bool(found.lastgroup or (stand_in and stand_in.is_marker))
            is_marker |= found[0] == self._letters  # one that was begun, and given up
            if not whole and end == len(output):
                shown = start if is_marker or stand_in else start + self._certain_length(word)
            elif stand_in and (stand_in.is_name or met.get(stand_in, 0) < stand_in.times):
                end = start + len(stand_in.word)
                met[stand_in] += 1
                changes |= dict.fromkeys(range(start, end), "")
                changes[end - 1] = _like(found[0], stand_in)
                for glued, at in zip(stand_in.glued, (start - 1, end), strict=True):
                    if glued and output[at : at + 1] == " ":
                        changes[at] = ""
            elif is_marker:
                start -= output[start - 1 : start] == " "
                changes |= dict.fromkeys(range(start, end), "")
        if not whole and self.by_word:
            shown -= output[shown - 1 : shown] == " "  # it goes if a glued or spare marker follows
        return Restored(changes | dict.fromkeys(range(shown, len(output)), ""), met)

    def lacking(self, met: Counter[StandIn]) -> list[StandIn]:
        """The markers and names that an output should have held."""
        needed = {word for phrase in self.required for word in (phrase, *phrase.split())}
        return [one for one in self.by_word.values() if one.word in needed and one not in met]

    def _name_at_start_of(self, word: str) -> StandIn | None:
        for size in range(len(word) - 1, max(len(word) - _LONGEST_ENDING, _SHORTEST_STEM) - 1, -1):
            if (one := self.by_word.get(word[:size])) and one.is_name:
                return one
        return None

    def _certain_length(self, word: str) -> int:
        """How much of an unfinished word can be no part of a stand-in."""
        if any(other.startswith(word) for other in self.by_word):
            return 0
        letters = self._letters.lower()
        starts = (size for size in range(len(letters), 0, -1) if word.endswith(letters[:size]))
        size = next(starts, 0)
        return 0 if word[: len(word) - size] in self.by_word else len(word) - size

    def _is_free(self, word: str, respelling: str) -> bool:
        if self._taken_words is None:
            self._taken_words = set(_WORD.findall(self._taken.lower()))
        known = self.by_word.get(respelling.lower())
        is_new = respelling.lower() not in self._taken_words and (
            not known or known.original == word
        )
        return is_new and len(respelling) >= _SHORTEST_RESPELLING

    def _next_marker(self) -> str:
        if not self._letters:
            found = map(str.upper, _LIKE_A_MARKER.findall(self._taken))
            used = {letters[at:] for letters in found for at in range(len(letters))}
            names = (n for size in count(1) for n in product(_MARKER_LETTERS, repeat=size))
            self._letters = next(name for name in map("".join, names) if name not in used)
            marker = rf"(?i:{self._letters})\d"
            self._pattern = regex.compile(
                rf"(?P<marker>{marker}++)|(?:(?!{marker}){LETTER})++|\d++", regex.VERSION1
            )
        self._marker_count += 1
        # None is the start of another: X1 to X8, then X91 to X98, then X991.
        nines, digit = divmod(self._marker_count - 1, 8)
        return f"{self._letters}{'9' * nines}{digit + 1}"


def _like(written: str, stand_in: StandIn) -> str:
    """A common noun takes the capital that the model gave it."""
    original = stand_in.original
    if stand_in.is_marker or not written[0].isupper():
        return original
    return original[0].upper() + original[1:]


@dataclass(slots=True)
class Protected:
    """A sentence's translation is its lead, the model's output restored, and its trail."""

    text: str  # for the model. Empty if there are no words, and the lead is all.
    stand_ins: StandIns = field(default_factory=StandIns)
    lead: str = ""
    trail: str = ""
    capitals: bool = False
    terms: Sequence[Term] = ()
    targets: Sequence[str] = ()  # the terms' translations, as the model is to write them
    unreadable: str = ""  # words that are copied because the model cannot read their script
    long_run: str = ""  # it is copied, though neither its form nor the format says what it is
    message: str = ""  # an ICU plural or select, which is copied
    accelerator: Accelerator | None = None
    pieces: Sequence[str] = ()  # what each character of the sentence became, if any changed
    banned: Sequence[str] = ()  # what the output must not say
    starts_with_capital: bool = False  # even if a term in small letters comes first
    _ends: Sequence[int] = ()  # of the pieces, once they are needed

    def locate(self, span: Span) -> Span:
        """Where in the sentence these characters of `text` came from."""
        if not self.pieces:
            return span
        ends = self._ends = self._ends or list(accumulate(map(len, self.pieces)))
        start, end = bisect_right(ends, span[0]), bisect_left(ends, span[1]) + 1
        while end < len(ends) and not self.pieces[end]:  # the rest of what a stand-in replaced
            end += 1
        return start, end


class Restorer:
    def __init__(self, protected: Protected, language: str, kept: Sequence[str] = ()) -> None:
        """kept: phrases that keep their letter case, even in a sentence of capitals."""
        self._protected = protected
        self._in_capitals = language_of(language).in_capitals
        self._kept = kept if protected.capitals else ()
        self._rewrites = bool(
            protected.stand_ins.by_word or protected.capitals or protected.starts_with_capital
        )

    @property
    def changes_starts(self) -> bool:
        """Whether `start` can give anything but its input."""
        return self._rewrites or bool(self._protected.lead)

    @property
    def settles_late(self) -> bool:
        """Whether words that are on show may yet change their case, or get an accelerator."""
        return bool(self._kept or self._protected.accelerator)

    def start(self, output: str) -> str:
        """For an output that may go on. What it gives is the start of what `tokens` will give."""
        protected = self._protected
        if self._rewrites:
            changes = protected.stand_ins.restore(output, whole=False).changes
            output = "".join(self._characters(output, changes)).lstrip()
        return output and protected.lead + output

    def tokens(self, texts: Sequence[str]) -> list[str]:
        """What each token of a whole output adds. A marker that it lacks is put at its end."""
        protected, output = self._protected, "".join(texts)
        changes, met = protected.stand_ins.restore(output, whole=True)
        characters = self._characters(output, changes)
        if protected.accelerator:
            protected.accelerator.put_into(characters, changes)
        ends = accumulate(map(len, texts), initial=0)
        restored = trimmed(["".join(characters[start:end]) for start, end in pairwise(ends)])
        filled = [index for index, text in enumerate(restored) if text] or [0]
        lost = [one.original for one in protected.stand_ins.lacking(met) if one.is_marker]
        restored[filled[-1]] = " ".join(filter(None, [restored[filled[-1]], *lost]))
        restored[filled[-1]] += protected.trail
        restored[filled[0]] = protected.lead + restored[filled[0]]
        return restored

    def phrase(self, text: str) -> str:
        """For words that stand by themselves."""
        changes = self._protected.stand_ins.restore(text, whole=True).changes
        return "".join(changes.get(at, character) for at, character in enumerate(text))

    def _characters(self, output: str, changes: dict[int, str]) -> list[str]:
        characters = list(output)
        if self._protected.capitals:
            characters = [self._in_capitals(character) for character in output]
            for phrase in self._kept:
                if (at := output.find(phrase)) >= 0:
                    characters[at : at + len(phrase)] = phrase
            stand_ins = self._protected.stand_ins.by_word.values()
            exact = {one.original for one in stand_ins if one.is_marker}
            changes = {
                at: text if text in exact else self._in_capitals(text)
                for at, text in changes.items()
            }
        if self._protected.starts_with_capital and output:
            characters[0] = self._in_capitals(output[0])
        for at, text in changes.items():
            characters[at] = text
        return characters


def as_output(text: str, protected: Protected, *, binding: bool = False) -> str:
    """A prefix, a previous translation or a phrase, as the model would have written it.

    binding: it is a prefix, so `protected` is altered to give back exactly this text.
    """
    if not text:
        return text
    lead = protected.lead
    text = "" if lead.startswith(text) else text.removeprefix(lead).lstrip()
    pieces, rest = list(text), text
    stand_ins = protected.stand_ins.by_word.values()
    for one in sorted(stand_ins, key=lambda one: -len(one.original)):
        for _ in range(one.times):
            if span := _find(one, rest, unfinished=binding):
                start, end = span
                before, after = map(
                    is_spaced_letter, (text[start - 1 : start], text[end : end + 1])
                )
                if binding:
                    one.glued = before, after if end < len(text) else one.glued[1]
                    if not one.original.startswith(text[start:end]):
                        one.original = text[start:end]
                pieces[start:end] = [" " * before + one.word + " " * after] + [""] * (
                    end - start - 1
                )
                rest = rest[:start] + "\0" * (end - start) + rest[end:]
    if binding and rest != rest.upper():
        protected.capitals = False
    if protected.capitals:
        for at in range(1, len(rest)):
            pieces[at] = pieces[at] if rest[at] == "\0" else rest[at].replace("İ", "i").lower()
    return "".join(pieces)


def _find(stand_in: StandIn, text: str, *, unfinished: bool) -> tuple[int, int] | None:
    """Where the text holds the original, or ends with the start of it."""
    original = stand_in.original
    capitalised = "" if stand_in.is_marker else original[0].upper() + original[1:]
    for form in filter(None, (original, stand_in.in_source, capitalised, capitalised.upper())):
        at = text.find(form)
        while at >= 0:
            end = at + len(form)
            edges = (text[at - 1 : at], form), (form, text[end : end + 1])
            if all(
                glued or not joins(*edge) for glued, edge in zip(stand_in.glued, edges, strict=True)
            ):
                return at, end
            at = text.find(form, end)
    if unfinished:
        for at in range(max(len(text) - len(original), 0), len(text)):
            begun = text[at:]
            is_start = original.startswith(begun) and not joins(text[at - 1 : at], begun)
            if is_start and not _could_start_any_word(begun):
                return at, len(text)
    return None


def is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)
