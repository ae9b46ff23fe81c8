"""A tiny seeded Parakeet, from the engine to a client."""

import pytest

import livebeam
from benchmarks.recordings import clips
from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.common.errors import StartupError
from livebeam_server.engine import encoding
from livebeam_server.native import _kernels
from livebeam_server.speech.spoken_words import HeardWord, spliced, text_of
from tests.models.tiny import edit_json, loaded_from
from tests.models.tiny_parakeet import save_parakeet
from tests.models.tiny_whisper import outcomes_of, segment_of, sound
from tests.servers import running_server

GERMAN = ("und", "das", "ist", "nicht", "wir", "haben", "auch", "sehr", "schon", "nach", "wird")
SOUND = sound(3, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_parakeet(tmp_path_factory.mktemp("parakeet"), words=GERMAN, size=1100)


@pytest.fixture(scope="module")
def client(folder):
    flags = "--model", folder, "--default", "preset=live", "--default", "length_penalty=2"
    with running_server(*flags) as server, livebeam.Client(server.address) as client:
        yield client


def updates_of(client, audio=SOUND, **options):
    with client.stream(audio=audio, **{"raw": True} | options) as stream:
        return list(stream)


def test_results_ignore_the_batch_the_threads_and_the_x86_set(folder, monkeypatch):
    monkeypatch.setattr(encoding, "SECONDS_A_STEP", 0)
    model, search = loaded_from(folder, "int8"), {"beam_width": 3, "n_best": 3, "max_tokens": 30}
    segments = [segment_of(model, sound(seconds), search=search) for seconds in (0, 0.3, 2, 17)]
    alone = [outcomes_of(model, [segment])[0].hypotheses for segment in segments]
    alike = [name for name in _kernels.instruction_sets() if name.startswith("avx")] or [""]
    for threads, name in enumerate(alike, 2):
        NativeBackend(threads, name)
        assert [found.hypotheses for found in outcomes_of(model, segments)] == alone
    NativeBackend(1)


def timed(text, late=0.0):
    """Words of 0.3 s each."""
    return [
        HeardWord(f" {word}", (at,), 0.3 * at + late, 0.3 * at + 0.3 + late, 1.0, 0.0)
        for at, word in enumerate(text.split())
    ]


@pytest.mark.parametrize("late", [-0.24, -0.08, 0, 0.08, 0.24])
@pytest.mark.parametrize(
    ("settled", "again", "expected"),
    [
        ("it was said to be", "It was said to be a lie.", "it was said to be a lie."),
        ("she met Kathryn", "She met Catherine at noon", "she met Kathryn at noon"),
        ("no no no", "No, no no no no way", "no no no no no way"),
        ("and then he left", "And then he left. She stayed", "and then he left. She stayed"),
        ("he left.", "He left, sadly", "he left. sadly"),
        ("he had sung the old song a", "he had sung the old song a second time", None),
        ("he had sung the old song", "he had sung the old song a second time", None),
        ("he left", "he left", "he left"),
        ("he left", "", "he left"),
    ],
)
def test_a_new_reading_goes_on_from_the_settled_words(settled, again, expected, late):
    assert text_of(spliced(timed(settled), timed(again, late))).strip() == (expected or again)


def test_a_new_reading_that_lacks_the_settled_words_loses_none_of_its_own():
    again = timed("he left he left early")[2:]
    assert text_of(spliced(timed("he left"), again)) == " he left he left early"


def test_a_stream_shows_its_beam_and_ends_with_distinct_timed_texts(client):
    *steps, last = updates_of(client, n_best=3)
    texts = [one.text for one in last.result.hypotheses]
    assert len(set(texts)) == 3 and max(len(step.hypotheses) for step in steps) == 3
    assert "".join(update.settled for update in (*steps, last)) == texts[0]
    words = last.result.hypotheses[0].words
    assert all(0 <= word.start_seconds < word.end_seconds <= 3 for word in words)
    assert [word.start_seconds for word in words] == sorted(word.start_seconds for word in words)
    assert all(0 < word.probability <= 1 for word in words)


def test_its_language_comes_from_its_text_unless_one_is_given(client):
    for asked, expected in (("", "de"), ("nl", "nl")):
        words = updates_of(client, source_language=asked)[-1].result.hypotheses[0].words
        assert {word.language for word in words} == {expected}
    with pytest.raises(livebeam.InvalidRequestError, match="ja"):
        updates_of(client, source_language="ja")


def test_words_can_be_banned_or_made_likely(client):
    def words(**options):
        return updates_of(client, **options)[-1].result.hypotheses[0].text.replace(".", "").split()

    usual = words(beam_width=4)
    assert usual[0] not in words(banned_phrases=usual[:1])
    rare = min(GERMAN, key=lambda word: (usual.count(word), -len(word)))
    assert words(likely_words=[rare]).count(rare) > usual.count(rare)


@pytest.mark.parametrize(
    "option",
    [
        *({"prefix": "das"}, {"previous": "das"}, {"required_phrases": ["das"]}, {"stop": ["."]}),
        *({"choices": ["das"]}, {"regex": "a+"}, {"temperature": 0.5}, {"top_k": 3}),
        *({"beam_groups": 2}, {"exhaustive": True}, {"min_tokens": 2}, {"preset": "live"}),
        *({"length_penalty": 1}, {"no_repeat_ngram_size": 2}, {"allow_empty": False}),
        *({"detail": "trace"}, {"beam_width": 65}),
    ],
    ids=str,
)
def test_what_it_cannot_honour_is_refused_by_name(client, option):
    with pytest.raises(livebeam.LivebeamError, match=next(iter(option))) as refusal:
        updates_of(client, **option)
    assert refusal.value.field.endswith(next(iter(option)))


def test_an_option_that_is_off_is_no_demand(client):
    off = {"temperature": 0, "preset": "off", "max_lag": "off", "length_penalty": 0}
    assert updates_of(client, **off)[-1].text == updates_of(client)[-1].text


@pytest.mark.parametrize("realtime", [False, True])
def test_a_session_gives_each_voice_words_or_a_warning(client, shared_data, realtime):
    speech = clips(shared_data)[0]
    with client.live(realtime=realtime) as session:
        session.write_audio(speech.pcm + bytes(96_000))
        session.finish()
        updates = list(session)
    ends = [word.end_seconds for update in updates for word in update.words]
    assert ends == sorted(ends) and all(end < speech.seconds + 1 for end in ends)
    assert ends or any(update.warnings for update in updates)
    assert updates[-1].covered == pytest.approx(speech.seconds + 3)


def test_a_setting_that_it_cannot_run_is_named(tmp_path):
    edit_json(save_parakeet(tmp_path) / "config.json", hidden_act="tanh")
    with pytest.raises(StartupError, match="hidden_act must be relu, not tanh"):
        loaded_from(tmp_path)
