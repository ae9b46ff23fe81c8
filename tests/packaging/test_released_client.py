"""The first release's SDK and commands, installed apart from git's history, use today's server."""

import json
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.packaging.environments import HAUS, HOUSE, ROOT, Environment, checked

RELEASE = "3113cc7"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    place = tmp_path_factory.mktemp("released")
    checked("git", "archive", "--prefix=source/", "-o", place / "source.tar.gz", RELEASE, cwd=ROOT)
    released = Environment(place)
    # Its own server is not used, so the kernels need not be compiled.
    released.install(place / "source.tar.gz", CC="false")
    imported = released.run("python", "-c", "import livebeam; print(livebeam.__file__)")
    assert imported.stdout.startswith(str(place))
    (place / "en").write_text(f"{HOUSE}\n\n{HOUSE}\n")
    (place / "de").write_text(f"{HAUS}\n\n{HAUS}\n")
    return released


@pytest.fixture
def command(released, server_address):
    def run(*words, code=0):
        done = released.run("livebeam", *words, "--server", server_address, code=code)
        return done.stderr if code else done.stdout

    return run


def test_the_sdk(released, server_address):
    program = Path(__file__).with_name("released_program.py")
    seen = json.loads(released.run("python", program, server_address).stdout)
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


def test_translate(released, command):
    assert command("translate", "--to", "de", HOUSE) == f"{HAUS}\n"
    assert command("translate", "--to", "de", "-i", "en") == (released.folder / "de").read_text()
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


def test_web(released, server_address):
    with released.web("--server", server_address) as url:
        body = json.dumps({"text": HOUSE, "target_language": "de"}).encode()
        with urllib.request.urlopen(f"{url}v1/decode", body) as lines:
            assert "".join(json.loads(line)["settled"] for line in lines) == HAUS


def today(folder, *words):
    return checked(sys.executable, "-m", "livebeam", *words, cwd=folder).stdout


def test_a_folder_that_it_exported_is_served(released):
    released.run("livebeam", "export", "google-t5/t5-small", "exported")
    assert today(released.folder, "translate", "--model=exported", "--to=de", HOUSE) == f"{HAUS}\n"


def test_a_file_that_it_half_translated_is_resumed(released, command, server_address):
    """It was stopped within its third line. Its first is marked, to show that it is kept."""
    command("translate", "--to=de", "-i", "en", "-o", "half")
    half = released.folder / "half"
    half.write_bytes(b"!" + half.read_bytes()[:-9])
    flags = "--to=de", "-i", "en", "-o", "half", "--resume", "--server", server_address
    today(released.folder, "translate", *flags)
    assert half.read_text() == f"!{HAUS}\n\n{HAUS}\n"
