"""Rules against repeating tokens, with transformers' meanings: the start token counts as one, and
so does all of a language model's prompt."""

import numpy as np

from livebeam_server.common.model import Ints
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Specification


class NoRepeatNgrams(Constraint):
    def __init__(self, spec: Specification) -> None:
        self._size = spec.options.no_repeat_ngram_size
        self._before = "".join(map(chr, spec.prompt[:-1]))
        self.demands = [f"no_repeat_ngram_size {self._size}"]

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
    def __init__(self, spec: Specification) -> None:
        options = spec.options
        self._penalty = options.repetition_penalty
        self._before = np.unique(np.array(spec.prompt, np.int32))
        # transformers penalises logits when greedy or sampling, else log-probabilities.
        is_greedy = options.beam_width == 1 or options.temperature > 0
        self._on_logits = is_greedy and not options.exhaustive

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
