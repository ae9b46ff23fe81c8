"""Constraints, and a growing source, on real sentences.

python -m benchmarks.steering [phrases] [growing]
"""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from typing import Any

import livebeam
from benchmarks.data import MODEL, benchmark_set, bleu, parser_for, print_table, private_client
from livebeam_server.engine.loading import load
from livebeam_server.service.settings import parse_settings

OPTIONS = {"target_language": "de", "beam_width": 4, "split": False, "protect": False}


def translate(client: livebeam.Client, source: str, **options: Any) -> str:
    return client.translate(source, **OPTIONS, **options).text


def holds(text: str, word: str, flags: int = 0) -> bool:
    return bool(re.search(rf"\b{word}\b", text, flags))


def phrases(client: livebeam.Client, data: Path) -> None:
    sources, references, chooser = benchmark_set(data), benchmark_set(data, "de"), random.Random(0)

    def pick(text: str) -> list[str]:
        words = re.findall(r"\b[A-Za-zÄÖÜäöüß]{3,}\b", text)  # what t5-small can spell
        return chooser.sample(words, min(chooser.choice([1, 2]), len(words)))

    def translate_all(field: str, lists: list[list[str]], **options: Any) -> list[str]:
        with ThreadPoolExecutor(32) as calls:
            return list(
                calls.map(
                    lambda s, w: translate(client, s, **{field: w}, **options), sources, lists
                )
            )

    plain = translate_all("banned_phrases", [[] for _ in sources])
    rows: list[list[object]] = [["nothing", "", f"{bleu(client, plain, references):.1f}"]]
    for name, field, lists, options in (
        ("required", "required_phrases", list(map(pick, references)), {}),
        ("required, live", "required_phrases", list(map(pick, references)), {"preset": "live"}),
        ("banned", "banned_phrases", list(map(pick, plain)), {}),
    ):
        texts, banning = translate_all(field, lists, **options), name == "banned"
        met = [
            holds(text, word, re.IGNORECASE if banning else 0) != banning
            for text, words in zip(texts, lists, strict=True)
            for word in words
        ]
        rows.append([name, f"{sum(met)} of {len(met)}", f"{bleu(client, texts, references):.1f}"])
    print_table(["words", "met", "BLEU"], rows)


def growing(client: livebeam.Client, data: Path) -> None:
    sources, references = benchmark_set(data)[::2], benchmark_set(data, "de")[::2]
    tokenizer = load(parse_settings([]).models[MODEL]).tokenizer

    def feed(source: str, steady: bool) -> list[str]:
        words, shown = source.split(), [""]
        for count in range(1, len(words) + 1):
            hints = {"previous": shown[-1], "source_incomplete": count < len(words)}
            shown.append(translate(client, " ".join(words[:count]), **hints if steady else {}))
        return shown

    rows = []
    for name, steady in (("neither", False), ("previous and source_incomplete", True)):
        with ThreadPoolExecutor(32) as speakers:
            displays = list(speakers.map(feed, sources, [steady] * len(sources)))
        erased = final = share = 0
        for shown in displays:
            tokens = [tokenizer.encode_target(text) for text in shown]
            erased += sum(len(a) - len(commonprefix([a, b])) for a, b in pairwise(tokens))  # noqa: RUF071
            final += len(tokens[-1])
            share += sum(map(len, tokens[1:])) / (len(tokens) - 1)
        score = bleu(client, [shown[-1] for shown in displays], references)
        rows.append([name, f"{erased / final:.2f}", f"{score:.1f}", f"{share / final:.0%}"])
    print_table(["options", "erasure", "final BLEU", "mean length on show"], rows)


CHECKS = {check.__name__: check for check in (phrases, growing)}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    args = parser.parse_args()
    with private_client() as client:
        for name in args.checks or CHECKS:
            CHECKS[name](client, args.data)
