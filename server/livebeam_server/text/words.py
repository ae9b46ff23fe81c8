"""What counts as a word, for settling text and for matching phrases alike."""

import re

# Han, kana and their punctuation, where each character stands by itself.
IDEOGRAPHS = "\u2e80-\u2fdf\u3001-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"  # noqa: E501
# With Thai, Lao, Tibetan, Burmese and Khmer: the scripts without spaces.
_UNSPACED = IDEOGRAPHS + "\u0e00-\u109f\u1780-\u17ff"
# The marks that belong to the character before them, in those scripts.
_MARKS = (
    "\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb3-\u0ebc\u0ec8-\u0ece\u0f71-\u0f84\u0f8d-\u0fbc"
    "\u102b-\u103e\u17b4-\u17d3\u3099\u309a\ufe00-\ufe0f"
)
# Python's \w leaves out combining accents, and the vowel signs of India's scripts.
_LETTER = f"(?![{_UNSPACED}_])[\\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]"
# Characters that stand in for one another, by the one that they fold to.
_LOOK_ALIKES = {"'": "’‘ʼ", "-": "\u2010\u2011", "ș": "ş", "ț": "ţ", "σ": "ς"}
_FOLDED = {ord(other): plain for plain, others in _LOOK_ALIKES.items() for other in others}
STOPS = ".!?…。！？"
_CLOSERS = "\"'”“’»«)] "

WORD = re.compile(f"[{_UNSPACED}][{_MARKS}]*|[^\\s{_UNSPACED}]+")
is_unspaced = re.compile(f"[{_UNSPACED}]").match
_is_letter = re.compile(_LETTER).match


def fold(text: str) -> str:
    """For matching as a reader would: in any letter case, and with any kind of apostrophe."""
    return text.lower().translate(_FOLDED)


def spellings_of(folded: str) -> set[str]:
    """The characters that fold to this one."""
    lower = folded + _LOOK_ALIKES.get(folded, "")
    return {*lower, *lower.upper()}


def ends_sentence(text: str) -> bool:
    return text.rstrip().rstrip(_CLOSERS).endswith(tuple(STOPS))


def joins(before: str, after: str) -> bool:
    """Whether one text runs into the other as a single word."""
    return bool(_is_letter(before[-1:]) and _is_letter(after))


class WholeWords:
    """Finds a phrase where it is not part of a longer word, with any spacing between its words."""

    def __init__(self, phrase: str) -> None:
        # The edges are checked apart, since a pattern with _LETTER in it is slow to compile.
        pattern = r"\s+".join(map(re.escape, phrase.split()))
        self._search = re.compile(pattern).search

    def find(self, text: str, start: int = 0) -> re.Match[str] | None:
        while found := self._search(text, start):
            start, end = found.span()
            if not (
                joins(text[start - 1 : start], found[0]) or joins(found[0], text[end : end + 1])
            ):
                return found
            start += 1
        return None
