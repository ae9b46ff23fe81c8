"""Text sessions, as a user of the SDK meets them."""

import asyncio
from itertools import pairwise

import pytest

import livebeam
from livebeam.v1.decoding_pb2 import WARNING_KIND_LATE_REVISION
from livebeam_server.pipelines.live.updates import TextInput
from tests.live.talking import LONG, TALK, rig_of, say, texts_of, until_covered, words_of
from tests.live.toy import translated


def warnings_of(updates):
    return [warning.kind for update in updates for warning in update.warnings]


def test_each_track_settles_the_whole_talk_with_its_spans(toys):
    with toys.live(target_languages=["it", "ro"]) as session:
        updates = say(session, TALK, languages=("it", "ro"))
        session.finish()
        updates += session
    for language in ("it", "ro"):
        own, whole = [u for u in updates if u.language == language], translated(TALK, language)
        assert "".join(u.settled for u in own) == own[-1].text == session.texts[language] == whole
        assert all(whole.startswith(u.text + u.tail) for u in own)
        assert [u.end for u in own if u.sentence_ended] == [len(LONG), 118, len(TALK)]
        settling = [u for u in own if u.settled]
        assert not settling[0].sentence_ended and settling[0].covered < len(LONG)
        assert all(a.start <= a.end <= b.start for a, b in pairwise(settling))
        assert all(u.message.HasField("checkpoint") == bool(u.settled) for u in own)


def test_caution_makes_words_show_and_settle_later(toys):
    lengths = []
    for caution in (0, 0.5, 1):
        with toys.live(target_languages=["it"], caution=caution) as session:
            last = say(session, LONG[:59])[-1]
        lengths.append((len(last.text), len(last.text + last.tail)))
    assert all(a[0] > b[0] and a[1] > b[1] for a, b in pairwise(lengths)), lengths


def test_held_words_show_in_a_lull_and_settle_at_a_flush(toys):
    with toys.live(target_languages=["it"], caution=0.3) as session:
        assert say(session, "We sold cars")[-1].tail != "weo soldo carso"
        assert next(session).tail == "weo soldo carso"
        session.flush()
        update = next(session)
        assert (update.settled, update.tail, update.sentence_ended) == ("weo soldo carso", "", True)


@pytest.mark.parametrize(
    "heard", ["We sold fifteen", "We sold fifteen.", "We sold fifteen cars to"]
)
def test_a_correction_wins_while_its_translation_is_unsettled(toys, heard):
    with toys.live(target_languages=["it"]) as session:
        updates = say(session, heard)
        session.write("fifty cars.", replace=len(heard) - 8)
        session.finish()
        updates += session
    assert session.texts == {"it": "weo soldo fiftyo carso."}
    assert not warnings_of(updates)


@pytest.mark.parametrize("said", ["We sold fifteen cars. Then he", LONG.removesuffix(".")])
def test_a_late_correction_gets_a_warning_and_loses_no_other_word(toys, said):
    with toys.live(target_languages=["it"]) as session:
        assert "fifteeno" in say(session, said)[-1].text
        session.write(said.replace("fifteen", "fifty") + " left.", replace=len(said))
        session.finish()
        assert warnings_of(session) == [WARNING_KIND_LATE_REVISION]
    assert session.texts == {"it": translated(f"{said} left.")}


def test_writing_the_same_text_again_is_no_revision(toys):
    updates, length = [], 0
    with toys.live(target_languages=["it"]) as session:
        for word in words_of(TALK):
            session.write(TALK[: length + len(word)], replace=length)
            length += len(word)
            updates += until_covered(session, length)
        session.finish()
        updates += session
    assert session.texts == {"it": translated(TALK)}
    assert not warnings_of(updates)


async def test_newer_input_overtakes_older(toy):
    async with rig_of(toy) as rig:
        sent = await rig.run(map(TextInput, words_of(LONG)), patient=False)
    assert len(sent) < len(words_of(LONG)) / 3
    assert texts_of(sent) == {"it": translated(LONG)}


async def test_a_word_costs_the_same_rows_and_memory_late_in_a_talk(toy):
    rows, held = [], []

    def talk():
        for _ in range(12):
            yield from map(TextInput, words_of(f"{' ' * 300}We sold it."))
            rows.append(rig.lane.engine.activity.step_rows)
            checkpoint = next((one for _, one in reversed(rig.sent) if one), None)
            held.append(len(rows) * 311 - (checkpoint.position if checkpoint else 0))

    async with rig_of(toy) as rig:
        await rig.run(talk())
    assert len({after - before for before, after in pairwise(rows)}) == 1
    assert held[-1] == held[5] < 1500


def test_a_recording_gives_whole_sentences_however_it_is_cut(toys):
    text = f"{TALK}\n\n{'he sold it and ' * 12}left\nIt was small"
    seen = []
    for size in (7, len(text)):
        with toys.live(target_languages=["it"], realtime=False) as session:
            for start in range(0, len(text), size):
                session.write(text[start : start + size])
            session.finish()
            seen.append([(u.settled, u.tail, u.start, u.end, u.covered) for u in session])
        assert session.texts == {"it": translated(text)}
    assert seen[0] == seen[1]
    assert not any(tail for _, tail, *_ in seen[0])


def test_a_recording_may_be_longer_than_the_backlog(toys):
    text = f"We left.{' ' * 3000}" * 10
    with toys.live(target_languages=["it"], realtime=False) as session:
        session.write(text)
        session.finish()
        assert list(session)[-1].covered == len(text)
    assert session.texts == {"it": " ".join(["weo lefto."] * 10)}


async def test_the_async_twin_writes_and_reads_side_by_side(toy_server):
    async def speak():
        for word in words_of(TALK):
            await session.write(word)
            await asyncio.sleep(0)
        await session.finish()

    async with (
        livebeam.AsyncClient(toy_server.address) as client,
        client.live(target_languages=["RO"]) as session,
    ):
        speaking = asyncio.create_task(speak())
        updates = [update async for update in session]
        await speaking
    assert (updates[-1].language, updates[-1].text) == ("RO", translated(TALK, "ro"))


def test_a_real_model_keeps_the_glossary_bans_and_protected_text(client):
    options = {"glossary": {"widget": "Bauteil"}, "banned_phrases": ["Stadt"], "beam_width": 2}
    text = "Dr. Smith sent the widget to the city, as https://example.org/a_b says. Thanks."
    with client.live(target_languages=["de"], caution=0, **options) as session:
        updates = say(session, text, languages=["de"])
        session.finish()
        updates += session
    said = session.texts["de"]
    assert said.count("Bauteil") == said.count("https://example.org/a_b") == 1
    assert "Stadt" not in said
    assert sum(update.sentence_ended for update in updates) == 2

    with client.live(target_languages=["de"], realtime=False, **options) as session:
        session.write(text)
        session.finish()
        assert (
            list(session)[-1].text == client.translate(text, target_language="de", **options).text
        )


@pytest.mark.parametrize("length", [1010, 2500])
def test_a_long_run_without_spaces_is_copied_whole(toys, length):
    run = ("aGk9Zx4T" * 400)[:length]
    with toys.live(target_languages=["it"], realtime=False) as session:
        session.write(run)
        session.finish()
        assert "".join(update.settled for update in session) == run
