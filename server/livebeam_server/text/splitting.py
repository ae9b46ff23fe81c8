"""Cuts a text into sentences, lazily, and a sentence that is too long into pieces."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sentencex import get_sentence_boundaries

from livebeam_server.text.languages.records import base_language, language_of
from livebeam_server.text.protection.verbatim import Kind, as_prose, find_verbatim, masked
from livebeam_server.text.words import STOPS

Span = tuple[int, int]

# Anything but spaces, and control or formatting characters.
_VISIBLE = re.compile(r"[^\s\0-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]")
_NOT_A_SPACE = re.compile(f"{_VISIBLE.pattern}|\x1b")  # a colour code starts with an escape
_LINE_END = re.compile(r"[\n\r\v\f\x85\u2028\u2029]")
BREAK = re.compile(f"{_LINE_END.pattern}|\t")
# The splitter would cut such names as System.IO.
_inside_a_name = re.compile(r"[!-~]\S").match
# The splitter sees this much at a time. A longer sentence is too long for any model.
_WINDOW = 4000
# This is a segment by itself, since a window's end could fall within it.
_LONG_RUN = re.compile(rf"(?<![!-~])[!-~]{{{_WINDOW // 2},}}")
# Where to divide a sentence, best first.
_BREAKS = [
    re.compile(rf"[{STOPS};:؛][\"'”’»)]*\s|[。！？；]"),
    re.compile(r"[,،–—]\s|[，、]"),
    re.compile(r"\s"),
]

_MARKS = '"“”„«»‹›‘‚()[]「」『』（）《》'
_HIDDEN = dict.fromkeys(map(ord, _MARKS), " ")
_SINGLE_QUOTE = re.compile(r"(?<!\w)['’]|['’](?!\w)")
_STOP = re.compile(f"[{STOPS}]")
# What still belongs to a sentence after its stop. French sets a space before the closing mark.
_AFTER_STOP = re.compile(
    r"(?P<closers>(?:[\"”’'»›)\]」』）》]|[“‘«‹](?!\w)|\s[»›](?!\w))*+)"
    r"[\s\"“„«‘'(\[]{0,8}+(?P<letter>.?)"
)
# A short aside or title within a sentence: The film "Stop! Or My Mom Will Shoot" was a flop.
_ASIDE = re.compile(r"(?<=\w )(?:\([^()]{1,80}+(?<![.!?])\)|[\"“][^\"“”]{1,60}+(?<![.!?,])[\"”])")
# Even after a word that could be an abbreviation: "No." She left.
_QUOTED_STOP = re.compile(r"(?<![\w.])\w{2,}+\.[\"”’'»]++(?=\s++[\"“‘'«]?[A-Z])")
_LAST_WORD = re.compile(r"(?<![\w.])[\w.]{1,12}$")

_GERMAN_OPENERS = re.compile(r"\s+(?:D(?:er|ie|as|ann|anach)|E[rs]|Sie|Ich|Wir|Ein|Eine|I[mn])\b")


def is_blank(text: str) -> bool:
    return not _VISIBLE.search(text)


def sentences(
    text: str, language: str, *, protect: bool = False, verbatim: Sequence[Span] = ()
) -> Iterator[Span]:
    """Spans without their outer spaces.

    A line break always ends one. With `protect` a tab does too, quotations are split, and no cut
    falls within a link, code or a span of `verbatim`.
    """
    language = base_language(language) or "en"
    line_end, first = (BREAK, _NOT_A_SPACE) if protect else (_LINE_END, _VISIBLE)
    start, starts_line = 0, True
    while start < len(text):
        if starts_line:
            found = first.search(text, start, start + _WINDOW)
            start, starts_line = (found.start(), False) if found else (start + _WINDOW, True)
            if starts_line:
                continue
        found = line_end.search(text, start, start + _WINDOW + 1)
        starts_line = bool(found) or start + _WINDOW >= len(text)
        window = text[start : found.start() if found else start + _WINDOW]
        if protect and (run := (_LONG_RUN.match if starts_line else _LONG_RUN.search)(window)):
            # What is left of a run for the next window is still a long one.
            cut = run.start() or (_WINDOW // 2 if run.end() == _WINDOW else run.end())
            window, starts_line = window[:cut], True
        own = within(verbatim, (start, start + len(window)))
        ends = sentence_ends(window, language, own) if protect else _library_ends(window, language)
        cuts = [cut for cut in ends if not _inside_a_name(window, cut - 1)]
        if starts_line:
            cuts.append(len(window))
        elif not cuts:
            plain = _unbreakable(window, own) if protect else window
            cuts = [_best_break(plain, len(window) * 3 // 4, len(window) // 4)]
        yield from _spans_between(text, [start, *(start + cut for cut in cuts)])
        start += cuts[-1]


def _library_ends(window: str, language: str) -> list[int]:
    """Where sentencex ends each sentence but the last."""
    return [found["end_index"] for found in get_sentence_boundaries(language, window)][:-1]


def sentence_ends(window: str, language: str, given: Sequence[Span] = ()) -> list[int]:
    """The same, corrected: also within quotations, but never within a link, code or `given`."""
    if not _STOP.search(window, 0, len(window) - 1):
        return []
    spans = find_verbatim(window, given)
    plain = _ASIDE.sub(lambda aside: _STOP.sub(",", aside[0]), as_prose(window, spans))
    bare = _SINGLE_QUOTE.sub(" ", plain.translate(_HIDDEN))
    ends = set(_true_ends(plain, bare, language))
    ends |= {found.end() for found in _QUOTED_STOP.finditer(plain)}
    # A code or tag that touches the stop closes this sentence. An emoji after it goes either way.
    closing = {span.start: span.end for span in spans if span.kind is Kind.ORNAMENT}
    return sorted(closing.get(end, end) for end in ends)


def _true_ends(plain: str, bare: str, language: str) -> Iterator[int]:
    start = 0
    for cut in _library_ends(bare, language):
        stop, start = start + len(bare[start:cut].rstrip()), cut
        after = _AFTER_STOP.match(plain, stop)
        assert after
        if after["letter"] in ",;:" or (after["closers"] and after["letter"].islower()):
            continue  # "Stop!" he said.
        if not _is_abbreviated(plain, stop, language):
            yield after.end("closers")


def _is_abbreviated(text: str, stop: int, language: str) -> bool:
    word = text[stop - 1 : stop] == "." and _LAST_WORD.search(text, max(stop - 14, 0), stop - 1)
    if not word or not text[stop : stop + 1].isspace():
        return False
    if word[0].isdigit() and len(word[0]) <= 3 and language_of(language).dotted_ordinals:
        return word.start() > 0 and not _GERMAN_OPENERS.match(text, stop)
    return word[0] in language_of(language).titles.split()


def divide(
    text: str, span: Span, parts: int, *, protect: bool = False, verbatim: Sequence[Span] = ()
) -> list[Span]:
    """Cuts an over-long sentence into about that many parts, at the best breaks near even ones."""
    start, end = span
    sentence = text[start:end]
    plain = _unbreakable(sentence, within(verbatim, span)) if protect else sentence
    parts = min(parts, end - start)
    size = (end - start) / parts
    cuts = {_best_break(plain, int(size * n), int(size / 3)) for n in range(1, parts)}
    if protect:
        cuts = {_beside_verbatim(plain, cut) for cut in cuts}
    return list(_spans_between(text, [start, *sorted(start + cut for cut in cuts), end]))


def within(spans: Sequence[Span], outer: Span) -> list[Span]:
    """The parts of these sorted spans that lie in `outer`, counted from its start."""
    start, end = outer
    first = bisect_right(spans, start, key=lambda span: span[1])
    last = bisect_left(spans, end, key=lambda span: span[0])
    return [(max(a, start) - start, min(b, end) - start) for a, b in spans[first:last]]


def _unbreakable(text: str, verbatim: Sequence[Span]) -> str:
    return masked(text, find_verbatim(text, verbatim), "\0")


def _beside_verbatim(plain: str, cut: int) -> int:
    if plain[cut - 1 : cut + 1] != "\0\0":
        return cut
    return len(plain[:cut].rstrip("\0")) or len(plain) - len(plain[cut:].lstrip("\0"))


def _best_break(text: str, near: int, reach: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, near - reach, near + reach)]:
            return min(ends, key=lambda end: abs(end - near))
    return near


def _spans_between(text: str, cuts: list[int]) -> Iterator[Span]:
    for start, end in pairwise(cuts):
        piece = text[start:end]
        if not is_blank(piece):
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
