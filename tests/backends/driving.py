"""Runs a compiled network over a few sequences, which lie scattered in its cache."""

import numpy as np

from livebeam_server.common.model import Context, Query, TokenLists
from livebeam_server.common.source import TokenSource
from tests.backends.seeded import SHAPES, VOCABULARY, by_the_book, seeded_network

CACHE_BYTES = 4 << 20


def ints(values):
    return np.array(values, np.int32)


class Sequences:
    """Pairs of a source and an output. A row is a (pair, position)."""

    def __init__(self, compiled, lengths=((5, 21), (37, 9), (1, 30)), encoder=True):
        random, capacity = np.random.default_rng(1), CACHE_BYTES // compiled.slot_bytes
        self.pairs = [[random.integers(VOCABULARY, size=n) for n in pair] for pair in lengths]
        self._compiled, self._links = compiled, np.zeros(capacity, np.int32)
        free = iter(random.permutation(capacity))
        self._slots = [[ints([next(free) for _ in range(n)]) for n in pair] for pair in lengths]
        for chain in (chain for pair in self._slots for chain in pair):
            self._links[chain[1:]] = chain[:-1]
        if encoder:
            slots = np.concatenate([source for source, _ in self._slots])
            sources = [TokenSource(tuple(source)) for source, _ in self.pairs]
            compiled.encode(sources, slots, self._source_context(self.rows(0)))

    def rows(self, side=1):
        return [(at, t) for at, pair in enumerate(self.pairs) for t in range(len(pair[side]))]

    def _source_context(self, rows):
        chains = [(self._slots[at][0], t) for at, t in rows]
        columns = zip(*((chain[-1], len(chain), t) for chain, t in chains), strict=True)
        return Context(self._links, *map(ints, columns))

    def step(self, rows, attention=False):
        """Returns every token's log-probability [rows, vocabulary], and the prediction."""
        positions = ints([t for _, t in rows])
        last = ints([self._slots[at][1][t] for at, t in rows])
        every = TokenLists.of(dict.fromkeys(range(len(rows)), ints(range(VOCABULARY))), len(rows))
        prediction = self._compiled.step(
            ints([self.pairs[at][1][t] for at, t in rows]),
            Context(self._links, last, positions + 1, positions),
            self._source_context(rows),
            Query(3, extra=every, attention=attention),
        )
        return prediction.extra_log_probs.reshape(len(rows), -1), prediction

    def token_by_token(self):
        """In the order of `rows()`."""
        found = {}
        for position in range(max(t for _, t in self.rows()) + 1):
            rows = [row for row in self.rows() if row[1] == position]
            found |= zip(rows, self.step(rows)[0], strict=True)
        return np.array([found[row] for row in self.rows()])


def check_by_the_book(backend, shape, tolerance):
    network = seeded_network(**SHAPES[shape])
    sequences = Sequences(backend.compile(network, CACHE_BYTES), encoder=bool(network.encoder))
    log_probs, looks = zip(*(by_the_book(network, *pair) for pair in sequences.pairs), strict=True)
    expected = np.concatenate(log_probs)
    prefilled, prediction = sequences.step(sequences.rows(), attention=True)
    np.testing.assert_allclose(prefilled, expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(sequences.token_by_token(), expected, rtol=0, atol=tolerance)
    best = -np.sort(-expected)[:, :3]
    np.testing.assert_allclose(prediction.log_probs, best, rtol=0, atol=tolerance)
    if network.encoder:
        longest = max(one.shape[1] for one in looks)
        padded = np.vstack([np.pad(one, ((0, 0), (0, longest - one.shape[1]))) for one in looks])
        np.testing.assert_allclose(prediction.attention, padded, rtol=0, atol=tolerance / 10)
        assert sequences.step(sequences.rows()[:1])[1].attention is None
    else:
        assert prediction.attention is None
