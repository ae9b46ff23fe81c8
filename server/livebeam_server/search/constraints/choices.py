"""Keeps samples and groups to a list of choices. A single beam has a search of its own for that."""

from typing import NamedTuple

from livebeam_server.search.choices.tree import ChoiceTree
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Specification


class _Node(NamedTuple):
    start: int  # the first place of its choices in the tree
    stop: int
    length: int  # below 0 within the model's forced start


class Choices(Constraint):
    def __init__(self, spec: Specification) -> None:
        assert isinstance(spec.compiled, ChoiceTree)
        self._tree, self._forced = spec.compiled, len(spec.forced_start)
        self._nothing = spec.vocabulary.mask([])
        self.demands = [self._tree.field]

    def follow(self, state: _Node | None, tokens: list[int]) -> _Node:
        start, stop, length = state or _Node(0, len(self._tree), -1 - self._forced)
        for token in tokens:
            if length >= 0:
                branches = self._tree.branches(start, stop, length)
                branch = int((branches.tokens == token).argmax())
                start, stop = branches.edges[branch : branch + 2].tolist()
            length += 1
        return _Node(start, stop, length)

    def constrain(self, row: Row) -> None:
        # As extra tokens they are all scored in full, whatever the screen makes of them.
        row.insisted = self._tree.branches(*row.states.of[self]).tokens.tolist()
        row.restrict(self._nothing)

    def rescore(self, row: Row, following: NextTokens) -> None:
        following.gains[:] = following.log_probs  # even of a token that the model suppresses
