"""A translation's words, between which marks may go, each with where it came from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from livebeam_server.text.formats.block import Link, Span
from livebeam_server.text.words import STOPS, WORD

PAUSES = STOPS + ",;:，、；：،؛"
_QUOTES = "\"'„“”«»‘’「」"
_has_letter = re.compile(r"[^\W_]").search


class LinkedWords:
    def __init__(
        self, text: str, sentence: Span, links: Sequence[Link], atoms: Sequence[Span]
    ) -> None:
        """sentence: its source, in the block. atoms: spans of `text` that no mark may enter."""
        self.text = text
        self._solid = {offset for start, end in atoms for offset in range(start + 1, end)}
        found = [word.span() for word in WORD.finditer(text)]
        self.starts = [start for start, _ in found if start not in self._solid]
        self.ends = [end for _, end in found if end not in self._solid]
        self.has_links = bool(links)
        self.links: list[list[Link]] = [[] for _ in self.starts]  # each word's weights sum to 1
        for link in links:
            for word in self.within(link.target):
                self.links[word].append(link)

        # Where each word's source starts. With no link, at the same share of the sentence.
        scale = (sentence[1] - sentence[0]) / max(len(text), 1)
        self.origins = [sentence[0] + start * scale for start in self.starts]
        for word, own in enumerate(self.links):
            if total := sum(link.weight for link in own):
                self.origins[word] = max(own, key=lambda link: link.weight).source[0]
                own[:] = (Link(target, source, weight / total) for target, source, weight in own)

    def within(self, span: Span) -> range:
        """The words that overlap it."""
        if span[0] >= span[1]:
            return range(0)
        return range(bisect_right(self.ends, span[0]), bisect_left(self.starts, span[1]))

    def span_of(self, first: int, last: int, bounds: Span) -> Span:
        return max(self.starts[first], bounds[0]), min(self.ends[last], bounds[1])

    def is_word(self, word: int) -> bool:
        """Not punctuation alone."""
        return bool(_has_letter(self.text, self.starts[word], self.ends[word]))

    def gaps(self, span: Span) -> list[Span]:
        """Where a line may break."""
        gaps = ((self.ends[a], self.starts[b]) for a, b in pairwise(self.within(span)))
        return [
            (end, start)
            for end, start in gaps
            if self.text[end:start] in ("", " ") and self.text[start] not in PAUSES
        ]

    def fits(self, span: Span) -> bool:
        """Whether marks may stand at both its ends."""
        return self._solid.isdisjoint(span)

    def trimmed(self, span: Span, content: str) -> Span:
        """Without the punctuation at its edges that is not at the edges of its source."""
        piece = self.text[span[0] : span[1]]
        loose = " " + _QUOTES * (content[0] not in _QUOTES and content[-1] not in _QUOTES)
        opened = piece.count("(") - piece.count(")")
        is_bracketed = piece.startswith("(") and "(" not in content
        left = loose + "¿¡" + "(" * (opened > 0 or is_bracketed)
        right = loose + PAUSES * (content[-1] not in PAUSES) + ")" * (opened < 0 or is_bracketed)
        start, end = span[1] - len(piece.lstrip(left)), span[0] + len(piece.rstrip(right))
        return (start, end) if start < end and self.fits((start, end)) else span
