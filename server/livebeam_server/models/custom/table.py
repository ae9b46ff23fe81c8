"""A table of next-word probabilities as a model, for watching a search that is small enough to
follow by hand. It does not read its source."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.models.custom.adapter import CustomAdapter, Tokens
from livebeam_server.models.custom.table_file import (
    ANYTHING,
    END,
    OTHER,
    START,
    Table,
    Words,
    named,
    read_table,
)

# As in the textbooks: the best output is simply the most probable one.
_DEFAULTS = {"beam_width": 2, "length_penalty": 0.0, "allow_empty": True, "max_tokens": 32}


class TableModel:
    """A CustomModel. Of the contexts that an output ends with, the longest says what follows."""

    end_token, other_token = 0, 1

    def __init__(self, table: Table) -> None:
        self._table = table
        self._longest = max(map(len, table), default=0)
        words = (word for following in table.values() for word in following)
        self._words = list(dict.fromkeys([END, OTHER, *words]))
        self._tokens = {word: token for token, word in enumerate(self._words)}
        self.vocabulary: Sequence[str] = [f" {word}" for word in self._words]

    def tokenize(self, text: str) -> list[int]:
        return [self._tokens.get(word, self.other_token) for word in text.split()]

    def next_logits(self, source: Tokens, outputs: Sequence[Tokens]) -> Floats:
        chances = np.zeros((len(outputs), len(self._words)), np.float32)
        for row, output in zip(chances, outputs, strict=True):
            # Only a prefix or a likelihood can lead off the table, by a word of no probability.
            following = self._after((START, *(self._words[token] for token in output))) or {END: 1}
            row[[self._tokens[word] for word in following]] = list(following.values())
        with np.errstate(divide="ignore"):
            return np.log(chances)

    def dead_end(self) -> Words | None:
        """The shortest output that the table has nothing to follow."""
        starts = {context[:size] for context in self._table for size in range(len(context) + 1)}
        waiting: deque[Words] = deque([(START,)])
        seen = set()
        while waiting:
            if not (following := self._after(words := waiting.popleft())):
                return words
            for word in (
                word for word in following if following[word] and word not in (END, OTHER)
            ):
                # Outputs go on alike if the same start of a context is the longest at their ends.
                ending = next(one for one in self._endings((*words, word)) if one in starts)
                if ending not in seen:
                    seen.add(ending)
                    waiting.append((*words, word)[-self._longest - 1 :])
        return None

    def _after(self, words: Words) -> dict[str, float] | None:
        return next((self._table[one] for one in self._endings(words) if one in self._table), None)

    def _endings(self, words: Words) -> list[Words]:
        """Longest first, down to the empty one."""
        return [
            words[start:] for start in range(max(len(words) - self._longest, 0), len(words) + 1)
        ]


def load_table(path: str) -> CustomAdapter:
    model = TableModel(read_table(path))
    if words := model.dead_end():
        remedy = f"a row such as {ANYTHING},{END},1 ends every output that has no other"
        raise StartupError(f"{path}: no row says what follows {named(words)}; {remedy}")
    adapter = CustomAdapter(model)
    adapter.card = replace(
        adapter.card,
        architecture="table",
        defaults=dict(_DEFAULTS),
        banned_sequences=((model.other_token,),),
    )
    return adapter
