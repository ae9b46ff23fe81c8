"""A list of choices as a tree of tokens.

The choices are sorted by their tokens, so those that start alike stand together. A node is then
only a span of places in that order, and a number of tokens that they share.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.model import Indices, Ints
from livebeam_server.search.options import CHOICE_SEPARATOR
from livebeam_server.search.vocabulary import Vocabulary

_REMEMBERED_FROM = 1024  # choices under a node. Its branches are then found only once.


class Branches(NamedTuple):
    """A node's children."""

    tokens: Ints  # [branches]
    edges: Indices  # [branches + 1]: branch b has the places from edges[b] to edges[b + 1]
    longest: Indices  # [branches]: the most tokens in any of its choices


class ChoiceTree:
    def __init__(
        self, field: str, joined: bytes, spell: Callable[[str], list[int]], vocabulary: Vocabulary
    ) -> None:
        """field: for messages. spell: gives a choice's tokens, with an end token."""
        self.field, self._joined = field, joined
        texts = joined.split(CHOICE_SEPARATOR)
        self._text_starts = np.cumsum([0] + [len(text) + 1 for text in texts])
        spelled = [array("i", spell(text.decode())).tobytes() for text in texts]
        order = sorted(range(len(texts)), key=spelled.__getitem__)
        # From here on, by place.
        self._indices = np.array(order, np.int32)  # in the list as it was given
        self._tokens = np.frombuffer(b"".join([spelled[index] for index in order]), np.int32)
        self._lengths = np.array([len(spelled[index]) // 4 for index in order])
        self._starts = np.concatenate(([0], self._lengths.cumsum()))
        self._remembered: dict[tuple[int, int], Branches] = {}
        self.longest, self.total_tokens = int(self._lengths.max()), len(self._tokens)
        self._check_tokens(vocabulary)

    def __len__(self) -> int:
        return len(self._indices)

    def tokens(self, place: int) -> Ints:
        return self._tokens[self._starts[place] : self._starts[place + 1]]

    def choice(self, place: int) -> tuple[int, str]:
        """Its index in the list, and its text."""
        index = int(self._indices[place])
        start, following = self._text_starts[index : index + 2]
        return index, self._joined[start : following - 1].decode()

    def places_of(self, tokens: Sequence[int]) -> range:
        """Those of the choices that have exactly these tokens, in the list's order."""
        wanted, places = array("i", tokens).tobytes(), range(len(self))

        def spelled(place: int) -> bytes:
            return self.tokens(place).tobytes()

        return places[
            bisect_left(places, wanted, key=spelled) : bisect_right(places, wanted, key=spelled)
        ]

    def next_fork(self, start: int, stop: int) -> int:
        """How many tokens the choices at these places have before they part, or end."""
        first, last = self.tokens(start)[:-1], self.tokens(stop - 1)[:-1]
        shared = min(len(first), len(last))
        differs = np.flatnonzero(first[:shared] != last[:shared])
        return int(differs[0]) if len(differs) else shared

    def branches(self, start: int, stop: int, length: int) -> Branches:
        """After the `length` tokens that the choices at these places share."""
        if known := self._remembered.get((start, length)):
            return known
        following = self._tokens[self._starts[start:stop] + length]
        edges = np.flatnonzero(np.concatenate(([True], following[1:] != following[:-1], [True])))
        longest = np.maximum.reduceat(self._lengths[start:stop], edges[:-1])
        found = Branches(following[edges[:-1]], start + edges, longest)
        if stop - start >= _REMEMBERED_FROM:
            self._remembered[start, length] = found
        return found

    def check_room(self, room: int) -> None:
        """room: the tokens that max_tokens leaves to a choice."""
        if self.longest > room:
            name = self._named(int(self._lengths.argmax()))
            message = f"{name} has {self.longest} tokens, and max_tokens leaves room for {room}"
            raise RequestError(Reason.TOO_LARGE, message, self.field)

    def _check_tokens(self, vocabulary: Vocabulary) -> None:
        is_bad = (self._tokens >= vocabulary.size) | np.isin(self._tokens, vocabulary.ends)
        is_bad[self._starts[1:] - 1] = False
        if is_bad.any():
            name = self._named(int(self._starts.searchsorted(is_bad.argmax(), side="right")) - 1)
            message = f"{name} has a token that the model cannot write inside an output"
            raise RequestError(Reason.INVALID_FIELD, message, self.field)

    def _named(self, place: int) -> str:
        index, text = self.choice(place)
        return f"{self.field}: the choice at index {index}, {quoted(text)},"
