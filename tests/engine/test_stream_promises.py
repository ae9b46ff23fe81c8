"""The stream's five promises, over the real scheduler, mailboxes and settling."""

import asyncio
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.pipelines import streaming
from livebeam_server.pipelines.declared_options import StreamOptions
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.request import Pivot
from livebeam_server.pipelines.translate import translate
from livebeam_server.search.options import SearchOptions
from tests.engines import engine_of, turns
from tests.markov import job, toy
from tests.search.strategies import any_options, plain_options, seeds

sentences = st.sampled_from(["Go on.", "It is so!", "Why not?", "Then we left."])
gaps = st.sampled_from([" ", "  ", "\n", "\r\n\r\n", " \n\t"])
texts = st.lists(st.tuples(sentences, gaps), min_size=1, max_size=4)


def updates_of(engine, whole):
    lane = Lane(engine, whole.request.options.beam_width)
    watched = replace(whole.request, stream=whole.request.stream or StreamOptions())
    return whole._replace(request=watched).updates(lane)


async def read(engine, whole, slowness=0):
    updates = []
    async with updates_of(engine, whole) as stream:
        async for update in stream:
            updates.append(update)
            await turns(slowness)
    return updates


def stream(seed, whole, slowness=0):
    async def main():
        async with engine_of(toy(seed)) as engine:
            return await read(engine, whole, slowness)

    return asyncio.run(main())


def answers(updates):
    return [update.result.hypotheses for update in updates if update.result]


@given(seeds, any_options, st.sampled_from([0, 30]))
def test_settled_text_joins_to_the_best_and_every_hypothesis_shares_it(seed, options, slowness):
    updates, so_far = stream(seed, job(**options), slowness), ""
    for update in updates[:-1]:
        so_far += update.settled
        wholes = [text.decode(errors="ignore").lstrip() for _, _, text, _ in update.beam]
        assert [so_far + tail for tail in update.tails] == wholes
    assert so_far + updates[-1].settled == updates[-1].result.hypotheses[0].text
    assert not (options.get("exhaustive") and so_far)


@given(seeds, any_options)
def test_text_settles_in_whole_words_and_whole_characters(seed, options):
    updates = stream(seed, job(**options))
    final, length = updates[-1].result.hypotheses[0].text, 0
    for update in updates:
        assert "\ufffd" not in update.settled + "".join(update.tails)
        length += len(update.settled)
        if 0 < length < len(final):
            assert re.fullmatch(r"\S\s|日.|\S日", final[length - 1 : length + 1])


@given(seeds, texts, plain_options(), st.sampled_from([0, 25, 200]))
def test_segments_stream_in_order_with_their_spacing(seed, parts, options, slowness):
    text = "".join(sentence + gap for sentence, gap in parts)
    whole = job(**options | {"source": text}, split=True, traced=True)
    updates = stream(seed, whole, slowness)
    places = [(update.segment, update.step) for update in updates]
    assert places == sorted(set(places))
    ends = [update for update in updates if update.result]
    assert [text[slice(*update.span)] for update in ends] == [sentence for sentence, _ in parts]
    expected = [
        end.result.hypotheses[0].text + gap for end, (_, gap) in zip(ends, parts, strict=True)
    ]
    assert "".join(update.settled for update in updates) == "".join(expected)
    for end in ends:  # however updates merge, the trace loses no step
        own = [update for update in updates if update.segment == end.segment]
        assert [one.step for update in own for one in update.trace] == list(range(1, end.step + 1))
    if not slowness:
        assert [s for segment, s in places if segment == 0] == list(range(1, ends[0].step + 1))


@given(seeds, st.lists(any_options, min_size=2, max_size=5))
def test_a_stalled_reader_and_other_streams_change_nothing(seed, requests):
    jobs = [job(**options) for options in requests]
    long = job("Go on. " * 200, split=True, beam_width=32, max_tokens=2)

    async def main():
        async with engine_of(toy(seed)) as engine, updates_of(engine, long) as stalled:
            await anext(stalled)
            return await asyncio.gather(*(read(engine, one) for one in jobs))

    for one, updates in zip(jobs, asyncio.run(main()), strict=True):
        assert answers(updates) == answers(stream(seed, one))


@given(seeds, st.integers(1, 10))
def test_leaving_frees_the_place_within_two_steps(seed, taken):
    async def main():
        loaded = toy(seed)
        async with engine_of(loaded) as engine:
            whole = job("Go on. " * 30, split=True, min_tokens=40, max_tokens=40)
            async with updates_of(engine, whole) as updates:
                for _ in range(taken):
                    await anext(updates)
                assert loaded.cache.used
            steps = engine.activity.steps
            await turns(50)
            assert engine.activity.steps <= steps + 2
            assert not loaded.cache.used

    asyncio.run(main())


@pytest.mark.parametrize("leg", [0, 1])
async def test_leaving_a_pivot_frees_the_model_that_is_searching(leg):
    first, second, pair = toy(1), toy(2), ("en", "de")
    pivot = Pivot("first", SearchOptions(beam_width=32, min_tokens=30, max_tokens=30), pair, pair)
    whole = job("Go on. " * 30, split=True, watched=True, min_tokens=200, max_tokens=200)
    async with engine_of(first) as into, engine_of(second) as onward:
        lanes = {"first": Lane(into, 32), "": Lane(onward, 5)}
        request = replace(whole.request, pivot=pivot)
        updates = streaming.stream(translate, whole.source, request, lanes)
        reading = asyncio.create_task(anext(updates))
        while not (first, second)[leg].cache.used:
            assert not reading.done()
            await turns(1)
        reading.cancel()
        await turns(20)  # five steps
        assert not (first.cache.used or second.cache.used or into.busy_calls or onward.busy_calls)


def test_a_reader_far_behind_gets_merged_updates():
    whole = job(min_tokens=150, max_tokens=150, max_lag=1)
    eager, slow = stream(0, whole), stream(0, whole, slowness=400)
    assert len(slow) < len(eager) / 2
    assert "".join(u.settled for u in slow) == "".join(u.settled for u in eager)
