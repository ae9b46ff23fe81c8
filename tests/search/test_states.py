"""A constraint's state is each hypothesis's own, in every kind of search."""

import pytest
from hypothesis import given

from livebeam_server.engine import tasks
from livebeam_server.search.constraint import Constraint
from tests.markov import END, START, search, toy
from tests.search.strategies import seeds

OUTPUTS = [(2, END), (2, 3, END), (2, 3, 4, END), (3, 2, 5, END), (3, 6, END), (6, 6, 6, 11, END)]


class OneOf(Constraint):
    """Its state is the rest of each output that is still possible."""

    def follow(self, state, tokens):
        state = [(START, *output) for output in OUTPUTS] if state is None else state
        return [rest[len(tokens) :] for rest in state if list(rest[: len(tokens)]) == tokens]

    def constrain(self, row):
        row.restrict(row.vocabulary.mask(rest[0] for rest in row.states.of[self]))


@pytest.mark.parametrize(
    ("options", "finds_all"),
    [
        ({"beam_width": 6}, True),
        ({"beam_width": 6, "exhaustive": True}, True),
        ({"beam_width": 6, "beam_groups": 3}, False),
        ({"temperature": 2.0}, False),
        ({"temperature": 2.0, "top_k": 3}, False),
    ],
)
@given(seed=seeds)
def test_only_what_the_states_allow_comes_out(options, finds_all, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "build_constraints", lambda _: [OneOf()])
        found = {tuple(one.tokens) for one in search(toy(seed), n_best=6, **options).hypotheses}
    assert found == set(OUTPUTS) if finds_all else found and found <= set(OUTPUTS)
