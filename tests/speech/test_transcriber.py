"""Speech sessions, with a model that hears made-up speech perfectly unless it is told to fail."""

import math
import random
import statistics
from itertools import pairwise

import pytest

from livebeam_server.common.errors import Reason, RequestError, WarningKind
from livebeam_server.speech.hallucinations import before_loop
from livebeam_server.speech.passages import Clip
from tests.speech.talking import GAP, RATE, WORD, quiet, run, say, settled, text_of, word_at

BOTH = pytest.mark.parametrize("realtime", [True, False])


def talk(seed, phrases=8):
    """Its audio, and when each word starts."""
    choose, pcm, starts = random.Random(seed).choice, b"", []
    for _ in range(phrases):
        pcm += quiet(choose([0, 0.2, 0.7, 1.2, 2.5, 6]))
        for _ in range(choose([1, 2, 9, 30, 100])):
            starts.append(len(pcm) / 2 / RATE)
            pcm += say([len(starts)])
    return pcm, starts


@BOTH
@pytest.mark.parametrize("seed", range(4))
async def test_each_word_settles_once_with_its_time(model, seed, realtime):
    pcm, starts = talk(seed, 6)
    updates = await run(model.transcriber(realtime=realtime), pcm, piece=8001)
    assert settled(updates) == text_of(range(1, len(starts) + 1))
    words = [word for update in updates for word in update.settled]
    assert [word.start for word in words] == pytest.approx(starts, abs=0.02)
    assert all(one.covered <= other.covered for one, other in pairwise(updates))
    assert updates[-1].covered == len(pcm) / 2 / RATE
    assert updates[-1].paused and not updates[-1].tail


async def test_a_live_search_reads_no_more_as_the_talk_goes_on(model):
    await run(model.transcriber(), say(range(1, 200)))
    assert {search.window_seconds for search in model.searches} == {None}  # fitted to the sound
    assert max(len(search.pcm) for search in model.searches) <= 9 * 2 * RATE
    assert max(len(search.previous_text) for search in model.searches) <= 120
    assert all(search.prefix for search in model.searches[4:])


async def test_a_session_that_falls_behind_skips_updates_and_no_words(model):
    updates = await run(model.transcriber(), say(range(1, 200)), patience=0)
    assert settled(updates) == text_of(range(1, 200))
    assert len(model.searches) < 10


async def test_live_speech_past_the_backlog_is_refused(model):
    with pytest.raises(RequestError, match="realtime off") as raised:
        await model.transcriber().write(say(range(1, 300)))
    assert raised.value.reason is Reason.SESSION_BEHIND


async def test_more_caution_settles_later(model):
    delays = []
    for caution in (0, 0.5, 1):
        updates = await run(model.transcriber(caution=caution), say(range(1, 40)))
        assert settled(updates) == text_of(range(1, 40))
        delays.append(statistics.mean(u.covered - w.end for u in updates for w in u.settled))
    assert delays[0] < delays[1] < delays[2]
    assert delays[1] < 1.3


async def test_a_word_shows_before_it_settles_and_a_pause_settles_all(model):
    updates = await run(model.transcriber(), say([1, 2, 3]), quiet(5))
    closing = next(update for update in updates if update.paused)
    assert closing.settled[-1].text == " w3"
    assert updates[updates.index(closing) - 1].tail[-1].text == " w3"
    assert len(model.searches) <= 3


@BOTH
async def test_a_flush_settles_what_has_come(model, realtime):
    updates = await run(model.transcriber(realtime=realtime), say([1, 2]), None, None, say([3]))
    at = next(index for index, update in enumerate(updates) if update.paused)
    assert (settled(updates[: at + 1]), settled(updates)) == (" w1 w2", " w1 w2 w3")


@BOTH
async def test_silence_is_never_searched_and_still_reports_progress(model, realtime):
    updates = await run(model.transcriber(realtime=realtime), quiet(100), piece=32000)
    assert not model.searches and not settled(updates)
    assert len(updates) > 3
    assert updates[-2].mark.sample > 70 * RATE


@BOTH
async def test_words_made_up_after_the_voice_are_dropped(model, realtime):
    def thank(search, words):
        end = len(search.pcm) / 2 / RATE
        return [*words, word_at(999, end, end)] if search.pcm.endswith(quiet(0.2)) else words

    model.fault = thank
    updates = await run(model.transcriber(realtime=realtime), say(range(1, 9)), quiet(4))
    assert settled(updates) == text_of(range(1, 9))


@BOTH
async def test_what_a_model_that_stops_early_left_out_is_searched_again(model, realtime):
    model.fault = lambda search, words: [] if len(search.prefix) > 6 else words[:7]
    updates = await run(model.transcriber(realtime=realtime), say(range(1, 36)), quiet(0.1))
    assert settled(updates) == text_of(range(1, 36))


