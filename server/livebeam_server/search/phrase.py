"""A user's phrase, as tokens and as the text that they make."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from livebeam_server.common.model import Ints
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.text.words import joins


class Phrase:
    def __init__(self, tokens: Sequence[int], vocabulary: Vocabulary) -> None:
        self.tokens = [token for token in tokens if token < vocabulary.size]
        # The text after 0, 1, ... of its tokens. A tokenizer's own leading space is left off.
        pieces = (vocabulary.pieces[token] for token in self.tokens)
        self.stages: list[bytes] = [text.lstrip() for text in accumulate(pieces, initial=b"")]
        self.text = self.stages[-1]


@lru_cache(maxsize=1)
def word_continuations(vocabulary: Vocabulary) -> Ints:
    """The tokens that carry a word on."""
    # A piece that starts with part of a character may well be part of a letter.
    starts = (piece.decode(errors="replace").replace("\ufffd", "a") for piece in vocabulary.pieces)
    return np.flatnonzero([joins("a", start) for start in starts]).astype(np.int32)
