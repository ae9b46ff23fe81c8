"""Finds where a growing text's first sentence ends: at a stop, or else once it is long.

Each end depends on only a little of what follows it, so it can be found as the words arrive.
"""

import re
from functools import lru_cache
from itertools import pairwise

from livebeam_server.text.languages.records import base_language, language_of
from livebeam_server.text.splitting import sentences
from livebeam_server.text.words import STOPS, WORD, ends_sentence, is_unspaced

LOOKBACK = 500  # the code points before a sentence that show whether the talk has punctuation
LOOKAHEAD = 120  # those from the word after a stop that can show it to be no end
LONGEST = 1000
_LAST_PIECE = 100  # of a run without spaces, at least. A short piece would be taken for a word.

_has_stop = re.compile(f"[{STOPS}]").search
_has_pause_mark = re.compile(r"(?:[.!?…,;:؟।۔።،–—]\W*$|[。！？，、；：])").search
_MOST_CLOSERS = 4
_MOST_STOPS = 12  # that end nothing, in one sentence. Each takes a while to judge.
_BARE_WORDS = 40  # a talk that goes so long without a mark has no punctuation
_PATIENCE = 8  # the words that it may then take to find a good break
# The words after which a sentence is cut, by how good the break is.
_WITH_PUNCTUATION = {"mark": 60, "capital": 90, "clause": 75, "phrase": 80, "any": 90}
_WITHOUT = {"mark": 12, "capital": 4, "clause": 12, "phrase": 22, "any": 32}


def sentence_end(
    text: str, start: int, language: str, *, least: int = 0, lookahead: int = 0
) -> int | None:
    """The end of the sentence at `start`, if a word of the next has come. `text` is one line.

    least: no end before this counts.
    lookahead: nor does one with less text than this after it, nor any later one.
    """
    language, length, stops = base_language(language), 0.0, 0
    before = WORD.findall(text, max(start - LOOKBACK, 0), start)
    marked = [index for index, word in enumerate(before) if _has_pause_mark(word)]
    bare = sum(map(_weight, before[marked[-1] + 1 :] if marked else before))
    if not marked and text[start : start + 1].islower():
        bare += _BARE_WORDS
    text = text[: start + LONGEST + LOOKAHEAD]
    for word, following in pairwise(WORD.finditer(text, start)):
        end = word.end()
        if following.start() + lookahead > len(text) or end > start + LONGEST:
            break
        length, bare = length + _weight(word[0]), bare + _weight(word[0])
        if end >= least:
            if _has_stop(word[0]):
                stops += 1
                if stops > _MOST_STOPS:
                    return end
                window = text[start : following.start() + LOOKAHEAD]
                if stop := _stop_in(window, start, word.span(), language):
                    return stop
            kind = _break_between(word[0], following[0], language)
            is_bare = bare >= _BARE_WORDS + _PATIENCE * (kind == "any")
            if length >= (_WITHOUT if is_bare else _WITH_PUNCTUATION)[kind]:
                return end
        bare *= not _has_pause_mark(word[0])
    if len(text) < start + LONGEST + lookahead:
        return None
    space = text.rfind(" ", max(start, least), start + LONGEST)
    return (
        space if space > start else min(max(start + LONGEST - _LAST_PIECE, least), start + LONGEST)
    )


def probed(text: str) -> str:
    """With a name after its stop, if it has one, so that `sentence_end` can judge the stop."""
    return f"{text} Jones" if ends_sentence(text) else text


def looks_whole(sentence: str, language: str) -> bool:
    """Whether it would end here if a new sentence followed."""
    return sentence_end(probed(sentence), 0, language, least=len(sentence)) is not None


def _stop_in(window: str, start: int, word: tuple[int, int], language: str) -> int | None:
    """window: the text from `start`."""
    ends = (start + end for end in _ends_in(window, language))
    return next((end for end in ends if word[0] < end <= word[1] + _MOST_CLOSERS), None)


@lru_cache(maxsize=256)  # each track asks again about each abbreviation, with each new word
def _ends_in(window: str, language: str) -> list[int]:
    return [span[1] for span in sentences(window, language, protect=True)][:-1]


def _break_between(word: str, following: str, language: str) -> str:
    record = language_of(language)
    clauses, phrases = record.clause_openers.split(), record.phrase_openers.split()
    last, first = (one.lower().replace("’", "'") for one in (word, following))
    if _has_pause_mark(word):
        return "mark"
    if last in clauses or last in phrases or not (first in clauses or first in phrases):
        return "any"
    if following[0].isupper() and not following.isupper() and not first.startswith("i'"):
        return "capital"
    return "clause" if first in clauses else "phrase"


def _weight(word: str) -> float:
    """A word of a script without spaces has about two characters."""
    return 0.5 if is_unspaced(word) else 1.0
