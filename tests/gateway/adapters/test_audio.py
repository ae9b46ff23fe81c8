"""OpenAI's audio calls through its own client, in front of a server whose words are known."""

import json
import socket
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryFile

import grpc
import openai
import psutil
import pysubs2
import pytest
from starlette.datastructures import UploadFile

from livebeam import BusyError, InvalidRequestError
from livebeam.gateway.adapters import recordings
from livebeam.gateway.settings import Settings
from livebeam.v1.service_pb2 import DescribeResponse
from tests.caption.listener import ScriptedListener
from tests.caption.sounds import save, save_tracks, tone
from tests.client.scripted import PATIENCE
from tests.gateway.adapters.ports import checked, openai_at
from tests.gateway.bridges import running_bridge
from tests.load.echo import refuse
from tests.servers import wait_until

SAID = "Good morning. It is raining."
ROOM = 20  # likely words
SETTINGS = Settings("--", "127.0.0.1:0", [], [], 1, 1, max_upload_minutes=1, shares_cache=False)


class Listener(ScriptedListener):
    def Describe(self, request, context):
        models = [{"name": "text"}, {"name": "speech", "speech_languages": ["en"]}]
        return DescribeResponse(models=models, limits={"max_phrases": 64, "max_phrase_length": 200})

    def Live(self, requests, context):
        first = next(requests)
        if len(first.start.steering.likely_words) > ROOM:
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, "TOO_LARGE", "likely_words")
        return super().Live(chain([first], requests), context)


@pytest.fixture(scope="module")
def listener():
    yield (listener := Listener())
    listener.grpc.stop(0)


@pytest.fixture(scope="module")
def bridge(listener):
    limits = ["--max-upload-mb=2", "--max-upload-minutes=1"]
    with running_bridge(listener.address, *limits) as bridge:
        yield bridge


@pytest.fixture(scope="module")
def audio(bridge):
    with openai_at(bridge.url) as client:
        yield client.audio


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return save(tmp_path_factory.mktemp("talk") / "talk.wav", tone(2.5))


def transcribe(audio, file, **fields):
    return audio.transcriptions.create(**{"model": "whisper-1", "file": file} | fields)


def test_each_response_format(audio, talk, listener):
    assert checked(transcribe(audio, talk)).text == SAID
    assert listener.heard == tone(2.5) and not listener.starts[-1].session.realtime
    assert transcribe(audio, talk, response_format="text") == f"{SAID}\n"
    for kind in ("srt", "vtt"):
        cues = pysubs2.SSAFile.from_string(transcribe(audio, talk, response_format=kind))
        assert cues.format == kind
        assert [(one.start, one.text) for one in cues] == [(0, SAID[:13]), (1000, SAID[14:])]


def test_the_times_of_words_and_segments(audio, talk):
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
    answer = checked(transcribe(audio, talk, **fields))
    assert (answer.language, answer.duration, answer.text) == ("english", 2.5, SAID)
    segments = [(one.id, one.start, one.end, one.text) for one in answer.segments]
    assert segments == [(0, 0, 1, " Good morning."), (1, 1, 2.5, " It is raining.")]
    words = [(one.word, one.start, one.end) for one in answer.words]
    assert words == [(word, at / 2, at / 2 + 0.5) for at, word in enumerate(SAID.split())]


def test_a_stream_joins_to_the_whole_text(audio, talk):
    *deltas, done = map(checked, transcribe(audio, talk, stream=True))
    assert len(deltas) == 5 and "".join(one.delta for one in deltas) == done.text == SAID


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the client's, for this call
def test_a_translation_is_the_english_track(audio, talk, listener):
    answer = audio.translations.create(model="speech", file=talk, response_format="verbose_json")
    assert (checked(answer).text, answer.language) == (SAID.upper(), "english")
    session = listener.starts[-1].session
    assert (session.target_languages, session.models) == (["en"], ["speech", "text"])


def test_silence_has_no_words(audio, tmp_path):
    silence = save(tmp_path / "silence.wav", bytes(32_000))
    answer = checked(transcribe(audio, silence, response_format="verbose_json", language="de"))
    assert (answer.text, answer.segments, answer.language) == ("", [], "german")


def test_options_reach_the_session(audio, talk, listener):
    extra = {"beam_width": 2, "protect": False, "banned_phrases": ["um"]}
    prompt = "A talk by Ann O'Neill, on GPT-4.5."
    transcribe(audio, talk, language="de", prompt=prompt, keywords=["12"], extra_body=extra)
    start = listener.starts[-1]
    assert (start.session.source_language, start.search.beam_width) == ("de", 2)
    assert start.session.HasField("protect") and start.steering.banned_phrases == ["um"]
    assert start.steering.likely_words == [
        "12",
        "GPT-4.5",
        "O'Neill",
        "Ann",
        "A",
        "on",
        "by",
        "talk",
    ]


def test_a_long_prompt_keeps_its_names_and_its_end(audio, talk, listener):
    answer = transcribe(audio, talk, prompt="Okonkwo " + " ".join(f"w{n}" for n in range(100)))
    assert answer.text == SAID and answer.warnings[0]["kind"] == "PROMPT_SHORTENED"
    words = listener.starts[-1].steering.likely_words
    assert words[:2] == ["Okonkwo", "w99"] and ROOM / 2 < len(words) <= ROOM


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.webm", "libopus")]
)
def test_other_formats_under_any_name(audio, tmp_path, name, codec):
    data = save(tmp_path / name, tone(2.6), codec).read_bytes()
    assert transcribe(audio, ("-../blob%d", data)).text == SAID


