"""Every stretch of voice gets its words in its own language, or a warning with its times."""

import asyncio
import random
import re
from collections import Counter

import pytest

from livebeam_server.common.errors import WarningKind
from tests.speech.talking import GAP, RATE, WORD, quiet, run, say, settled, text_of

BOTH = pytest.mark.parametrize("realtime", [True, False])
PATIENCE = 40  # for the further searches of a check


def sentence(number, length=8):
    """A word's hundreds are the number of its sentence."""
    return range(100 * number + 1, 100 * number + length + 1)


def sentence_of(word):
    return word.tokens[0] % 10_000 // 100


def talk(*sentences, pause=0.4):
    return quiet(pause) + b"".join(say(words) + quiet(pause) for words in sentences)


def text_in(*sentences):
    return "".join(map(text_of, sentences))


def warnings_in(updates):
    """The kind of each, and its times."""
    return [
        (one.kind, *map(float, re.search(r"from (\S+) to (\S+) s", one.message).groups()))
        for update in updates
        for one in update.warnings
    ]


def speak_german(model, *numbers):
    """The model takes a clip for the language of most words, and is as sure as their share."""

    def language_of(words):
        counts = Counter(map(model.spoken, words)) or {"en": 1}
        language = max(counts, key=counts.get)
        return language, min(counts[language] / sum(counts.values()), 0.995)

    model.spoken = lambda word: "de" if sentence_of(word) in numbers else "en"
    model.language_of = language_of


