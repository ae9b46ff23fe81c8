"""Rules for a language model, whose output goes on from its prompt."""

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.model import Ints
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Specification
from livebeam_server.search.vocabulary import Vocabulary, is_visible, per_vocabulary


class VerbatimPrefix(Constraint):
    """Generated text starts with exactly this, white space included.

    Its last token may be the start of a longer one, so there the model chooses among all such.
    """

    lengths = range(1)

    def __init__(self, spec: Specification) -> None:
        text, vocabulary = spec.steering.prefix, spec.vocabulary
        tokens = spec.continuation_of(text)
        if vocabulary.text(tokens) not in (text.encode(), b" " + text.encode()):
            message = f"prefix: the model's vocabulary cannot spell {quoted(text)}"
            raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
        self.demands = [f"prefix {quoted(text)}"]
        self.prefilled, self.uncounted_tokens = tokens[:-1], len(tokens) - 1
        longer = vocabulary.index.starting_with(vocabulary.pieces[tokens[-1]])
        self._last = vocabulary.mask(token for token, _ in longer)

    def constrain(self, row: Row) -> None:
        row.restrict(self._last)


class OneLine(Constraint):
    """A translation ends with its line, where a language model would go on to something else."""

    def __init__(self, spec: Specification) -> None:
        self._end = spec.vocabulary.mask(spec.vocabulary.ends[:1])
        self._breaks, self._runs_on = _line_breaks(spec.vocabulary)

    def constrain(self, row: Row) -> None:
        if b"\n" in row.text.lstrip():
            row.force(self._end)
        else:
            row.banned.append(self._runs_on if row.may_end else self._breaks)

    def rescore(self, row: Row, following: NextTokens) -> None:
        if row.forced:
            following.gains[following.gains > -np.inf] = 0


@per_vocabulary(maxsize=1)
def _line_breaks(vocabulary: Vocabulary) -> tuple[Ints, Ints]:
    """The tokens with a line break, and those of them that have text after it."""
    breaks = [token for token, piece in enumerate(vocabulary.pieces) if b"\n" in piece]
    runs_on = [one for one in breaks if is_visible(vocabulary.pieces[one].partition(b"\n")[2])]
    return np.array(breaks, np.int32), np.array(runs_on, np.int32)
