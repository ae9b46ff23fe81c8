"""Rules against repeating tokens, with transformers' meanings: the start token counts as one, and
so does all of a language model's prompt."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from livebeam_server.common.model import Ints
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Specification


class NoRepeatNgrams(Constraint):
    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        size = spec.options.no_repeat_ngram_size
        return cls(size, spec.prompt[:-1]) if size else None

    def __init__(self, size: int, before: Sequence[int] = ()) -> None:
        self._size, self._before = size, "".join(map(chr, before))
        self.demands = [f"no_repeat_ngram_size {size}"]

    def follow(self, state: str | None, tokens: list[int]) -> str:
        """The tokens so far as characters, since searching a string is quick and linear."""
        return (state or self._before) + "".join(map(chr, tokens))

    def constrain(self, row: Row) -> None:
        tokens, context = row.states.of[self], self._size - 1
        latest, repeats, start = tokens[len(tokens) - context :], [], -1
        while (start := tokens.find(latest, start + 1, -1)) >= 0 and len(tokens) > context:
            repeats.append(ord(tokens[start + context]))
        row.banned.append(np.array(repeats, np.int32))


class RepetitionPenalty(Constraint):
    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        options = spec.options
        if options.repetition_penalty == 1:
            return None
        greedy = (options.beam_width == 1 or options.temperature > 0) and not options.exhaustive
        return cls(options.repetition_penalty, spec.prompt, on_logits=greedy)

    def __init__(self, penalty: float, before: Sequence[int] = (), *, on_logits: bool) -> None:
        """transformers penalises logits when greedy or sampling, else log-probabilities."""
        self._penalty, self._before = penalty, np.unique(np.array(before, np.int32))
        self._on_logits = on_logits

    def follow(self, state: Ints | None, tokens: list[int]) -> Ints:
        return np.concatenate((self._before if state is None else state, tokens), dtype=np.int32)

    def constrain(self, row: Row) -> None:
        row.wanted.append(row.states.of[self])

    def rescore(self, row: Row, following: NextTokens) -> None:
        repeated = np.isin(following.tokens, row.states.of[self])
        shift = following.normalizer if self._on_logits else 0.0
        values = following.gains[repeated] + shift
        penalized = np.where(values < 0, values * self._penalty, values / self._penalty)
        following.gains[repeated] = penalized - shift
