"""Known tokens go through the model in chunks, and give what a token a step would."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.models.card import Prompt
from livebeam_server.search.constraint import Row
from livebeam_server.search.constraints.prefix import Prefix
from tests.markov import END, START, job, run, search, toy
from tests.search.strategies import seeds, steered_options


def outcomes_of(loaded, segments):
    scheduler, outcomes = Scheduler(loaded, 64), {}
    for number, segment in enumerate(segments):
        scheduler.submit(replace(segment, id=number, call=number))
    while not scheduler.idle:
        report = scheduler.step()
        outcomes |= report.outcomes
    return [outcomes[number] for number in range(len(segments))], report.activity.steps


@given(seeds, st.lists(st.lists(st.integers(2, 11), min_size=1, max_size=150), min_size=1))
def test_likelihoods_are_the_models_own_however_the_chunks_fall(seed, outputs):
    loaded = toy(seed)
    plain = job().part(loaded).segment
    found, steps = outcomes_of(loaded, [replace(plain, given_output=(*o, END)) for o in outputs])
    for output, one in zip(outputs, found, strict=True):
        path = [START, *output, END]
        own = [
            loaded.model.log_probs(plain.source.tokens, path[:n])[path[n]]
            for n in range(1, len(path))
        ]
        assert one.hypotheses[0].token_log_probs == pytest.approx(own, abs=1e-5)
    assert steps <= sum(len(output) + 1 for output in outputs) // 100 + 2


@given(seeds, steered_options, st.sampled_from(["ab a b", "a b ä ab. a ", "b a.b"]), st.booleans())
def test_a_prefix_gives_what_it_gives_a_token_a_step(seed, options, prefix, exhaustive):
    options |= {"prefix": prefix, "exhaustive": exhaustive, "exhaustive_budget": 10}
    options.pop("banned_phrases", None)
    chunked = search(toy(seed), **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Prefix, "prefilled", property(lambda _: (), lambda *_: None))
        stepped = search(toy(seed), **options)
    assert (chunked.hypotheses, chunked.steps, chunked.rows) == (
        stepped.hypotheses,
        stepped.steps,
        stepped.rows,
    )


def test_a_long_prefix_takes_few_steps():
    (result,), reports = run(toy(), [job(prefix="a b " * 150, max_tokens=4)])
    assert len(result.hypotheses[0].tokens) > 300 and len(reports) <= 3 + 4


@pytest.mark.parametrize("length", [2, 128, 129, 300])
def test_a_prompt_is_read_and_is_no_part_of_the_output(length):
    loaded, prompt = toy(), tuple(2 + n * n % 7 for n in range(length))
    segment = replace(job(prefix="b a ", max_tokens=3).part(loaded).segment, prompt=prompt)
    (found,), steps = outcomes_of(loaded, [segment])
    best = found.hypotheses[0]
    assert best.tokens[:2] == [3, 2] and steps <= length // 128 + 2 + 3
    for n, token in enumerate(best.tokens):
        own = loaded.model.log_probs(segment.source.tokens, [*prompt, *best.tokens[:n]])[token]
        assert best.token_log_probs[n] == pytest.approx(own, abs=1e-5)


def test_a_models_own_rules_keep_a_search_on_the_fast_path(monkeypatch):
    """As Marian's and BART's are: a forced start, a forced end, and a banned token."""
    monkeypatch.setattr(Row, "constrain", None)
    prompts = {("en", "de"): Prompt(forced_start=(5,))}
    loaded = toy(card={"prompts": prompts, "forced_end": END, "banned_sequences": ((4,),)})
    for hypothesis in search(loaded, max_tokens=200, n_best=5).hypotheses:
        assert hypothesis.tokens[0] == 5 and 4 not in hypothesis.tokens
