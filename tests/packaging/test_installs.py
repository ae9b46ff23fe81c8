"""The full package in new environments, with only the base dependencies."""

import subprocess
import sys
import urllib.request

import pytest

from tests.packaging.environments import (
    AT_THE_FLOORS,
    HAUS,
    HOUSE,
    ROOT,
    UV,
    checked,
    requirements,
)


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """It is built from the sdist, which therefore has all that is needed."""
    folder = tmp_path_factory.mktemp("dist")
    checked(*UV, "build", "--python", sys.executable, "-o", folder, clone)
    return next(folder.glob("*.whl"))


def translate(environment, *flags):
    done = environment.run("livebeam", "translate", "--to", "de", "--threads=1", *flags, HOUSE)
    assert done.stdout == f"{HAUS}\n"
    return done.stderr


def check_the_commands(environment):
    """Returns what `translate` says on standard error."""
    messages = translate(environment)
    (environment.folder / "de.txt").write_text(HAUS)
    assert environment.run("livebeam", "score", "de.txt", "-i", "de.txt", "-b").stdout == "100.0\n"
    speech = environment.folder / "speech.wav"
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "-w", speech, "Good morning."], check=True
    )
    heard = environment.run(
        "livebeam", "caption", "--model=openai/whisper-tiny", "--from=en", speech
    )
    assert "morning" in heard.stdout.lower()
    prompt = "--model=openai-community/gpt2", "--max-tokens=2", "One, two, three,"
    assert "four" in environment.run("livebeam", "generate", *prompt).stdout
    with environment.web("--threads=1") as url:
        paths = {
            "": b"<title>livebeam",
            "page/captions/view.js": b"enter",
            "openapi.json": b"/v1/score",
        }
        for path, words in paths.items():
            with urllib.request.urlopen(url + path) as answer:
                assert words in answer.read()
    return messages


def test_the_base_install_runs_every_kind_of_command(environment, wheel):
    environment.install(wheel)
    assert environment.versions().keys().isdisjoint({"torch", "transformers", "livebeam-client"})
    assert "slow path" not in check_the_commands(environment)


def test_at_its_floors_and_beside_transformers_4(environment, wheel, clone):
    environment.install(*AT_THE_FLOORS, wheel, *requirements(clone), "transformers>=4.45,<5")
    versions = environment.versions()
    assert versions["protobuf"].startswith("4.") and versions["huggingface-hub"].startswith("0.")
    assert translate(environment, "--glossary", write_glossary(environment)) == ""
    translate(environment, "--precision=float32")
    check_the_commands(environment)
    scored = environment.run("livebeam", "score", "de.txt", "-i", "de.txt", "-b", "-m", "chrf")
    assert scored.stdout == "100.0\n"
    # What loads only when it is needed must load too.
    environment.run("python", "-c", IMPORT_THE_SERVER)

    environment.install("transformers>=4.57,<5")
    translate(environment)


def write_glossary(environment):
    (path := environment.folder / "terms.tsv").write_text("house\tHaus\n")
    return path


IMPORT_THE_SERVER = """
import importlib, pkgutil, livebeam_server
for module in pkgutil.walk_packages(livebeam_server.__path__, "livebeam_server."):
    if ".pytorch." not in module.name:
        importlib.import_module(module.name)
"""


def test_pip_installs_it_from_git_without_a_compiler_and_it_says_that_it_is_slow(
    environment, clone
):
    environment.install(*requirements(clone))
    pip = [sys.executable, "-m", "pip", "--python", environment.python]
    checked(*pip, "install", f"git+file://{ROOT}", CC="false")
    assert "slow path" in check_the_commands(environment)