@BOTH
@pytest.mark.parametrize("seed", range(8))
async def test_sentences_that_are_skipped_beside_others_are_read_again(model, seed, realtime):
    chance = random.Random(seed)
    sentences = [sentence(number, chance.choice([4, 8, 20])) for number in range(6)]
    shy = set(chance.sample(range(6), 3))

    def skipping(search, words):
        begun = {token // 100 for token in search.prefix}
        skipped = shy - begun if len(begun | set(map(sentence_of, words))) > 1 else set()
        return [word for word in words if sentence_of(word) not in skipped]

    model.fault = skipping
    pcm = talk(*sentences, pause=chance.choice([0.3, 0.7, 1.5]))
    updates = await run(model.transcriber(realtime=realtime), pcm, patience=PATIENCE)
    assert settled(updates) == text_in(*sentences)
    assert not warnings_in(updates)


@BOTH
@pytest.mark.parametrize("lost", range(3))
@pytest.mark.parametrize("length", [2, 8])
async def test_a_voice_that_never_gets_words_has_a_warning(model, lost, length, realtime):
    sentences = [sentence(number, length if number == lost else 8) for number in range(3)]
    model.fault = lambda search, words: [word for word in words if sentence_of(word) != lost]
    updates = await run(model.transcriber(realtime=realtime), talk(*sentences), patience=PATIENCE)
    assert settled(updates) == text_in(*sentences[:lost], *sentences[lost + 1 :])
    start = len(talk(*sentences[:lost])) / 2 / RATE
    times = (pytest.approx(at, abs=0.11) for at in (start, start + length * (WORD + GAP) - GAP))
    assert warnings_in(updates) == [(WarningKind.SPEECH_LOST, *times)]


async def test_a_word_at_a_time_for_a_long_song_costs_few_searches(model):
    model.fault = lambda search, words: words[:1]
    updates = await run(model.transcriber(realtime=False), say([1]) + b"\2\0" * 25 * RATE)
    assert [kind for kind, *_ in warnings_in(updates)] == [WarningKind.SPEECH_LOST]
    assert len(model.searches) < 6


@BOTH
@pytest.mark.parametrize("tokens", [7, 18])
async def test_a_script_of_many_tokens_is_not_cut(model, tokens, realtime):
    model.tokens_a_word = tokens
    updates = await run(model.transcriber(realtime=realtime), say(range(21, 99)), patience=PATIENCE)
    assert settled(updates) == text_of(range(21, 99))


@BOTH
async def test_a_sentence_that_is_said_four_times_stays(model, realtime):
    said = [sentence(1, 6)] * 4
    updates = await run(model.transcriber(realtime=realtime), talk(*said), patience=PATIENCE)
    assert settled(updates) == text_in(*said)
    assert not warnings_in(updates)


@BOTH
async def test_an_echo_that_the_sound_has_no_time_for_goes(model, realtime):
    def echo(search, words):
        return words + [word._replace(start=words[-1].end, end=words[-1].end) for word in words]

    model.fault = echo
    updates = await run(model.transcriber(realtime=realtime), say(sentence(1, 5)), patience=0)
    assert settled(updates) == text_of(sentence(1, 5))


@BOTH
@pytest.mark.parametrize("pause", [0.3, 1.2, 3])
@pytest.mark.parametrize("german", [{0}, {1}, {1, 3}, {2, 3}], ids=str)
async def test_the_language_changes_at_a_pause(model, german, pause, realtime):
    speak_german(model, *german)
    sentences = [sentence(number, 12) for number in range(4)]
    transcriber = model.transcriber(realtime=realtime, language="")
    updates = await run(transcriber, talk(*sentences, pause=pause), patience=PATIENCE)
    assert settled(updates) == text_in(*sentences)
    languages = [update.language for update in updates for _ in update.settled]
    assert languages == ["de" if n in german else "en" for n in range(4) for _ in range(12)]
    assert not warnings_in(updates)


@BOTH
async def test_a_sure_start_does_not_hide_a_later_language(model, realtime):
    speak_german(model, 1)
    model.language_of = lambda words: (model.spoken(words[0]) if words else "en", 0.99)
    model.foreign_probability = 0.5
    sentences = sentence(0, 12), sentence(1, 12)
    transcriber = model.transcriber(realtime=realtime, language="")
    updates = await run(transcriber, talk(*sentences, pause=0.4), patience=PATIENCE)
    assert settled(updates) == text_in(*sentences)


@BOTH
@pytest.mark.parametrize(("length", "probability"), [(2, 0.99), (12, 0.6)])
async def test_a_short_or_doubtful_passage_changes_no_language(
    model, length, probability, realtime
):
    model.language_of = lambda words: (
        ("cy", probability) if set(map(sentence_of, words)) == {1} else ("en", 0.99)
    )
    sentences = sentence(0, 15), sentence(1, length), sentence(2)
    transcriber = model.transcriber(realtime=realtime, language="")
    updates = await run(transcriber, talk(*sentences, pause=2.5), patience=PATIENCE)
    assert settled(updates) == text_in(*sentences)
    assert {update.language for update in updates if update.settled} == {"en"}


@BOTH
@pytest.mark.parametrize("pause", [0.3, 3])
async def test_speech_in_another_language_than_the_named_one_has_a_warning(model, pause, realtime):
    speak_german(model, 1)
    sentences = [sentence(number, 12) for number in range(3)]
    pcm = talk(*sentences, pause=pause)
    updates = await run(model.transcriber(realtime=realtime), pcm, patience=PATIENCE)
    assert settled(updates).lower() == text_in(*sentences)
    assert {update.language for update in updates} == {"en"}
    start, end = (len(talk(*sentences[:count], pause=pause)) / 2 / RATE for count in (1, 2))
    ((kind, first, last),) = warnings_in(updates)
    assert kind is WarningKind.OTHER_LANGUAGE and start - 1 < first < last - 1 < end


@BOTH
@pytest.mark.parametrize(("tuned", "translates"), [("de", False), ("de", True), ("", True)])
async def test_a_tuned_model_keeps_its_language_and_task(model, tuned, translates, realtime):
    model.language, model.always_translates = tuned, translates
    speak_german(model, 0)
    transcriber = model.transcriber(realtime=realtime, language="")
    updates = await run(transcriber, talk(sentence(0), sentence(1), pause=2.5))
    assert {update.language for update in updates} == {"en" if translates else "de"}
    assert {search.language for search in model.searches} == {tuned} and not warnings_in(updates)


@BOTH
async def test_a_resumed_session_translates_sound_from_before_its_mark(model, realtime):
    first, second = sentence(1), sentence(2)
    pcm = talk(first, second, pause=2.5)
    updates = await run(model.transcriber(realtime=realtime), pcm)
    mark = next(update.mark for update in updates if update.paused)
    transcriber = model.transcriber(mark, realtime=realtime, held=2 * RATE)
    transcriber.hold(2 * RATE)
    translation = asyncio.create_task(transcriber.translate(2.5, 5.25, "en"))
    rest = await run(transcriber, pcm[4 * RATE : 6 * RATE], None, pcm[6 * RATE :])
    assert (await translation, settled(rest)) == (text_of(first).strip(), text_of(second))
    assert sum(search.translate for search in model.searches) == 1
