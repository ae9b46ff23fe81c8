"""The first release's SDK and commands, installed apart from git's history, use today's server."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

RELEASE = "3113cc7"
ROOT = Path(__file__).resolve().parents[2]
HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
# Or this checkout could stand in for the release.
APART = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("released")
    subprocess.run(["git", "archive", "-o", place / "source.tar", RELEASE], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True, env=APART)
    # Its own server is not used, so the kernels need not be compiled.
    run(place, "pip", "install", "./source.tar", env=APART | {"CC": "false"})
    assert run(place, "python", "-c", "import livebeam; print(livebeam.__file__)").startswith(
        str(place)
    )
    (place / "en").write_text(f"{HOUSE}\n\n{HOUSE}\n")
    (place / "de").write_text(f"{HAUS}\n\n{HAUS}\n")
    return place


def run(place, program, *arguments, env=APART, code=0):
    command = [place / "venv/bin" / program, *arguments]
    done = subprocess.run(command, cwd=place, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


@pytest.fixture
def command(place, server_address):
    return lambda *words, code=0: run(
        place, "livebeam", *words, "--server", server_address, code=code
    )


def test_the_sdk(place, server_address):
    program = Path(__file__).with_name("released_program.py")
    seen = json.loads(run(place, "python", program, server_address))
    prefixed, with_term, with_ban = seen.pop("steered")
    assert prefixed.startswith("Dieses") and "Gebäude" in with_term
    assert "Haus" in with_ban and "klein" not in with_ban.replace(".", " ").split()
    assert seen == {
        "languages": ["de", "fr", "ro"],
        "defaults": [5, 6],
        "stream": f"{HAUS}\nVielen Dank.",
        "traced": True,
        "async": HAUS,
        "many": [HAUS, "", HAUS],
        "words": HAUS.split(),
        "n_best": 2,
        "likelihood": True,
        "scores": [60.7, 100],
        "explained": [["bleu", "prf", "chrf", "chrf++", "accuracy"], 10],
        "p_value": 1,
        "failures": [
            ["InvalidRequestError", "INVALID_FIELD", "beam_width"],
            ["UnknownLanguageError", "UNKNOWN_LANGUAGE", "target_language"],
            ["TooLargeError", "TOO_LARGE", "text"],
        ],
    }


def test_translate(place, command):
    assert command("translate", "--to", "de", HOUSE) == f"{HAUS}\n"
    assert command("translate", "--to", "de", "-i", "en") == (place / "de").read_text()
    updates = map(json.loads, command("translate", "--to", "de", "--json", HOUSE).splitlines())
    assert "".join(update["settled"] for update in updates) == HAUS
    assert "--beam-width must be" in command(
        "translate", "--to=de", "--beam-width=0", HOUSE, code=2
    )


def test_likelihood_and_models(command):
    log_probability, _, text = command("likelihood", "--to", "de", HOUSE, HAUS).split("\t")
    assert -3 < float(log_probability) < 0 and text == f"{HAUS}\n"
    assert "en -> de fr ro" in command("models", "--defaults")


def test_score_evaluate_and_load(command):
    assert command("score", "de", "-i", "de", "-b") == "100.0\n"
    assert "no brevity penalty" in command("score", "de", "-i", "de", "--explain", "1")
    (system,) = json.loads(command("evaluate", "de", "-i", "en", "--to", "de", "--json"))["systems"]
    assert system["scores"][0]["score"] == 100
    assert '"completed": 3' in command("load", "-i", "en", "--to=de", "--requests=3", "--json")


def test_web(place, server_address):
    flags = ["--listen", "127.0.0.1:0", "--server", server_address]
    command = [place / "venv/bin/livebeam", "web", *flags]
    with subprocess.Popen(command, env=APART, stdout=subprocess.PIPE, text=True) as web:
        try:
            body = json.dumps({"text": HOUSE, "target_language": "de"}).encode()
            with urllib.request.urlopen(f"{web.stdout.readline().strip()}v1/decode", body) as lines:
                assert "".join(json.loads(line)["settled"] for line in lines) == HAUS
        finally:
            web.terminate()
