"""The test sets, and what the benchmarks share."""

import argparse
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import livebeam
from livebeam.files import read_lines

BUILD = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
MODEL = "google-t5/t5-small"
PROMPT = "translate English to German: "
_FILES = {"en": "src.eng.txt", "de": "ref.deu.txt", "fr": "ref.fra.txt"}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "data",
        help="the folder that holds ntrex/ and wmt22/ (default: ../shared/data)",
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
