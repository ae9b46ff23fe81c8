"""The words that the model sees in place of others, and how they are taken out of its output."""

from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

import regex

from livebeam_server.text.words import UNSPACED

LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"{LETTER}++|\d++", regex.VERSION1)
_LIKE_A_MARKER = regex.compile(r"[A-Za-z]{1,3}(?=\d)|(?<![A-Za-z])[A-Za-z](?![A-Za-z])")
_MARKER_LETTERS = "XWZKVTRPNMHGFDB"
# Models keep a number in its place in the grammar, where they take X1 for a name.
_NUMBERS = ("450", "750", "350", "650", "250", "850", "550")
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
    met: list[StandIn]  # in the output's order


class StandIns:
    def __init__(self, taken: str = "") -> None:
        """taken: all text that the output may rightly hold."""
        self.by_word: dict[str, StandIn] = {}  # in lower case
        self.required: list[str] = []
        self._taken = taken
        self._taken_words: set[str] | None = None
        self._letters = ""
        self._marker_count = 0
        self._pattern = _WORD

    def mark(self, original: str, *, counts: bool = False) -> StandIn:
        """A new marker, such as X1, which the output must hold once."""
        free = (one for one in _NUMBERS if one not in self._taken and one not in self.by_word)
        marker = (counts and next(free, None)) or self._next_marker()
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
        met: list[StandIn] = []
        shown = len(output)
        for found in self._pattern.finditer(output) if self.by_word else ():
            (start, end), word = found.span(), found[0].lower()
            stand_in = self.by_word.get(word) or self._name_at_start_of(word)
            is_marker = bool(found.lastgroup or (stand_in and stand_in.is_marker))
            is_marker |= found[0] == self._letters  # one that was begun, and given up
            if not whole and end == len(output):
                shown = start if is_marker or stand_in else start + self._certain_length(word)
            elif stand_in and (stand_in.is_name or met.count(stand_in) < stand_in.times):
                end = start + len(stand_in.word)
                met.append(stand_in)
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

    def lacking(self, met: list[StandIn]) -> list[StandIn]:
        """The markers and names that an output should have held."""
        needed = {word for phrase in self.required for word in (phrase, *phrase.split())}
        return [one for one in self.by_word.values() if one.word in needed and one not in met]

    def _name_at_start_of(self, word: str) -> StandIn | None:
        stems = (word[:-size] for size in range(1, _LONGEST_ENDING + 1))
        found = (self.by_word.get(stem) for stem in stems if len(stem) >= _SHORTEST_STEM)
        return next((one for one in found if one and one.is_name), None)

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