def looping(words):
    return words[:3] + words[2:3] * 40


async def test_a_loop_in_a_recording_is_searched_again_with_the_whole_window(model):
    model.fault = lambda search, words: (
        words if search.window_seconds == math.inf else looping(words)
    )
    updates = await run(model.transcriber(realtime=False), say(range(1, 9)))
    assert settled(updates) == text_of(range(1, 9))
    assert not any(update.warnings for update in updates)


@pytest.mark.parametrize("times_said", [1, 2])
async def test_the_whole_window_decides_whether_a_phrase_was_said_twice(model, times_said):
    model.fault = lambda search, words: (
        words if search.window_seconds == math.inf else words[:5] * 2
    )
    said = [1, 2, 3, 4, 5] * times_said
    updates = await run(model.transcriber(realtime=False), say(said))
    assert settled(updates) == text_of(said)
    assert not any(update.warnings for update in updates)


@BOTH
async def test_a_loop_that_stays_is_cut_with_a_warning(model, realtime):
    model.fault = lambda search, words: looping(words) if not search.prefix else words
    updates = await run(model.transcriber(realtime=realtime), say([1, 2, 3]), patience=0)
    assert settled(updates) == " w1 w2 w3"
    assert [w.kind for update in updates for w in update.warnings] == [WarningKind.REPETITION]


@pytest.mark.parametrize(
    ("tokens", "kept"),
    [
        ([1, 2, 2, 2, 2, 2, 3], None),
        ([*range(10)] * 3, None),
        ([9, *[1, 2, 3] * 6], 4),
        ([*range(10)] * 4, 10),
    ],
)
def test_people_may_repeat_themselves_a_little(tokens, kept):
    words = [word_at(n, at, at + 1) for at, n in enumerate(tokens)]
    voices = tuple(range(at * RATE, at * RATE + RATE // 2) for at in range(len(tokens)))
    end = len(tokens) * RATE
    assert before_loop(words, Clip(0, end, b"", (range(end),))) == kept
    assert before_loop(words, Clip(0, end, b"", voices)) is None


async def test_a_sound_with_no_words_does_not_hold_the_session_up(model):
    model.fault = lambda search, words: []
    updates = await run(model.transcriber(), say([1] * 300), piece=16000)
    assert not settled(updates)
    assert max(len(search.pcm) for search in model.searches) < 2 * RATE * 10


@pytest.mark.parametrize("seed", range(3))
async def test_a_recording_is_cut_alike_however_it_arrives(model, seed):
    pcm, runs = quiet(33) + talk(seed, 14)[0], []
    for piece, patience in ((len(pcm), 0), (27777, 9)):
        model.searches.clear()
        transcriber = model.transcriber(realtime=False, language="")
        updates = await run(transcriber, pcm, piece=piece, patience=patience)
        runs.append((updates, [(search.pcm, search.language) for search in model.searches]))
    assert runs[0] == runs[1]


async def test_a_recordings_passages_go_side_by_side_within_a_bound(model):
    pcm = b"".join(say([n]) + quiet(2.5) for n in range(1, 100))
    model.slowness = 20  # a search takes longer than finding the next passages
    updates = await run(model.transcriber(realtime=False), pcm, piece=len(pcm))
    assert settled(updates) == text_of(range(1, 100))
    assert 4 < model.most_running <= 8


@BOTH
async def test_a_short_first_word_does_not_decide_the_language(model, realtime):
    model.spoken = lambda word: "de"
    model.language_of = lambda words: ("de", 0.9) if len(words) > 3 else ("cy", 0.4)
    transcriber = model.transcriber(realtime=realtime, language="")
    updates = await run(transcriber, say([1]), quiet(2.4), say(range(2, 30)))
    assert settled(updates) == text_of(range(1, 30))
    assert {update.language for update in updates if update.settled} == {"de"}


@BOTH
async def test_a_new_transcriber_goes_on_from_any_mark(model, realtime):
    pcm = say(range(1, 27)) + quiet(2.2) + say(range(27, 31))
    updates = await run(model.transcriber(realtime=realtime), pcm)
    for count, update in enumerate(updates, 1):
        transcriber = model.transcriber(update.mark, language="", realtime=realtime)
        rest = await run(transcriber, pcm[2 * update.mark.sample :], piece=32000)
        assert settled(updates[:count] + rest) == text_of(range(1, 31))
        ends = [word.end for one in rest for word in one.settled]
        assert ends[-1:] in ([], [pytest.approx(30 * (WORD + GAP) + 2.2 - GAP, abs=0.02)])
