"""How one segment came by its BLEU: each n-gram's fate, and what the length cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from livebeam_server.scoring.corpus import normalized
from livebeam_server.scoring.settings import Settings


class Outcome(Enum):
    """Mirrors livebeam.v1.NgramOutcome, which says what each means."""

    MATCHED = auto()
    CLIPPED = auto()
    UNMATCHED = auto()


class Token(NamedTuple):
    text: str
    start: int
    end: int


class Ngram(NamedTuple):
    order: int
    start: int
    outcome: Outcome
    reference: int | None = None
    reference_start: int | None = None


@dataclass(frozen=True)
class TokenizedText:
    text: str
    tokens: list[Token]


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
    settings: Settings,
    bleu: float,
    brevity_penalty: float,
    reference_length: int,
) -> Explanation:
    """The last three arguments are the segment's own, from `Bleu`."""
    tokenized = _tokenize(candidate, settings)
    others = [_tokenize(reference, settings) for reference in references]
    words = [tuple(token.text for token in text.tokens) for text in (tokenized, *others)]
    orders = range(1, min(settings.max_order, len(tokenized.tokens)) + 1)
    ngrams = [ngram for order in orders for ngram in _judge(words[0], words[1:], order)]
    closest = (
        index
        for index, other in enumerate(others)
        if len(other.tokens) == reference_length and references[index].strip()
    )
    cost = bleu / brevity_penalty - bleu if brevity_penalty else 0.0
    return Explanation(tokenized, others, ngrams, next(closest, 0), cost)


def _tokenize(text: str, settings: Settings) -> TokenizedText:
    words = settings.words([normalized(text, settings.normalize)])[0].split()
    searched = text.lower() if settings.lowercase else text
    if len(searched) != len(text) or "".join(words) != "".join(searched.split()):
        text = searched = " ".join(words)
    tokens, end = [], 0
    for word in words:
        start = searched.index(word, end)
        end = start + len(word)
        tokens.append(Token(word, start, end))
    return TokenizedText(text, tokens)


def _judge(
    candidate: tuple[str, ...], references: list[tuple[str, ...]], order: int
) -> Iterator[Ngram]:
    """An n-gram's k-th occurrence matches if some reference has a k-th occurrence of it."""
    places: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
    for index, reference in enumerate(references):
        seen: Counter[tuple[str, ...]] = Counter()
        for start in range(len(reference) - order + 1):
            ngram = reference[start : start + order]
            seen[ngram] += 1
            if seen[ngram] > len(places[ngram]):
                places[ngram].append((index, start))
    unused = {ngram: iter(found) for ngram, found in places.items()}
    for start in range(len(candidate) - order + 1):
        ngram = candidate[start : start + order]
        if ngram not in unused:
            yield Ngram(order, start, Outcome.UNMATCHED)
        elif place := next(unused[ngram], None):
            yield Ngram(order, start, Outcome.MATCHED, *place)
        else:
            yield Ngram(order, start, Outcome.CLIPPED)
