"""OpenAI's clients for Node and Python, against a server that hears real speech."""

import json
import os
import re
import subprocess
from pathlib import Path

import openai
import pytest

import livebeam
from tests.gateway.adapters.ports import TOKEN, checked, served
from tests.models.tiny_language import save_llama

SAID = "The house is small. We like to read long books."


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    models = [f"--model=llama={save_llama(folder / 'llama')}", "--model=tiny=openai/whisper-tiny"]
    with served(folder, *models) as port:
        yield port


def spoken(path, text, voice):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, text], check=True)
    return path


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return spoken(tmp_path_factory.mktemp("talk") / "talk.wav", SAID, "en-us")


def is_heard(text):
    """whisper-tiny may mishear a word of this synthetic voice, and which depends on the kernels."""
    said, heard = (re.findall(r"\w+", one.lower()) for one in (SAID, text))
    return len(heard) == len(said) and sum(map(str.__ne__, said, heard)) <= 1


def over_grpc(port, recording, **options):
    """By language."""
    with port.grpc.live(realtime=False, **options) as session:
        for samples in livebeam.Sound(recording):
            session.write_audio(samples)
        session.finish()
        assert list(session)
        return {language: text.lstrip() for language, text in session.texts.items()}


def test_the_client_for_node(port, talk, tmp_path):
    flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    install = ["npm", "install", "--no-update-notifier", *flags, f"--prefix={tmp_path}", "openai@6"]
    subprocess.run(install, check=True)
    seen = subprocess.check_output(
        ["node", Path(__file__).with_name("client.cjs"), f"{port.url}v1", TOKEN, talk],
        env=os.environ | {"NODE_PATH": str(tmp_path / "node_modules")},
    )
    assert json.loads(seen) == {
        "models": ["llama", "tiny", "whisper-1"],
        "chat": [port.grpc.generate("Hello", beam_width=4).text] * 2,
        "completion": [port.grpc.generate("The house", raw=True, beam_width=4).text] * 2,
        "transcript": [over_grpc(port, talk)["en"]] * 4,
        "refusal": [True, "tools"],
    }


@pytest.mark.parametrize("width", [1, 4])
def test_the_pieces_joined_are_the_whole_transcript_and_grpcs(port, talk, width):
    fields = {"model": "tiny", "file": talk, "temperature": 0, "extra_body": {"beam_width": width}}
    create = port.openai.audio.transcriptions.create
    *deltas, done = create(**fields, stream=True)
    whole = checked(create(**fields, response_format="verbose_json"))
    expected = over_grpc(port, talk, beam_width=width)["en"]
    assert "".join(one.delta for one in deltas) == done.text == whole.text == expected
    assert is_heard(expected) and whole.language == "english"
    assert all(0 <= one.start < one.end <= whole.duration for one in whole.segments)
    assert all(-1 < one.avg_logprob < 0 for one in whole.segments)


def test_a_prompt_of_more_tokens_than_the_model_takes(port, talk):
    prompt = " ".join(f"Qzx{n}vj{n}wk" for n in range(64))
    answer = port.openai.audio.transcriptions.create(model="whisper-1", file=talk, prompt=prompt)
    assert is_heard(answer.text)
    assert "PROMPT_SHORTENED" in [one["kind"] for one in answer.warnings]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the client's, for this call
def test_german_is_translated_into_english(port, tmp_path):
    talk = spoken(tmp_path / "de.wav", "Guten Morgen. Das Haus ist sehr klein.", "de")
    fields = {"model": "whisper-1", "file": talk, "extra_body": {"language": "de"}}
    tracks = over_grpc(port, talk, source_language="de", target_languages=["en"])
    assert port.openai.audio.translations.create(**fields).text == tracks["en"] != tracks["de"]


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"model": "other"}, 404, "model"),
        ({"model": "llama"}, 404, "model"),
        ({"language": "xx"}, 400, "language"),
    ],
)
def test_a_wrong_model_or_language(port, talk, fields, status, param):
    with pytest.raises(openai.APIStatusError) as refusal:
        port.openai.audio.transcriptions.create(**{"model": "whisper-1", "file": talk} | fields)
    assert (refusal.value.status_code, refusal.value.param) == (status, param)
