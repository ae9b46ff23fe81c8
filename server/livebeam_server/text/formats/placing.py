"""Decides where in a translation each of its sentence's marks goes.

Elements are placed from the outside in, each within its parent's span and apart from its siblings.
So every mark is written once and pairs nest as they did, whatever the links say.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import accumulate, pairwise

from livebeam_server.text.formats.block import Link, Span, stripped
from livebeam_server.text.words import STOPS, WORD, joins

Shares = dict[int, float]  # by word: how much of it came from a pair's content

# A word goes inside a pair if more than this share of it came from inside.
_ENOUGH = 0.4
# For more words than the source's pair has. An article attends to its noun, but is no part of it.
_PLENTY = 0.7
# A subtitle's line may be longer or shorter by this share, to end at a comma or the like.
_PAUSE_REACH = 0.35
# For a mark, to stay with its own word is worth this many words on the wrong side of it.
_CLINGING = 4
_MOST_COPIES = 16
_PAUSES = STOPS + ",;:，、；：،؛"
_QUOTES = "\"'„“”«»‘’「」"
_has_letter = re.compile(r"[^\W_]").search


class Role(Enum):
    OPEN = auto()
    CLOSE = auto()
    POINT = auto()  # a tag with no partner, such as an image
    SPACE = auto()  # read as a space, and takes the place of one: <br>, &nbsp;
    CUT = auto()  # the same, but placed by length: the way from one subtitle's line to the next
    WRAP = auto()  # a line break that may stand at any space, inside any tag


SPACES = (Role.SPACE, Role.CUT, Role.WRAP)


@dataclass(slots=True, eq=False)
class Mark:
    """What a block of markup holds besides its words."""

    role: Role
    source: Span
    at: int  # in the block's text
    text: str
    partner: "Mark | None" = None

    @property
    def is_emphasis(self) -> bool:
        """Markdown's, whose meaning depends on the characters beside it."""
        return self.partner is not None and self.text[0] in "*_~=^"

    @property
    def breaks_line(self) -> bool:
        return self.role in SPACES and ("\n" in self.text or "\r" in self.text)


Placed = tuple[int, Mark]  # with its offset in the translation


@dataclass(slots=True)
class Element:
    """A pair of marks with what lies between them, or a mark by itself."""

    first: Mark
    last: Mark | None = None
    children: list["Element"] = field(default_factory=list)

    @property
    def content(self) -> Span:
        return self.first.at, (self.last or self.first).at

    def marks(self) -> Iterator[Mark]:
        yield self.first
        for child in self.children:
            yield from child.marks()
        if self.last:
            yield self.last


def nest(marks: list[Mark]) -> list[Element]:
    """A mark whose partner is not among them stands by itself."""
    present = set(marks)
    levels: list[list[Element]] = [[]]
    for mark in marks:
        if mark.partner not in present:
            levels[-1].append(Element(mark))
        elif mark.role is Role.OPEN:
            levels[-1].append(element := Element(mark, mark.partner))
            levels.append(element.children)
        else:
            levels.pop()
    return levels[0]


class LinkedWords:
    """A translation's words, between which marks may go, each with where it came from."""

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
            if not links:
                target = self.starts[word], self.ends[word]
                middle = int(sentence[0] + sum(target) / 2 * scale)
                own.append(Link(target, (middle, middle + 1)))
            elif total := sum(link.weight for link in own):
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
            if self.text[end:start] in ("", " ") and self.text[start] not in _PAUSES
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
        right = loose + _PAUSES * (content[-1] not in _PAUSES) + ")" * (opened < 0 or is_bracketed)
        start, end = span[1] - len(piece.lstrip(left)), span[0] + len(piece.rstrip(right))
        return (start, end) if start < end and self.fits((start, end)) else span


