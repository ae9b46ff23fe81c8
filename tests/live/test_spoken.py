"""A transcript feeds the translation tracks. A script stands in for the speech model."""

import pytest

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
