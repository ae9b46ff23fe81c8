"""Real speech, through a real server with whisper-tiny and t5-small."""

import numpy as np
import pytest

import livebeam
from benchmarks.recordings import clips, fleurs
from livebeam.v1.decoding_pb2 import WARNING_KIND_OTHER_LANGUAGE, WARNING_KIND_SPEECH_LOST
from tests.servers import running_server

PAUSE = bytes(16000)


@pytest.fixture(scope="module")
def served():
    models = "--model=openai/whisper-tiny", "--model=google-t5/t5-small"
    with running_server(*models, "--threads=1") as one, livebeam.Client(one.address) as client:
        yield client


@pytest.fixture(scope="module")
def said(shared_data):
    """A clip's sound, by some of its words."""
    every = clips(shared_data) + fleurs(shared_data)
    return lambda words: next(one.pcm for one in every if words in one.text.lower())


def result_of(client, audio, **options):
    with client.stream(audio=audio, **options) as stream:
        updates = list(stream)
    best = (result := updates[-1].result).hypotheses[0]
    assert "".join(update.settled for update in updates) == best.text
    assert "".join(token.text for token in best.tokens) == best.text
    assert [word.text for word in best.words] == best.text.split()
    return result


def test_decode_hears_a_quiet_speaker_and_two_languages(served, said):
    quiet = (np.frombuffer(said("peaceful night"), "<i2") // 20).astype("<i2").tobytes()
    audio = said("workhouse") + quiet + PAUSE + said("dinosaurier")
    languages = {
        word.text.strip(".,").lower(): word.language
        for word in result_of(served, audio).hypotheses[0].words
    }
    assert [languages.get(word) for word in ("might", "unusual", "wasser")] == ["en", "en", "de"]


@pytest.mark.parametrize("times", [1, 3])
def test_decode_has_a_sentence_as_often_as_it_was_said(served, said, times):
    text = result_of(served, said("so silly") * times).hypotheses[0].text
    assert text.count("silly") == times


def test_a_steered_decode_warns_of_what_it_leaves_out(served, said):
    result = result_of(served, said("peaceful night"), max_tokens=2)
    assert WARNING_KIND_SPEECH_LOST in [warning.kind for warning in result.warnings]


def test_decode_warns_of_another_language_than_the_named_one(served, said):
    result = result_of(served, said("dinosaurier"), source_language="en")
    assert WARNING_KIND_OTHER_LANGUAGE in [warning.kind for warning in result.warnings]


@pytest.mark.parametrize("realtime", [False, True])
def test_each_track_takes_each_sentence_from_its_language(served, said, realtime):
    with served.live(target_languages=["en", "de", "fr"], realtime=realtime) as session:
        session.write_audio(said("peaceful night") + PAUSE + said("dinosaurier"))
        session.finish()
        updates = list(session)
    texts = {}
    for one in updates:
        key = ("", one.language) if one.transcript else (one.language, one.source_language)
        texts[key] = texts.get(key, "") + one.settled
    assert texts["en", "en"] == texts["", "en"] and texts["de", "de"] == texts["", "de"]
    assert "Wasser" in texts["", "de"] and "big dinosaur" in texts["en", "de"]
    assert "Nacht" in texts["de", "en"] and "dinosaure" in texts["fr", "de"]


def test_a_named_language_that_no_model_takes_into_a_track_is_refused(served):
    with pytest.raises(livebeam.LivebeamError, match="cannot translate from 'de' into 'ja'"):
        list(served.live(source_language="de", target_languages=["ja"]))
