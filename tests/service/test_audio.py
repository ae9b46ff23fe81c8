"""Decode with audio, on a real server with a tiny Whisper beside a text model."""

import asyncio
import subprocess
import sys
from itertools import pairwise

import pytest

import livebeam
from tests.models import tiny
from tests.models.tiny_whisper import save_whisper, sound
from tests.servers import running_server

SOUND = sound(2)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    made = save_whisper(tmp_path_factory.mktemp("made"))
    exported = tmp_path_factory.mktemp("exported")
    subprocess.run([sys.executable, "-m", "livebeam", "export", made, exported], check=True)
    opus = tiny.save_marian(tmp_path_factory.mktemp("opus"))
    with running_server(f"--model=ears={exported}", f"--model=opus={opus}", "--threads=1") as one:
        yield one.address


@pytest.fixture(scope="module")
def served(address):
    with livebeam.Client(address, timeout=60) as client:
        yield client


def transcribe(client, audio=SOUND, **options):
    """Raw by default, since the check would drop all words of a sound that has no voice."""
    with client.stream(audio=audio, **{"raw": True} | options) as stream:
        updates = list(stream)
    result = updates[-1].result
    assert "".join(update.settled for update in updates) == result.hypotheses[0].text
    return result


def test_a_transcript_has_its_language_and_timed_words(served):
    result = transcribe(served, n_best=3)
    assert result.language == result.text_options.source_language
    assert result.language in ("en", "de", "fr", "jv") and 0.25 < result.language_probability < 1
    assert 0 < result.no_speech_probability < 1
    assert len({one.text for one in result.hypotheses}) == 3
    for one in result.hypotheses:
        assert [word.text for word in one.words] == one.text.split()
        times = [time for word in one.words for time in (word.start_seconds, word.end_seconds)]
        assert times[0] == 0 < times[-1] <= 2 and all(a <= b for a, b in pairwise(times))


def test_the_asynchronous_client_hears_the_same(served, address):
    async def text():
        client = livebeam.AsyncClient(address)
        async with client, client.stream(audio=SOUND, raw=True) as stream:
            return "".join([update.settled async for update in stream])

    assert asyncio.run(text()) == transcribe(served).hypotheses[0].text


@pytest.mark.parametrize(
    ("seconds", "options", "rows"),
    [
        (0, {}, 100),
        (9, {}, 550),
        (30, {}, 1500),
        (1, {"raw": True}, 1500),
        (1, {"protect": False}, 1500),
    ],
)
def test_the_encoders_window(served, seconds, options, rows):
    options = {"raw": None} | options
    assert transcribe(served, sound(seconds), max_tokens=3, **options).source_token_count == rows


@pytest.mark.parametrize("audio", [SOUND, bytes(32000), b""], ids=["chords", "silence", "nothing"])
def test_no_word_stands_where_nobody_spoke(served, audio):
    assert transcribe(served, audio).hypotheses[0].text
    result = transcribe(served, audio, raw=None, n_best=3)
    assert [one.text for one in result.hypotheses] == [""] and not result.warnings


def test_steering(served):
    plain = transcribe(served, source_language="de-CH", detail="trace")
    text = plain.hypotheses[0].text
    assert plain.language == "de"
    word = text.split()[0]
    banned = transcribe(served, source_language="de", banned_phrases=[word])
    assert word not in banned.hypotheses[0].text.split()
    prefixed = transcribe(served, prefix="red Café ", required_phrases=["leaf"]).hypotheses[0]
    assert prefixed.text.startswith("red Café ") and "leaf" in prefixed.text
    assert prefixed.tokens[0].text == "red"  # the model's own token, which starts with a space
    hinted = transcribe(served, source_language="de", likely_words=["Kyiv", "<|0.02|>"])
    assert hinted.hypotheses[0].log_probability != plain.hypotheses[0].log_probability


@pytest.mark.parametrize(
    ("audio", "options", "field", "words"),
    [
        (b"abc", {}, "audio", "odd number"),
        (bytes(960_002), {}, "audio", "at most 30 seconds"),
        (SOUND, {"model": "opus"}, "model", "opus takes text, not audio"),
        (SOUND, {"source_language": "ko"}, "source_language", "de, en, fr, jv"),
        (SOUND, {"target_language": "de"}, "target_language", "cannot be used with audio"),
        (SOUND, {"glossary": {"a": "b"}}, "glossary", "cannot be used with audio"),
        (SOUND, {"likely_words": [" "]}, "likely_words", "blank"),
        (SOUND, {"likely_words": ["x" * 50] * 9}, "likely_words", "223 tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(served, audio, options, field, words):
    with pytest.raises(livebeam.LivebeamError, match=words) as refusal:
        transcribe(served, audio, **options)
    assert refusal.value.field == field


def test_a_text_never_goes_to_a_speech_model(served):
    for options in ({}, {"raw": True}):
        assert served.translate("The house", **options).results[0].text_options.model == "opus"
    with pytest.raises(livebeam.LivebeamError, match="ears takes audio, not text"):
        served.translate("The house", model="ears")
    with pytest.raises(TypeError, match="not both"):
        served.stream("The house", audio=SOUND)
    with pytest.raises(TypeError, match="audio must be bytes"):
        served.stream(audio="talk.wav")


def test_the_models_command_says_that_it_takes_speech(served, address):
    assert [list(one.speech_languages) for one in served.describe().models] == [
        ["de", "en", "fr", "jv"],
        [],
    ]
    command = [sys.executable, "-m", "livebeam", "models", "--server", address]
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "speech in de en fr jv" in listed and "up to 30 seconds in" in listed
