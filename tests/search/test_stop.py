"""Stop strings end a hypothesis of any search, and no part of one is ever settled."""

import asyncio

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from livebeam_server.common.errors import RequestError
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.search.reports import StopReason
from tests.engines import engine_of
from tests.markov import END, PIECES, job, search, toy

KINDS = [
    {"beam_width": 1},
    {"beam_width": 4, "n_best": 4},
    {"beam_width": 4, "max_lag": 1},
    {"beam_width": 4, "beam_groups": 2, "n_best": 2},
    {"beam_width": 3, "temperature": 1.0, "seed": 1, "n_best": 3},
    {"beam_width": 1, "temperature": 1.0, "top_k": 4, "seed": 1},
    {"beam_width": 2, "exhaustive": True, "exhaustive_budget": 40},
    {"beam_width": 70, "n_best": 8, "max_tokens": 5},
]
seeds = st.integers(0, 10**6)
stops = st.lists(st.text("ab .日", min_size=1, max_size=4), min_size=1, max_size=3).map(tuple)


def written(hypothesis):
    return b"".join(PIECES[token] for token in hypothesis.tokens).removeprefix(b" ")


def cut(text, stop):
    """The text before the stop string that is complete first, and that string."""
    for end in range(len(text) + 1):
        if ended := [one for one in stop if text[:end].endswith(one.encode())]:
            longest = max(ended, key=lambda one: len(one.encode()))
            return text[: end - len(longest.encode())].decode(errors="ignore").strip(), longest
    return text.decode(errors="ignore").strip(), ""


async def streamed(loaded, text):
    async with engine_of(loaded) as engine:
        with Lane(engine, 4) as lane:
            async with text.updates(lane) as updates:
                return [update async for update in updates]


@pytest.mark.parametrize("kind", KINDS, ids=str)
@settings(max_examples=30)
@given(seeds, stops)
def test_each_hypothesis_ends_at_its_first_stop_string_which_never_settles(kind, seed, stop):
    updates = asyncio.run(streamed(toy(seed, end_bonus=-2), job(stop=stop, watched=True, **kind)))
    result = updates[-1].result
    for one in result.hypotheses:
        assert (one.text, one.stop) == cut(written(one), stop)
        assert "".join(one.token_texts) == one.text
        assert one.log_prob == pytest.approx(sum(one.token_log_probs), abs=1e-4)
        assert one.truncated == (not one.stop and one.tokens[-1] != END)
        if one.stop:  # nothing is written after it
            spoken = one._replace(tokens=[token for token in one.tokens if token != END][:-1])
            assert not cut(written(spoken), stop)[1]
    best = result.hypotheses[0]
    assert best.text.startswith("".join(update.settled for update in updates[:-1]))
    assert "".join(update.settled for update in updates) == best.text
    is_stopped = bool(best.stop) and "exhaustive" not in kind
    assert (result.stop_reason == StopReason.STOP_STRING) == is_stopped


@settings(max_examples=60)
@given(seeds, stops)
def test_greedy_search_is_the_same_up_to_the_stop_string(seed, stop):
    options = {"beam_width": 1, "allow_empty": True}
    (free,) = search(toy(seed, end_bonus=-2), **options).hypotheses
    (stopped,) = search(toy(seed, end_bonus=-2), stop=stop, **options).hypotheses
    assert (stopped.text, stopped.stop) == cut(written(free), stop)


@settings(max_examples=60)
@given(seeds, st.sampled_from([".", "a", " a", "b.", "a b"]), st.sampled_from([1, 4]))
def test_a_stop_string_waits_for_min_tokens_and_required_phrases(seed, stop, width):
    options = {"stop": (stop,), "beam_width": width, "n_best": width}
    for one in search(toy(seed), min_tokens=5, **options).hypotheses:
        assert len([token for token in one.tokens if token != END]) >= 5
    result = search(toy(seed), required_phrases=("b",), **options)
    assume(not isinstance(result, RequestError))
    assert all(
        "b" in one.text.replace(".", " ").replace("日", " ").split() for one in result.hypotheses
    )


def test_a_prefix_may_hold_a_stop_string():
    found = [search(toy(seed), prefix="a. b.", stop=(".",)).hypotheses[0] for seed in range(8)]
    assert all(one.text.startswith("a. b.") and "." not in one.text[5:] for one in found)
    assert any(one.stop for one in found)


def test_a_model_that_never_ends_can_be_stopped():
    best = search(toy(end_bonus=-float("inf")), stop=("a",), max_tokens=50).hypotheses[0]
    assert best.stop == "a" and best.log_prob > -100
