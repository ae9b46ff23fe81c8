"""The output starts with a given text."""

from enum import Enum, auto

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.options import Steering
from livebeam_server.search.specification import Specification
from livebeam_server.text.words import ends_sentence

_TOKENS_TO_A_WORD = 6  # enough for a space, the bytes of a character, and one more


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

    def __init__(self, spec: Specification) -> None:
        phrase, start = spec.spell(spec.prefix, "prefix", first=True), len(spec.forced_start)
        # Its last word may be cut otherwise than the tokenizer would.
        tokens = len(phrase.tokens) + len(spec.prefix.rpartition(" ")[2][-32:].encode())
        room = spec.max_output_tokens - spec.options.max_tokens
        if room < tokens or spec.options.max_tokens <= start:
            message = f"prefix may take {tokens} tokens, and max_tokens leaves it {room}"
            raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
        self.uncounted_tokens, self.demands = tokens, [f"prefix {quoted(spec.steering.prefix)}"]
        self._phrase, self._vocabulary = phrase, spec.vocabulary
        self._ending = ending = _ending(spec.steering)
        self._text = phrase.text + b" " * (ending is Ending.WORD)
        readable = phrase.text.decode(errors="ignore").strip()  # without any gaps
        self._readable = readable + " " * (bool(readable) and ending is Ending.WORD)
        self._last_word = len(self._text) if ending is Ending.OUTPUT else self._text.rfind(b" ")
        self.lengths = range(start, start + (_TOKENS_TO_A_WORD if ending is Ending.WORD else 1))
        self.prefilled = phrase.tokens[: sum(len(s) < self._last_word for s in phrase.stages[:-1])]

    def constrain(self, row: Row) -> None:
        done, vocabulary = len(row.text.lstrip()), self._vocabulary
        if done < len(self._text):
            row.insisted, past = self._next_tokens(row.text, done)
            row.restrict(vocabulary.mask(past))
            row.may_end, row.forced = False, not past
        elif self._ending is Ending.OUTPUT:
            row.force(vocabulary.mask(vocabulary.ends))
        elif not self.accepts(row.text):  # another word must follow, and has not begun
            row.may_end = False
            if row.length == self.lengths[-1]:
                row.restrict(vocabulary.mask(np.flatnonzero(vocabulary.is_visible)))

    def rescore(self, row: Row, following: NextTokens) -> None:
        within = np.isin(following.tokens, row.insisted) & (following.log_probs > -np.inf)
        best = following.gains.argmax()
        if within[best]:
            following.gains[:] = -np.inf
            following.gains[best] = 0
            following.counted = False
        else:
            following.gains[within] = -np.inf

    def accepts(self, text: bytes) -> bool:
        return text.decode(errors="ignore").strip().startswith(self._readable)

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


def _ending(steering: Steering) -> Ending:
    if len(steering.prefix.strip().splitlines()) > 1:
        message = "prefix has a line break where the text starts no new segment"
        raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
    if steering.prefix_is_whole:
        return Ending.OUTPUT
    # After a sentence, a space must not oblige the model to invent another.
    more_to_say = steering.prefix[-1].isspace() and not ends_sentence(steering.prefix)
    return Ending.WORD if more_to_say else Ending.NOTHING
