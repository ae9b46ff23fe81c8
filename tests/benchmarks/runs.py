"""Every benchmark runs on a tiny input, so that none rots. No figure is judged.

`make test-benchmarks` names this file, since it needs the peers and HAProxy, and takes minutes.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.models.tiny_parakeet import save_parakeet

ROOT = Path(__file__).resolve().parents[2]
RUNS = [
    "accuracy transformers batch",
    "adapters --lines 2 --rounds 1 --seconds 0.2",
    "audience --viewers 10 --seconds 1",
    "ceiling --sentences 2 --rounds 1",
    "choices retrieval --every 12 --widths 2",
    "choices speed --rounds 1 --sizes 30 40 50 --widths 20",
    "conversations --model openai/whisper-tiny --turns 2",
    "endurance --scale 0.001",
    "fairness --count 1 --seconds 0.2 --only glossary",
    "firefox --rounds 1 --sentences 2",
    "generation --rounds 1 --requests 1 --batches 1",
    "gpu --device cpu --precision float32 --layers 1 --requests 2 --rounds 1",
    "grammars --every 50 --widths 1",
    "live_text punctuated --languages de --articles 1",
    "many_models --sentences 2 --rounds 1 --loads 10",
    "markup --every 4",
    "models --sentences 1 --articles 0",
    "parakeet tokens files likely --model ./parakeet --clips 1 --rounds 1",
    "protection --every 12",
    "scenarios",
    "scoring --segments 20 --repeats 1",
    "speech errors files silence --model openai/whisper-tiny --rounds 1",
    "speech live --model openai/whisper-tiny",
    "speech_tokens --model openai/whisper-tiny",
    "speed streams live alone --rounds 1 --plot speed.png",
    "steadiness --languages de --searches greedy",
    "steering",
    "step --sentences 2",
    "streaming --sentences 16 --rounds 1",
]
_LINES, _CLIPS = 40, ("1688-142285-0002", "367-130732-0000", "533-1066-0000")


@pytest.fixture(scope="module")
def checkout(shared_data, tmp_path_factory):
    """The benchmarks, with little data and with none of what earlier runs have kept."""
    folder = tmp_path_factory.mktemp("benchmarks") / "checkout"
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks")
    data = shutil.copytree(shared_data, folder / "build" / "data", copy_function=shutil.copyfile)
    for path in (*data.glob("ntrex/*.t*"), *data.glob("markup/dev-*")):
        path.write_bytes(b"".join(path.read_bytes().splitlines(True)[:_LINES]))
    speech = data / "speech" / "librispeech"
    rows = (speech / "transcripts.tsv").read_text().splitlines(True)
    (speech / "transcripts.tsv").write_text("".join(row for row in rows if row.startswith(_CLIPS)))
    for path in data.glob("speech/fleurs/*.ogg"):
        shutil.copyfile(speech / f"{_CLIPS[0]}.flac", path)
    for name in ("tests", "examples", "deploy", "README.md"):
        (folder / name).symlink_to(ROOT / name)
    save_parakeet(folder / "parakeet")
    return folder


def test_every_benchmark_is_run():
    scripts = {path.stem for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text()}
    assert scripts - {"fetch"} == {run.split()[0] for run in RUNS}


@pytest.mark.parametrize("run", RUNS)
def test_it_gives_figures(run, checkout):
    command = [sys.executable, "-m", *f"benchmarks.{run}".split()]
    done = subprocess.run(
        command,
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    # One that misses its own target exits with 1, which a tiny input may well do.
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr[-3000:]
    assert re.search(r"\| .*\d.* \||\d+ of \d+", done.stdout), done.stdout
