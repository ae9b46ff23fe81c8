"""Each finished hypothesis gets the attention of its own steps, and of no other's."""

from dataclasses import replace

import numpy as np
import pytest

from livebeam_server.engine.scheduler import Scheduler
from tests.markov import START, job, toy

SOURCE = "eight ch"


def looking(loaded):
    """Makes each row look at the source token that the sum of its tokens so far names."""
    model, step = loaded.model, loaded.model.step

    def attending(tokens, own, source, query):
        prediction = step(tokens, own, source, query)
        if query.attention:
            sums = [sum(model._slots[slot][1]) for slot in own.last.tolist()]
            prediction.attention = np.eye(8, dtype=np.float32)[np.array(sums) % 8]
        return prediction

    model.step = attending
    return loaded


def found_for(loaded, segments):
    scheduler, outcomes = Scheduler(loaded, 256), {}
    for number, segment in enumerate(segments):
        scheduler.submit(replace(segment, id=number, call=number))
    while not scheduler.idle:
        outcomes |= scheduler.step().outcomes
    return [outcomes[number] for number in range(len(segments))]


@pytest.mark.parametrize("settings", [{}, {"prefix": "a b ab"}, {"exhaustive": True}])
def test_attention_follows_each_hypothesis(settings):
    loaded = looking(toy())
    plain = job(SOURCE, beam_width=4, n_best=4, max_tokens=5, **settings).part(loaded).segment
    aligned = replace(plain, aligned=range(8))
    first, unaligned, second = found_for(loaded, [aligned, plain, aligned])
    assert not unaligned.attention and first.hypotheses == unaligned.hypotheses
    assert first.attention == second.attention and len(first.attention) > 1
    for hypothesis, (tokens, weights) in zip(first.hypotheses, first.attention, strict=True):
        best = np.reshape(weights, (-1, 8)).argmax(axis=1)
        looked_at = np.reshape(tokens, (-1, 8))[np.arange(len(best)), best]
        assert list(looked_at) == list(np.cumsum([START, *hypothesis.tokens[:-1]]) % 8)


def test_a_model_without_attention_gives_none():
    loaded = toy()
    (found,) = found_for(loaded, [replace(job(SOURCE).part(loaded).segment, aligned=range(8))])
    assert found.hypotheses and not found.attention
