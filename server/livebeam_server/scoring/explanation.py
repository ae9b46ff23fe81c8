"""How one segment came by its BLEU: each n-gram's fate, and what the length cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from livebeam_server.scoring.corpus import normalized
from livebeam_server.scoring.options import ScoreOptions


class NgramOutcome(IntEnum):
    """Mirrors livebeam.v1.NgramOutcome, which says what each means."""

    MATCHED = auto()
    CLIPPED = auto()
    UNMATCHED = auto()


class ScoredToken(NamedTuple):
    text: str
    start: int
    end: int


class Ngram(NamedTuple):
    order: int
    start: int
    outcome: NgramOutcome
    reference: int | None = None
    reference_start: int | None = None


@dataclass(frozen=True)
class TokenizedText:
    text: str
    tokens: list[ScoredToken]


@dataclass(frozen=True)
class Explanation:
    candidate: TokenizedText
    references: list[TokenizedText]
    ngrams: list[Ngram]
    closest_reference: int
    length_cost: float


def explain(
    candidate: str,
    references: Sequence[str],
    options: ScoreOptions,
    bleu: float,
    brevity_penalty: float,
    reference_length: int,
) -> Explanation:
    """The last three arguments are the segment's own, from `Bleu`."""
    tokenized = _tokenize(candidate, options)
    others = [_tokenize(reference, options) for reference in references]
    words = [tuple(token.text for token in text.tokens) for text in (tokenized, *others)]
    ngrams = list(_all_ngrams(words, min(options.max_order, len(tokenized.tokens))))
    closest = (
        index
        for index, other in enumerate(others)
        if len(other.tokens) == reference_length and references[index].strip()
    )
    cost = bleu / brevity_penalty - bleu if brevity_penalty else 0.0
    return Explanation(tokenized, others, ngrams, next(closest, 0), cost)


def _tokenize(text: str, options: ScoreOptions) -> TokenizedText:
    words = options.words([normalized(text, options.normalize)])[0].split()
    searched = text.lower() if options.lowercase else text
    if len(searched) != len(text) or "".join(words) != "".join(searched.split()):
        text = searched = " ".join(words)
    tokens, end = [], 0
    for word in words:
        start = searched.index(word, end)
        end = start + len(word)
        tokens.append(ScoredToken(word, start, end))
    return TokenizedText(text, tokens)


def _all_ngrams(texts: list[tuple[str, ...]], max_order: int) -> Iterator[Ngram]:
    """The first text is the candidate.

    An n-gram gets a number from its last word and the number of the rest, so that a long one costs
    no more than a short one.
    """
    numbered = [[0] * len(words) for words in texts]
    for order in range(1, max_order + 1):
        numbers: dict[tuple[int, str], int] = {}
        numbered = [
            [
                numbers.setdefault(key, len(numbers))
                for key in zip(rests, words[order - 1 :], strict=False)
            ]
            for rests, words in zip(numbered, texts, strict=True)
        ]
        yield from _judge(numbered[0], numbered[1:], order)


def _judge(candidate: list[int], references: list[list[int]], order: int) -> Iterator[Ngram]:
    """An n-gram's k-th occurrence matches if some reference has a k-th occurrence of it."""
    places: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index, reference in enumerate(references):
        seen: Counter[int] = Counter()
        for start, ngram in enumerate(reference):
            seen[ngram] += 1
            if seen[ngram] > len(places[ngram]):
                places[ngram].append((index, start))
    unused = {ngram: iter(found) for ngram, found in places.items()}
    for start, ngram in enumerate(candidate):
        if ngram not in unused:
            yield Ngram(order, start, NgramOutcome.UNMATCHED)
        elif place := next(unused[ngram], None):
            yield Ngram(order, start, NgramOutcome.MATCHED, *place)
        else:
            yield Ngram(order, start, NgramOutcome.CLIPPED)
