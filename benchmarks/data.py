"""The test sets, and what the benchmarks share."""

import argparse
import platform
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import livebeam
from benchmarks.public_sets import FOLDER, has_set
from livebeam.files import read_lines

BUILD = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
MODEL = "google-t5/t5-small"
PROMPT = "translate English to German: "
_FILES = {"en": "src.eng.txt", "de": "ref.deu.txt", "fr": "ref.fra.txt"}


def parser_for(description: str | None, needs: str = "ntrex") -> argparse.ArgumentParser:
    """`needs` names the public set that the benchmark reads."""

    def folder_with_the_set(given: str) -> Path:
        if has_set(Path(given), needs):
            return Path(given)
        place = [] if Path(given) == FOLDER else ["--data", given]
        command = shlex.join(["python", "-m", "benchmarks.fetch", needs, *place])
        raise argparse.ArgumentTypeError(f"{given} lacks the {needs} set; get it with: {command}")

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=folder_with_the_set,
        default=str(FOLDER),  # argparse checks a default only if it is a string
        help=f"the folder that holds {needs}/ (default: %(default)s)",
    )
    return parser


def quality_set(data: Path, language: str = "en") -> list[str]:
    """All 1,997 lines of NTREX-128."""
    return read_lines(str(data / "ntrex" / _FILES[language]))


def benchmark_set(data: Path, language: str = "en") -> list[str]:
    return quality_set(data, language)[::10]


@contextmanager
def private_client(model: str = MODEL, precision: str = "int8") -> Iterator[livebeam.Client]:
    with (
        livebeam.PrivateServer([model], precision=precision) as server,
        livebeam.Client(server.address) as client,
    ):
        yield client


def bleu(client: livebeam.Client, candidates: Sequence[str], references: Sequence[str]) -> float:
    return client.score(list(candidates), [[reference] for reference in references]).bleu.score


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else platform.machine()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
