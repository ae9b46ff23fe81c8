"""What counts as a word, for settling text and for matching phrases alike."""

import re

import regex

# Han, kana and their punctuation, where each character stands by itself.
IDEOGRAPHS = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Block=Hiragana}\p{Block=Katakana}"
    r"[\p{Block=CJK_Symbols_And_Punctuation}--\s]"
    r"[\p{Block=Halfwidth_And_Fullwidth_Forms}--\p{Hangul}--\p{Sc}]"
)
UNSPACED = IDEOGRAPHS + r"\p{Thai}\p{Lao}\p{Tibetan}\p{Myanmar}\p{Khmer}"
# What belongs to the character before it. Thai's and Lao's AM are letters by category only.
_MARKS = r"\p{M}\u0e33\u0eb3"
# Python's own white space, which str.split and str.strip go by.
_SPACE = r"\s\x1c-\x1f"
# A variation selector is a mark too, but mostly follows an emoji.
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}\p{{Variation_Selector}}\p{{Me}}]]"
# Characters that stand in for one another, by the one that they fold to.
_LOOK_ALIKES = {"'": "’‘ʼ", "-": "\u2010\u2011", "ș": "ş", "ț": "ţ", "σ": "ς"}
_FOLDED = {ord(other): plain for plain, others in _LOOK_ALIKES.items() for other in others}
STOPS = ".!?…。！？؟।۔።"
_CLOSERS = "\"'”“’»«›)]」』）》 "

WORD = regex.compile(f"(?V1)[{UNSPACED}][{_MARKS}]*|[^{_SPACE}{UNSPACED}]+")
is_unspaced = regex.compile(f"(?V1)[{UNSPACED}]").match
# Whether a text that ends with this character ends with a whole word.
ends_word = regex.compile(f"(?V1)[{_SPACE}{IDEOGRAPHS}]").match
_is_letter = regex.compile(f"(?V1){_LETTER}").match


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
