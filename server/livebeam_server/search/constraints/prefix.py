"""The output starts with a given text."""

from enum import Enum, auto

import numpy as np

from livebeam_server.search.constraints.phrase import Phrase
from livebeam_server.search.steering import Constraint, Offer, Row
from livebeam_server.search.vocabulary import Vocabulary


class Ending(Enum):
    """What ends with the prefix."""

    NOTHING = auto()
    WORD = auto()
    OUTPUT = auto()


class Prefix(Constraint):
    """Tokens within the prefix count in neither the sum nor the length.

    Its last word may be unfinished, so there the model may choose a longer token than the
    tokenizer did. One that runs past the prefix is an ordinary, counted candidate.
    """

    def __init__(self, phrase: Phrase, ending: Ending, vocabulary: Vocabulary, start: int) -> None:
        """start: the length after the tokens that the model's settings force."""
        self._phrase = phrase
        self._ending = ending
        self._text = phrase.text + b" " * (ending is Ending.WORD)
        self._last_word = len(self._text) if ending is Ending.OUTPUT else self._text.rfind(b" ")
        self._vocabulary = vocabulary
        self._start = start

    def applies(self, length: int) -> bool:
        return length == self._start

    def advise(self, row: Row) -> None:
        done = len(row.text.lstrip())
        if done < len(self._text):
            row.insisted, past = self._next_tokens(row.text, done)
            row.restrict(np.array(past, np.int32))
            row.may_end, row.dictated = False, not past
        elif self._ending is Ending.OUTPUT:
            row.restrict(np.flatnonzero(self._vocabulary.is_end).astype(np.int32))
            row.may_end = row.dictated = True

    def weigh(self, row: Row, offer: Offer) -> None:
        within = np.isin(offer.tokens, row.insisted) & (offer.log_probs > -np.inf)
        best = offer.gains.argmax()
        if within[best]:
            offer.gains[:] = -np.inf
            offer.gains[best] = 0
            offer.counted = False
        else:
            offer.gains[within] = -np.inf

    def accepts(self, text: bytes) -> bool:
        return text.strip().startswith(self._text)

    def _next_tokens(self, text: bytes, done: int) -> tuple[list[int], list[int]]:
        """Those that stay within the prefix, and those that cover it and run past."""
        phrase, pieces, index = self._phrase, self._vocabulary.pieces, self._vocabulary.index
        # Only a tokenizer's leading space leaves the text so far as it was.
        stages = [n for n, stage in enumerate(phrase.stages[:-1]) if len(stage) == done]
        usual = [phrase.tokens[stages[-1] if text else 0]] if stages else []
        if usual and done < self._last_word:
            return usual, []

        rest = self._text[done:]
        if not text and pieces[phrase.tokens[0]].startswith(b" "):
            rest = b" " + rest
        shortest = len(pieces[usual[0]]) + 1 if usual else 1
        within = usual + [
            token for size in range(shortest, len(rest) + 1) for token in index.exactly(rest[:size])
        ]
        if rest == b" ":  # the next word is the model's own, whichever token starts it
            return [], [token for token, _ in index.starting_with(rest)]
        return within, [token for token, more in index.starting_with(rest) if more]
