"""Which of the source's words each word of a translation came from."""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from livebeam_server.text.annotation import token_texts
from livebeam_server.text.formats import Link, Span
from livebeam_server.text.words import WORD
from livebeam_server.tokenizers import Tokenizer

# A word's full stop or quotation mark says little about where the word came from.
_PUNCTUATION_WEIGHT = 0.1
# A compound comes from several words: those beside its best one, with this share of its weight.
_NEIGHBOUR_SHARE = 0.6
_has_letter = re.compile(r"[^\W_]").search
_EDGES = ",;:.!?…\"'„“”«»‘’()"
# A tokenizer may drop a character or two that `_plain` keeps.
_SLACK = 2


class Attention(NamedTuple):
    """For each token of an output, the few tokens of its source's text that it attended to most."""

    tokens: "array[int]"  # [output tokens, few], flat
    weights: "array[float]"  # the same


def token_links(
    token_texts: Sequence[str], attention: Attention, source_spans: Sequence[Span]
) -> Iterator[Link]:
    """From each token of the output to the source's tokens, which have these spans."""
    few = len(attention.tokens) // len(token_texts)
    for row, end in enumerate(accumulate(map(len, token_texts))):
        if (text := token_texts[row]).strip():
            scale = 1.0 if _has_letter(text) else _PUNCTUATION_WEIGHT
            for at in range(few * row, few * (row + 1)):
                source = source_spans[attention.tokens[at]]
                yield Link((end - len(text), end), source, scale * attention.weights[at])


def word_sources(
    words: Sequence[Span], links: Iterable[Link], source: str, sentence: Span
) -> list[Span | None]:
    """For each word of a translation, a run of whole words within the sentence."""
    spans = [found.span() for found in WORD.finditer(source, *sentence)]
    origins = [_bare(source, span) for span in spans]
    origin_starts, origin_ends = _edges(spans)
    starts, ends = _edges(words)
    weights: list[dict[int, float]] = [defaultdict(float) for _ in words]
    for target, (start, end), weight in links:
        linked = range(bisect_right(origin_ends, start), bisect_left(origin_starts, end))
        for own in weights[bisect_right(ends, target[0]) : bisect_left(starts, target[1])]:
            for origin in linked:
                own[origin] += weight
    return [_best_run(own, origins) if own else None for own in weights]


def _best_run(weights: dict[int, float], origins: list[Span]) -> Span:
    first = last = max(weights, key=weights.__getitem__)
    enough = _NEIGHBOUR_SHARE * weights[first]
    while weights.get(first - 1, 0.0) > enough:
        first -= 1
    while weights.get(last + 1, 0.0) > enough:
        last += 1
    return origins[first][0], origins[last][1]


def _bare(text: str, word: Span) -> Span:
    """Without the punctuation around it, unless that is all of it."""
    piece = text[word[0] : word[1]]
    edges = _EDGES.replace("()", "") if "(" in piece[1:] else _EDGES
    start, end = word[1] - len(piece.lstrip(edges)), word[0] + len(piece.rstrip(edges))
    return (start, end) if start < end else word


def _edges(spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    return [start for start, _ in spans], [end for _, end in spans]


def token_spans(text: str, tokens: Sequence[int], tokenizer: Tokenizer) -> Iterator[Span]:
    """Where each of a source's tokens stands in its text. Not every tokenizer library can say.

    A token with no text of its own, such as a lone space, gets the character that follows.
    """
    # A tokenizer has source_pieces if its source may have a vocabulary of its own.
    pieces = getattr(tokenizer, "source_pieces", tokenizer.pieces)
    plain = [*map(_plain, text)]
    owners = [offset for offset, letters in enumerate(plain) for _ in letters] + [len(text)]
    letters, position, reach = "".join(plain), 0, 0
    own = [pieces[token] if token < len(pieces) else b"" for token in tokens]
    for piece, token_text in zip(own, token_texts(own), strict=True):
        wanted = "".join(map(_plain, token_text))
        at = letters.find(wanted, position, position + len(wanted) + reach + _SLACK)
        if wanted and at >= 0:
            position, reach = at + len(wanted), 0
            yield owners[at], owners[position - 1] + 1
        else:  # the unknown token has no piece, and may stand for any number of characters
            reach += len(wanted) if piece else len(letters)
            yield owners[position], min(owners[position] + 1, len(text))


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """The same for a character as for whatever a tokenizer normalises it to."""
    decomposed = unicodedata.normalize("NFKD", character).casefold()
    return "".join(one for one in decomposed if unicodedata.category(one)[0] not in "CZ")
