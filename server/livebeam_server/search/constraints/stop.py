"""Stop strings. A hypothesis that has written one ends, and its text is cut before it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from livebeam_server.common.errors import quoted
from livebeam_server.common.model import NO_TOKENS, Indices, Ints
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.reports import Shown, Stopped
from livebeam_server.search.specification import Specification
from livebeam_server.search.vocabulary import Vocabulary, per_vocabulary
from livebeam_server.tokenizers import adds_space

_SEPARATOR = b"\xff"  # which no UTF-8 holds


class StopStrings(Constraint):
    """The end token that follows a stop string is certain, so it costs nothing.

    A hypothesis cannot complete a stop string while it may not end, or while another constraint
    says which tokens may follow. So no cut spoils a required phrase or what a grammar asks for.
    """

    def __init__(self, spec: Specification, others: Sequence[Constraint]) -> None:
        steering = spec.steering
        self._vocabulary, self._others = spec.vocabulary, others
        self._stops = [stop.encode() for stop in dict.fromkeys(steering.stop)]
        self.demands = [f"stop {quoted(stop)}" for stop in steering.stop]
        # Only what the model writes can stop it: not the prefix, nor a tokenizer's leading space.
        self._prefix_length = len((spec.prefix or steering.prefix).encode())
        self._skips_space = not steering.verbatim or adds_space(spec.tokenizer)
        self._rests: dict[bytes, list[bytes]] = defaultdict(list)  # by a stop string's start
        for stop in self._stops:
            for at in range(1, len(stop)):
                self._rests[stop[:at]].append(stop[at:])
        self._longest = max(map(len, self._stops))
        # By the longest such start that a text ends with, or None before the leading space.
        self._completing: dict[bytes | None, Ints] = {}

    def found_in(self, text: bytes) -> Stopped | None:
        """The stop string that is complete first."""
        start = self._start(text)
        places = ((text.find(stop, start), stop) for stop in self._stops)
        found = [(at + len(stop), at, stop) for at, stop in places if at >= 0]
        return Stopped(min(found)[1], min(found)[2].decode()) if found else None

    def certain(self, shown: Shown) -> Shown:
        """With only the start of its text that no stop string can take away."""
        if stopped := self.found_in(text := shown.text):
            return shown._replace(text=text[: stopped.length])
        begun = b"" if shown.finished else next(self._begun(text), b"")
        return shown._replace(text=text.removesuffix(begun))

    def constrain(self, row: Row) -> None:
        if self.found_in(row.text):
            row.force(self._vocabulary.mask([]))
            row.insisted.append(self._vocabulary.ends[0])
        elif not row.may_end or row.allowed is not None:
            row.banned.append(self._tokens_after(row.text))

    def rescore(self, row: Row, following: NextTokens) -> None:
        if row.forced:
            end = np.flatnonzero(following.tokens == self._vocabulary.ends[0])[-1]
            following.gains[:] = -np.inf
            following.gains[end] = following.log_probs[end] = 0

    def accepts(self, text: bytes) -> bool:
        stopped = self.found_in(text)
        return not stopped or all(one.accepts(text[: stopped.length]) for one in self._others)

    def _start(self, text: bytes) -> int:
        return self._prefix_length + (self._skips_space and text.startswith(b" "))

    def _begun(self, text: bytes) -> Iterator[bytes]:
        """The starts of stop strings that the text ends with, longest first."""
        first = max(self._start(text), len(text) - self._longest + 1)
        return (text[at:] for at in range(first, len(text)) if text[at:] in self._rests)

    def _tokens_after(self, text: bytes) -> Ints:
        """Those that would complete a stop string."""
        if len(text) < self._prefix_length:
            return NO_TOKENS
        key = next(self._begun(text), b"") if text or not self._skips_space else None
        if key not in self._completing:
            rests = {rest for begun in self._begun(text) for rest in self._rests[begun]}
            patterns = [_SEPARATOR + re.escape(rest) for rest in rests]
            for stop in self._stops:
                may_be_own_space = key is None and stop.startswith(b" ")
                patterns.append(b"(?<!%b)" % _SEPARATOR * may_be_own_space + re.escape(stop))
            tokens = [_matching(self._vocabulary, pattern) for pattern in patterns]
            self._completing[key] = np.unique(np.concatenate(tokens))
        return self._completing[key]


@per_vocabulary(maxsize=256)
def _matching(vocabulary: Vocabulary, pattern: bytes) -> Ints:
    joined, ends = _joined(vocabulary)
    places = [found.start() for found in re.finditer(pattern, joined)]
    return ends.searchsorted(places, side="right").astype(np.int32)


@per_vocabulary(maxsize=1)
def _joined(vocabulary: Vocabulary) -> tuple[bytes, Indices]:
    """All pieces, each after a separator, and where each ends."""
    pieces = [_SEPARATOR + piece for piece in vocabulary.pieces]
    return b"".join(pieces), np.cumsum([len(piece) for piece in pieces])
