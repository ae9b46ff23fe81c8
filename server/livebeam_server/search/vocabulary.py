"""What a search knows of tokens: which end an output, and what text each adds."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Bools, Ints, Mask

_MOST_SPARED = 8  # suppressed tokens

Function = TypeVar("Function", bound=Callable[..., Any])


def is_visible(text: bytes) -> bool:
    return bool(text.decode(errors="ignore").strip())


class PieceIndex:
    """Finds tokens by the text that they start with."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._tokens = sorted(range(len(pieces)), key=pieces.__getitem__)
        self._sorted = [pieces[token] for token in self._tokens]

    def starting_with(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        """Each such token, with the rest of its piece."""
        for at in range(bisect_left(self._sorted, text), len(self._sorted)):
            if not self._sorted[at].startswith(text):
                break
            yield self._tokens[at], self._sorted[at][len(text) :]

    def exactly(self, text: bytes) -> Iterator[int]:
        for token, rest in self.starting_with(text):
            if rest:
                break
            yield token


class Vocabulary:
    def __init__(
        self, pieces: Sequence[bytes], end_tokens: Iterable[int], suppressed: Iterable[int] = ()
    ) -> None:
        """pieces: the UTF-8 that each token adds to a text, which is none for a control token."""
        self.size = len(pieces)
        self.caches: dict[object, Callable[..., Any]] = {}  # see per_vocabulary
        self.pieces: NDArray[np.object_] = np.array(pieces, object)
        self.is_visible = np.array([is_visible(piece) for piece in pieces])
        self.is_end = self._flags(end_tokens)
        self.ends = np.flatnonzero(self.is_end).tolist()
        self.is_allowed = ~self._flags(suppressed)
        # A few suppressed tokens are cheapest to drop from a row's best. Many are never asked for.
        banned = np.flatnonzero(~self.is_allowed).astype(np.int32)
        self.excluded: Ints = banned if len(banned) > _MOST_SPARED else banned[:0]
        # A row must offer this many candidates beyond the width, as these cannot live on.
        self.spare = int((self.is_end | ~self.is_allowed).sum()) - len(self.excluded)

    @cached_property
    def index(self) -> PieceIndex:
        return PieceIndex(self.pieces.tolist())

    @cached_property
    def longest_piece(self) -> int:
        return max(map(len, self.pieces.tolist()))

    def text(self, tokens: Sequence[int]) -> bytes:
        return b"".join(self.pieces[list(tokens)].tolist())

    def mask(self, tokens: Iterable[int]) -> Mask:
        return np.packbits(self._flags(tokens), bitorder="little")

    def _flags(self, tokens: Iterable[int]) -> Bools:
        flags = np.zeros(self.size, bool)
        flags[tokens if isinstance(tokens, np.ndarray) else list(tokens)] = True
        return flags


def per_vocabulary(maxsize: int) -> Callable[[Function], Function]:
    """As lru_cache, for a function whose first argument is a vocabulary. Each has its own cache,
    since a process may hold many models, and drops them."""

    def decorate(function: Function) -> Function:
        def cached(vocabulary: Vocabulary, *arguments: Any) -> Any:
            if function not in vocabulary.caches:
                vocabulary.caches[function] = lru_cache(maxsize)(partial(function, vocabulary))
            return vocabulary.caches[function](*arguments)

        return cast(Function, cached)

    return decorate