def test_what_is_left_of_a_damaged_file_comes_with_a_warning(audio, talk):
    cut = ("cut.wav", talk.read_bytes()[:33_000])
    answer = transcribe(audio, cut)
    assert answer.text == "Good morning." and "cut short" in answer.warnings[0]["message"]
    fields = {"model": "whisper-1", "file": cut, "response_format": "srt"}
    response = audio.transcriptions.with_raw_response.create(**fields)
    assert response.headers["x-warnings"] == "DAMAGED_AUDIO"


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"file": ("a.mp3", b"")}, "file"),
        ({"file": ("a.mp3", b"This is no sound. " * 500), "stream": True}, "file"),
        ({"response_format": "diarized_json"}, "response_format"),
        ({"response_format": "srt", "stream": True}, "stream"),
        ({"include": ["logprobs"]}, "include"),
        ({"timestamp_granularities": ["letter"]}, "timestamp_granularities"),
        ({"keywords": ["a"] * (ROOM + 1)}, "keywords"),
        ({"extra_body": {"realtime": True}}, "realtime"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(audio, talk, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        transcribe(audio, **{"file": talk} | fields)
    assert refusal.value.param == param


def test_a_body_that_is_no_upload(bridge):
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    part = '--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n/talk.wav\r\n--b--\r\n'
    for body, headers in [({"file": "talk.wav"}, {}), (part, form), ("--b\r\n\0", form)]:
        response = bridge.call("POST", "/v1/audio/transcriptions", body, headers)
        assert response.status == 400 and json.loads(response.text)["error"]["message"]


def test_the_limits_on_size_and_length(audio, tmp_path, listener):
    sessions = len(listener.starts)
    with pytest.raises(openai.APIStatusError, match="raise --max-upload-mb") as refusal:
        transcribe(audio, ("a.wav", bytes(2**21)))
    assert refusal.value.status_code == 413
    with pytest.raises(openai.BadRequestError, match="raise --max-upload-minutes"):
        transcribe(audio, save(tmp_path / "long.flac", bytes(61 * 32_000), "flac"))
    assert len(listener.starts) == sessions
    assert transcribe(audio, save(tmp_path / "a.flac", bytes(60 * 32_000), "flac")).text == ""


def test_a_playlist_opens_no_file_and_no_address(audio, talk):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for target in (talk, f"http://127.0.0.1:{bait.getsockname()[1]}/talk.wav"):
            head = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,"
            lists = {
                "a.m3u8": f"{head}\n{target}\n#EXT-X-ENDLIST\n",
                "a.ffconcat": f"ffconcat version 1.0\nfile '{target}'\n",
            }
            for name, text in lists.items():
                with pytest.raises(openai.BadRequestError):
                    transcribe(audio, (name, text.encode()))
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_leaving_ends_the_session(audio, talk, listener, monkeypatch):
    monkeypatch.setattr(listener, "stalls_after", 2)
    with transcribe(audio, talk, stream=True) as stream:
        assert next(stream).delta == "Good"
    wait_until(lambda: not listener._open, PATIENCE / 2)


@pytest.mark.parametrize("program", ["import time; time.sleep(60)", "import os; os.abort()"])
async def test_a_decoder_that_hangs_or_crashes_fails_its_upload(program, tmp_path, monkeypatch):
    (tmp_path / "decoder.py").write_text(program)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recordings, "_DECODER", tmp_path / "decoder.py")
    monkeypatch.setattr(recordings, "_LEAST_DECODING_SECONDS", 0)
    before = set(psutil.Process().children())
    with TemporaryFile() as file, pytest.raises(InvalidRequestError, match="cannot be decoded"):
        async with recordings.Recordings(SETTINGS).decoded(UploadFile(file), ""):
            pass
    assert set(psutil.Process().children()) <= before


async def test_long_recordings_share_a_bounded_room(talk, tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "_LONGEST_AT_ONCE", 1)
    room, long = recordings.Recordings(SETTINGS), save(tmp_path / "a.wav", bytes(59 * 32_000))

    async def hold(path, held):
        upload = UploadFile(held.enter_context(path.open("rb")))
        return (await held.enter_async_context(room.decoded(upload, ""))).seconds

    async with AsyncExitStack() as held:
        assert await hold(long, held) == 59
        with pytest.raises(BusyError):
            await hold(long, held)
        assert await hold(talk, held) == 2.5
    async with AsyncExitStack() as held:
        assert await hold(long, held) == 59


async def test_a_call_with_many_gaps_fits_the_decoders_memory(tmp_path):
    stretches = [(second, tone(0.2)) for second in range(400)]
    path = save_tracks(tmp_path / "call.mka", {"en": stretches})
    room = recordings.Recordings(replace(SETTINGS, max_upload_minutes=10))
    with path.open("rb") as file:
        async with room.decoded(UploadFile(file), "") as recording:
            assert recording.seconds == pytest.approx(399.2, abs=1)
