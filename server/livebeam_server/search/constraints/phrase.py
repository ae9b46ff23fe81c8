"""A user's phrase, as tokens and as the text that they make."""

from collections.abc import Sequence
from itertools import accumulate

from livebeam_server.search.vocabulary import Vocabulary


class Phrase:
    def __init__(self, tokens: Sequence[int], vocabulary: Vocabulary) -> None:
        self.tokens = list(tokens)
        # The text after 0, 1, ... of its tokens. A tokenizer's own leading space is left off.
        pieces = (vocabulary.pieces[token] for token in tokens)
        self.stages: list[bytes] = [text.lstrip() for text in accumulate(pieces, initial=b"")]
        self.text = self.stages[-1]
