"""Seeded crowds of unlike segments, which must each find what they would find alone."""

import random
from dataclasses import replace

import pytest

from livebeam_server.common.errors import RequestError
from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Segment
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.search.options import SearchOptions, Steering
from tests.models.tiny_whisper import segment_of, sound

KINDS = [
    {"beam_width": 1},
    {"beam_width": 3, "max_lag": 2},
    {"beam_width": 4, "beam_groups": 2, "diversity_penalty": 1.0},
    {"beam_width": 3, "temperature": 1.0, "seed": 7},
    {"beam_width": 2, "temperature": 1.5, "top_k": 5, "seed": 8},
    {"beam_width": 2, "exhaustive": True, "exhaustive_budget": 20},
]
_RULES = [{}, {}, {"repetition_penalty": 1.3}, {"no_repeat_ngram_size": 3}, {"min_tokens": 3}]
_STEERINGS = [
    {},
    {},
    {"prefix": "the ho"},
    {"required_phrases": ("a",)},
    {"banned_phrases": ("a",)},
]
_STARTS = [tuple(4 + (n * n + shift) % 200 for n in range(150)) for shift in range(3)]


def _options(chance, kind):
    lengths = {"n_best": kind["beam_width"], "max_tokens": chance.choice([4, 10])}
    return kind | lengths | chance.choice(_RULES)


def prompted(loaded, chance, kind):
    """For a language model. Many such prompts start alike, and some take two chunks."""
    start = chance.choice([_STARTS[0], *_STARTS])[: chance.choice([0, 1, 2, 20, 40, 129, 150])]
    return Segment(
        NO_SOURCE,
        SearchOptions(**_options(chance, kind)),
        Steering(verbatim=True, **chance.choice(_STEERINGS)),
        (*start, *chance.choices([4, 5], k=chance.randint(1, 3))),
        given_output=(8, 9, 2) if chance.random() < 0.1 else None,
    )


def spoken(loaded, chance, kind):
    return segment_of(
        loaded,
        sound(chance.choice([0.3, 1]), chance.randrange(9)),
        language=chance.choice(["", "de"]),
        search=_options(chance, kind),
        prefix=chance.choice([(), (), (5, 6)]),
        previous_text=chance.choice(["", "red sun"]),
    )


def check_a_crowd(loaded, make_segment, seed, slots, tolerance=0):
    """Two segments of each kind arrive at random steps, and some are cancelled on the way.

    tolerance: in a log-probability, for back ends whose rounding depends on the batch.
    """
    chance = random.Random(seed)
    segments = [
        replace(make_segment(loaded, chance, kind), watched=True, traced=chance.random() < 0.3)
        for kind in 2 * KINDS
    ]
    starts = [chance.choice([0, 1, chance.randrange(40)]) for _ in segments]
    cancels = {at: starts[at] + chance.randrange(6) for at in chance.sample(range(len(starts)), 3)}
    together = _outcomes(loaded, slots, segments, starts, cancels)
    assert together.keys() | cancels.keys() == {*range(len(segments))}
    for at, found in together.items():
        (alone,) = _outcomes(loaded, slots, [segments[at]], [0], {}).values()
        (exact, rounded), expected = _parts(found), _parts(alone)
        assert exact == expected[0]
        assert rounded == pytest.approx(expected[1], rel=0, abs=tolerance)


def _parts(found):
    assert not isinstance(found, RequestError), found
    exact = [one.tokens for one in found.hypotheses], found.stop_reason, found.steps, found.rows
    rounded = [value for one in found.hypotheses for value in (one.score, *one.token_log_probs)]
    return (*exact, found.times, found.detected and found.detected.language), rounded


def _outcomes(loaded, slots, segments, starts, cancels):
    fresh = LoadedModel(loaded.model, loaded.tokenizer, loaded.ready)
    cache, cache.capacity = fresh.cache, slots
    scheduler, outcomes, step = Scheduler(fresh, 64), {}, 0
    while not scheduler.idle or step <= max(starts):
        for at, segment in enumerate(segments):
            if starts[at] == step:
                scheduler.submit(replace(segment, id=at, call=at % 5))
            if cancels.get(at) == step:
                scheduler.cancel(at)
        outcomes |= scheduler.step().outcomes
        assert cache.used - cache.prompts.unused <= cache.reserved <= slots
        step += 1
    assert scheduler.step().activity[:4] == (0, 0, 0, 0)
    assert cache.used == cache.prompts.unused <= slots // 8
    return outcomes
