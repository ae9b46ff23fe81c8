"""A transcript feeds the translation tracks. A script stands in for the speech model."""

import pytest

from livebeam_server.common.errors import WarningKind
from livebeam_server.pipelines.live.state import decoded
from tests.live.talking import LONG, TALK, heard, rig_of, texts_of, words_of
from tests.live.toy import translated


def script_of(text, size):
    """So many words settle in each update, and a wrong word ends its tail."""
    words = words_of(text)
    return [
        heard("".join(words[at : at + size]), "".join(words[at + size :][:2]) + " fifty.", start=at)
        for at in range(0, len(words), size)
    ]


async def test_the_transcript_and_its_translations_have_sentences_and_times(toy):
    async with rig_of(toy, script_of(TALK, 2)) as rig:
        sent = await rig.run([b""], targets=("it", "en"))
    assert texts_of(sent) == {"": TALK, "en": TALK, "it": translated(TALK)}
    transcript = [update for update, _ in sent if update.transcript]
    translation = [update for update, _ in sent if update.language == "it"]
    for track in (transcript, translation):
        assert [update.span[1] for update in track if update.sentence_ended] == [19, 25, 28]
        assert track[-1].covered == 29
        assert not track[-1].tails
    assert [word.text for update in transcript for word in update.words] == words_of(TALK)
    first = next(update for update in translation if update.settled)
    assert first.span[0] == 0
    assert not first.sentence_ended


async def test_nothing_settles_on_provisional_words(toy):
    words = words_of(LONG.removesuffix("."))
    script = [heard("", "".join(words[:count])) for count in range(1, len(words))]
    async with rig_of(toy, [*script, heard("He left", paused=True)]) as rig:
        sent = await rig.run([b""])
    assert any("fifteeno" in tail for update, _ in sent for tail in update.tails)
    assert texts_of(sent) == {"": "He left", "it": "heo lefto"}


async def test_a_pause_ends_a_sentence_whose_words_came_earlier(toy):
    script = [heard("", language=""), heard("Dr. Smith left"), heard("", start=3, paused=True)]
    async with rig_of(toy, script) as rig:
        sent = await rig.run([b""])
    seen = [(update.settled, update.sentence_ended) for update, _ in sent if update.transcript]
    assert seen == [("", False), ("Dr. Smith left", False), ("", True)]


async def test_a_long_silence_gets_checkpoints_so_that_the_client_can_forget_it(toy):
    async with rig_of(toy, [heard("", start=at, language="") for at in range(0, 70, 10)]) as rig:
        sent = await rig.run([b""])
    assert [checkpoint.position for _, checkpoint in sent if checkpoint] == [30, 60]


@pytest.mark.parametrize(("realtime", "size"), [(True, 14), (False, 26)])
async def test_speech_goes_on_from_every_checkpoint(toy, realtime, size):
    script, how = script_of(TALK, size), {"targets": ("it", "en"), "realtime": realtime}
    async with rig_of(toy, script) as rig:
        sent = await rig.run([b""], **how)
        for count, (_, checkpoint) in enumerate(sent, 1):
            if checkpoint:
                again = decoded(checkpoint.encoded(), 0, ["it", "en"])
                rig.script = [one for one in script if one.mark.sample > again.mark.sample]
                joined = sent[:count] + await rig.run([], checkpoint=again, **how)
                assert texts_of(joined) == {"": TALK, "en": TALK, "it": translated(TALK)}
                assert sum(update.sentence_ended for update, _ in joined) == 9


@pytest.mark.parametrize(
    "sentence", ["Он ушёл.", "वह चला गया।", "هل ذهب؟", "وہ چلا گیا۔", "እሱ ሄደ።"]
)
async def test_a_stop_of_any_script_ends_its_sentence_at_once(toy, sentence):
    async with rig_of(toy, [heard(sentence), heard(" He left", start=3)]) as rig:
        sent = await rig.run([b""], targets=("en",))
    first = next(update for update, _ in sent if update.transcript and update.settled)
    assert (first.settled, first.sentence_ended) == (sentence, True)


def three_languages():
    return [
        heard("He left", " spring"),
        heard(" spring. She sold", start=2),
        heard(" Er ging", " fort", start=5, language="de"),
        heard(" fort. Sie blieb.", start=7, language="de"),
        heard(" Il part.", start=10, language="fr"),
        heard(" Elle reste.", start=12, language="fr"),
        heard(" It was small.", start=14),
    ]


ENGLISH = {(5, 8): "He left.", (8, 10): "She sold it."}
TRACKS = {
    "": "He left spring. She sold Er ging fort. Sie blieb. Il part. Elle reste. It was small.",
    "en": "He left spring. She sold He left. She sold it. Il part. Elle reste. It was small.",
    "it": " ".join(
        [
            *map(translated, ["He left spring.", "She sold", *ENGLISH.values()]),
            "Il part. Elle reste.",
            translated("It was small."),
        ]
    ),
}


@pytest.mark.parametrize("realtime", [True, False])
async def test_each_sentence_is_translated_from_its_own_language(toy, realtime):
    async with rig_of(toy, three_languages()) as rig:
        rig.english = ENGLISH
        sent = await rig.run([b""], targets=("it", "en"), realtime=realtime)
    assert texts_of(sent) == TRACKS
    for name in ("it", "en"):
        track = [one for one, _ in sent if one.language == name and not one.transcript]
        ended = [one.source_language for one in track if one.sentence_ended]
        assert ended == ["en", "en", "de", "de", "fr", "fr", "en"]
        (warning,) = (
            warning for one in track for warning in one.warnings if "fr" in warning.message
        )
        assert warning.kind is WarningKind.OTHER_LANGUAGE and "from 10.0 s" in warning.message
        for one in track:
            is_copied = one.source_language in (name, "fr")
            assert "".join(word.text for word in one.words) == one.settled * is_copied
    pieces = [(one.language, one.settled) for one, _ in sent if one.transcript and one.settled]
    assert pieces[2:4] == [("en", " She sold"), ("de", " Er ging")]


async def test_a_track_in_the_spoken_language_settles_with_the_transcript(toy):
    async with rig_of(toy, three_languages()[:1]) as rig:
        sent = await rig.run([b""], targets=("en",))
    first = next(update for update, _ in sent if not update.transcript)
    assert (first.settled, first.tails, first.sentence_ended) == ("He left", [" spring"], False)


async def test_what_the_speech_model_cannot_translate_stands_with_a_warning(toy):
    async with rig_of(toy, [heard("Er ging.", language="de")]) as rig:
        sent = await rig.run([b""], targets=("en",))
    assert texts_of(sent)["en"] == "Er ging."
    assert [one.kind for update, _ in sent for one in update.warnings] == [WarningKind.UNTRANSLATED]


@pytest.mark.parametrize("realtime", [True, False])
async def test_a_checkpoint_keeps_the_languages_and_the_sound_to_translate(toy, realtime):
    script, how = three_languages(), {"targets": ("it", "en"), "realtime": realtime}
    async with rig_of(toy, script) as rig:
        rig.english = ENGLISH
        sent = await rig.run([b""], **how)
        positions = [checkpoint.position for _, checkpoint in sent if checkpoint]
        assert positions == sorted(positions)
        assert any(one.position < one.mark.sample / 16000 for _, one in sent if one)
        for count, (_, checkpoint) in enumerate(sent, 1):
            if checkpoint:
                again = decoded(checkpoint.encoded(), 0, ["it", "en"])
                rig.script = [one for one in script if one.mark.sample > again.mark.sample]
                joined = sent[:count] + await rig.run([], checkpoint=again, **how)
                assert texts_of(joined) == TRACKS