class Placer:
    def __init__(self, source: str, words: LinkedWords) -> None:
        """source: the block's text."""
        self._source, self._words, self._text = source, words, words.text

    def place(self, elements: list[Element], source: Span, target: Span) -> Iterator[Placed]:
        """In the order of writing. `target` is the translation of `source`."""
        origin, start = source[0], target[0]
        pairs: list[Element] = []
        for element in elements:
            if self._source[slice(*element.content)].strip():
                pairs.append(element)
                continue
            # A mark with no content is a fence, which no pair crosses.
            at = self._fence(element.first, (origin, source[1]), (start, target[1]), len(pairs))
            yield from self._place_pairs(pairs, (origin, element.first.at), (start, at))
            yield from ((at, mark) for mark in element.marks())
            origin, start, pairs = element.first.at, at, []
        yield from self._place_pairs(pairs, (origin, source[1]), (start, target[1]))

    def place_in_order(self, marks: list[Mark], source: Span) -> Iterator[Placed]:
        """Each at the same share of the words as in the source."""
        starts, ends = [*self._words.starts, len(self._text)], [0, *self._words.ends]
        scale, at = (len(starts) - 1) / (source[1] - source[0]), 0
        for mark in marks:
            edges = starts if mark.role is Role.OPEN else ends
            at = max(at, edges[round((mark.at - source[0]) * scale)])
            yield at, mark

    def wrap(self, marks: list[Mark], source: Span, others: list[Placed]) -> Iterator[Placed]:
        """Line breaks go to the free spaces that best keep the lines' proportions."""
        marked = {at for at, _ in others}
        taken = {at for at, mark in others if mark.role in SPACES}
        spaces = [
            end
            for end, start in self._words.gaps((0, len(self._text)))
            if end not in (marked if end == start else taken)
        ]
        scale, first = len(self._text) / (source[1] - source[0]), 0
        for number, mark in enumerate(marks):
            wanted = (mark.at - source[0]) * scale
            index = bisect_left(spaces, wanted)
            if 0 < index < len(spaces) and wanted - spaces[index - 1] < spaces[index] - wanted:
                index -= 1
            index = max(min(index, len(spaces) - (len(marks) - number)), first)
            yield (spaces[index] if index < len(spaces) else len(self._text)), mark
            first = index + 1

    def _fence(self, mark: Mark, source: Span, target: Span, pairs_before: int) -> int:
        before, after = self._source[source[0] : mark.at], self._source[mark.at : source[1]]
        is_space = mark.role in SPACES
        leads = not is_space and mark.role is not Role.CLOSE and before[-1:].isspace()
        leads |= mark.role is Role.OPEN
        words = self._words.within(target)
        if not before.strip() or (mark.role is Role.OPEN and len(words) < 2):
            return stripped(self._text, target)[0] if leads else target[0]
        if not after.strip() or len(words) < 2:
            return target[1]
        if mark.role is Role.CUT and not self._words.has_links:
            return self._cut(len(before) / (len(before) + len(after)), target)

        # It follows the word that leaves the fewest words on the wrong side.
        origins = self._words.origins[words.start : words.stop - (is_space or leads)]
        gains = list(accumulate(1 if origin < mark.at else -1 for origin in origins))
        if not before[-1].isspace():  # it clings to a word, as a footnote's mark does
            clung = mark.at - len(before.rpartition(" ")[2])
            for index, origin in enumerate(origins):
                gains[index] += _CLINGING * (clung <= origin < mark.at)
        least = min(max(pairs_before - 1, 0), len(gains) - 1)
        word = words[gains.index(max(gains[least:]), least)]
        if leads:
            return self._words.starts[word + 1]
        span = self._words.span_of(word, word, target)
        return span[1] if is_space else self._words.trimmed(span, before)[1]

    def _cut(self, share: float, target: Span) -> int:
        length = share * (target[1] - target[0])

        def cost(end: int) -> float:
            is_pause = self._text[end - 1] in _PAUSES
            return abs(end - target[0] - length) - is_pause * _PAUSE_REACH * length

        return min((end for end, _ in self._words.gaps(target)), key=cost, default=target[1])

    def _place_pairs(self, pairs: list[Element], source: Span, target: Span) -> Iterator[Placed]:
        if not pairs:
            return
        contents = [stripped(self._source, pair.content) for pair in pairs]
        target = stripped(self._text, target)
        is_all = contents == [stripped(self._source, source)]
        spans = [target] if is_all else self._choose_spans(contents, target)
        for span, pair in sorted(zip(spans, pairs, strict=True), key=lambda both: both[0]):
            assert pair.last
            yield span[0], pair.first
            yield from self.place(pair.children, pair.content, span)
            yield span[1], pair.last

    def _choose_spans(self, contents: list[Span], target: Span) -> list[Span]:
        """Each pair takes its surest word, and then grows over the words that no other has."""
        words = self._words.within(target)
        shares = self._shares(contents, words)
        spans = [(target[1], target[1])] * len(contents)  # for those that find no word left
        free, anchors = set(words), {}
        for number in sorted(range(len(shares)), key=lambda n: -max([0, *shares[n].values()])):
            if copy := self._copy_of(contents[number], target, shares[number], free):
                spans[number] = copy
                free.difference_update(self._words.within(copy))
            elif free:
                anchors[number] = self._anchor(contents[number], shares[number], free)
                free.remove(anchors[number])
        for number, anchor in anchors.items():
            size = len(WORD.findall(self._source, *contents[number]))
            first, last = (_grow(anchor, way, shares[number], free, size) for way in (-1, 1))
            free.difference_update(range(first, last + 1))
            span = self._words.span_of(first, last, target)
            spans[number] = self._words.trimmed(span, self._source[slice(*contents[number])])
        return spans

    def _shares(self, contents: list[Span], words: range) -> list[Shares]:
        starts, ends = zip(*contents, strict=True)
        shares: list[Shares] = [{} for _ in contents]
        for word in words:
            for _, (start, end), weight in self._words.links[word]:
                for share in shares[bisect_right(ends, start) : bisect_left(starts, end)]:
                    share[word] = share.get(word, 0.0) + weight
        return shares

    def _copy_of(self, content: Span, target: Span, shares: Shares, free: set[int]) -> Span | None:
        """Where the content came through as it was, as a name, a number or code does."""
        wanted = self._source[content[0] : content[1]]
        may_split_word = _splits_word(self._source, content)
        # A short copy may be chance ("in" is a German word too), so links must support it.
        best, most, end = None, 0.1, target[0]
        for _ in range(_MOST_COPIES):
            if (start := self._text.find(wanted, end, target[1])) < 0:
                break
            span = _, end = start, start + len(wanted)
            words = self._words.within(span)
            support = max(shares.get(word, 0.0) for word in words) + len(wanted) / 100
            is_whole = may_split_word or not _splits_word(self._text, span)
            if support > most and is_whole and free.issuperset(words) and self._words.fits(span):
                best, most = span, support
        return best

    def _anchor(self, content: Span, shares: Shares, free: set[int]) -> int:
        if linked := [word for word in shares if word in free and self._words.is_word(word)]:
            return max(linked, key=shares.__getitem__)
        return min(free, key=lambda word: (abs(self._words.origins[word] - content[0]), word))


def _grow(anchor: int, way: int, shares: Shares, free: set[int], size: int) -> int:
    """The farthest word that is worth taking, with all those up to it. size: the source's words."""
    best, word, gain, most = anchor, anchor + way, 0.0, 0.0
    while word in free:
        gain += shares.get(word, 0.0) - (_ENOUGH if abs(word - anchor) < size else _PLENTY)
        if gain > most:
            best, most = word, gain
        word += way
    return best


def _splits_word(text: str, span: Span) -> bool:
    return any(joins(text[max(edge - 1, 0) : edge], text[edge : edge + 1]) for edge in span)
