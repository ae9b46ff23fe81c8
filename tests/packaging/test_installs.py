"""Installs into a new environment, away from the checkout, with only the base dependencies."""

import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("install")
    subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
    # From a clone, so that a file which was never committed is missed.
    subprocess.run(["git", "clone", "--quiet", ROOT, place / "clone"], check=True)
    # This builds the sdist, and then the wheel from the sdist.
    subprocess.run([sys.executable, "-m", "build", "-o", place, place / "clone"], check=True)
    return place


def run(place, program, *arguments, **settings):
    command = [place / "venv/bin" / program, *arguments]
    done = subprocess.run(command, cwd=place, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done


def install(place, source, **settings):
    run(place, "pip", "uninstall", "--yes", "livebeam")
    run(place, "pip", "install", source, **settings)


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_it_translates_scores_and_serves_its_page(place, source):
    install(place, f"git+file://{ROOT}" if source == "git" else next(place.glob(source)))
    translated = run(place, "livebeam", "translate", "--to", "de", "The house is small.")
    assert translated.stdout == "Das Haus ist klein.\n"
    assert "slow path" not in translated.stderr
    (place / "de.txt").write_text(translated.stdout)
    assert run(place, "livebeam", "score", "de.txt", "-i", "de.txt", "-b").stdout == "100.0\n"

    command = [place / "venv/bin/livebeam", "web", "--listen", "127.0.0.1:0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=place, **pipes) as web:
        try:
            url = next(found[0] for line in web.stdout if (found := re.search(r"http://\S+", line)))
            with urllib.request.urlopen(url) as page:
                assert b"<title>livebeam" in page.read()
        finally:
            web.terminate()


def test_without_a_compiler_it_installs_and_says_that_it_is_slow(place):
    install(place, place / "clone", env=os.environ | {"CC": "false"})
    translated = run(place, "livebeam", "translate", "--to", "de", "The house is small.")
    assert translated.stdout == "Das Haus ist klein.\n"
    assert "slow path" in translated.stderr
    assert not re.search(r"^(torch|transformers)\b", run(place, "pip", "list").stdout, re.MULTILINE)
