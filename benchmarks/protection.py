"""What protecting a text costs and mends, on real sentences.

python -m benchmarks.protection [quality] [throughput] [glossary]
"""

import re
import statistics
import time
from argparse import Namespace
from collections import Counter

import livebeam
from benchmarks.data import (
    benchmark_set,
    bleu,
    parser_for,
    print_table,
    private_client,
    quality_set,
)
from livebeam.v1.decoding_pb2 import WarningKind

UNKNOWN_TOKEN = 2  # t5-small's
# Model-written: common nouns of the news, with translations that t5-small would not choose.
GLOSSARY = dict(
    pair.split(":")
    for pair in """
    government:Staatsführung police:Ordnungsbehörde president:Staatschef country:Nation
    week:Kalenderwoche year:Kalenderjahr people:Personen city:Kommune man:Herr woman:Dame
    women:Damen children:Minderjährige family:Sippe company:Betrieb party:Fraktion game:Partie
    team:Mannschaft water:Nass world:Erde school:Lehranstalt hospital:Spital earthquake:Erdstoß
    election:Urnengang money:Kapital life:Dasein court:Tribunal report:Rapport deal:Übereinkunft
    statement:Äußerung war:Feldzug season:Spielzeit players:Akteure decision:Beschluss
    campaign:Wahlkampf authorities:Ämter attack:Attacke area:Areal building:Bauwerk car:Kraftwagen
    friends:Kameraden""".split()  # noqa: SIM905
)


def quality(client: livebeam.Client, args: Namespace) -> None:
    sources = quality_set(args.data)[:: args.every]
    references = quality_set(args.data, args.to)[:: args.every]
    rows = []
    for protect in (False, True):
        results = list(client.translate_many(sources, target_language=args.to, protect=protect))
        score = bleu(client, [result.text for result in results], references)
        warned = sum(bool(result.warnings) for result in results)
        rows.append([protect, f"{score:.2f}", f"{warned} ({warned / len(results):.1%})"])
    print_table(["protect", "BLEU", "lines with a warning"], rows)
    kinds = Counter(WarningKind.Name(one.kind) for result in results for one in result.warnings)
    print_table(["warning", "times"], kinds.most_common())

    # A word counts as right if the references have it. The others are listed, to be judged by eye.
    known = {word.lower() for line in quality_set(args.data, args.to) for word in words_in(line)}
    filled = Counter(word for result in results for word in words_with_gaps(result))
    others = [word for word in filled.elements() if word.lower() not in known]
    row = [filled.total(), filled.total() - len(others), " ".join(others)]
    print_table(["gaps", "filled as a word of the references", "the others"], [row])


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def words_with_gaps(translation: livebeam.Translation) -> list[str]:
    words = []
    for result in translation.results:
        best, at = result.hypotheses[0], 0
        for token in best.tokens:
            at += len(token.text)
            if token.id == UNKNOWN_TOKEN:
                around = (one for one in re.finditer(r"\w+", best.text) if one.end() >= at)
                words.append(next((one[0] for one in around), "_"))
    return words


def throughput(client: livebeam.Client, args: Namespace) -> None:
    """The settings take turns at going first, on 100 lines at a time."""
    sources = quality_set(args.data)[:: args.every]
    list(client.translate_many(benchmark_set(args.data)[:32], target_language=args.to))
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for turn, start in enumerate(range(0, len(sources), 100)):
        for protect in (bool(turn % 2), not turn % 2):
            lines, began = sources[start : start + 100], time.perf_counter()
            list(client.translate_many(lines, target_language=args.to, protect=protect))
            seconds[protect].append(time.perf_counter() - began)
    ratios = [off / on for off, on in zip(seconds[False], seconds[True], strict=True)]
    rates = [len(sources) / sum(seconds[protect]) for protect in (False, True)]
    row = [f"{one:.3f}" for one in (*rates, rates[1] / rates[0], statistics.median(ratios))]
    print_table(["lines a second: off", "on", "ratio", "median ratio of the turns"], [row])


def glossary(client: livebeam.Client, args: Namespace) -> None:
    """The first 100 lines that hold two of the glossary's terms."""
    cases = []
    for source in quality_set(args.data):
        terms = [word for word in dict.fromkeys(words_in(source.lower())) if word in GLOSSARY]
        if len(terms) >= 2 and len(cases) < 100:
            cases.append((source, {term: GLOSSARY[term] for term in terms[:2]}))
    plain = client.translate_many([source for source, _ in cases], target_language="de")
    met = longer = shorter = 0
    for (source, own), without in zip(cases, list(plain), strict=True):
        text = client.translate(source, target_language="de", glossary=own).text
        met += sum(target in words_in(text) for target in own.values())
        longer += len(text) > 1.25 * len(without.text)
        shorter += len(text) < 0.75 * len(without.text)
    row = [len(cases), f"{met} of {2 * len(cases)}", longer, shorter]
    print_table(["lines", "terms that appear", "over a quarter longer", "or shorter"], [row])


CHECKS = {check.__name__: check for check in (quality, throughput, glossary)}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--to", default="de", choices=["de", "fr"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth line")
    arguments = parser.parse_args()
    with private_client() as own_client:
        for name in arguments.checks or CHECKS:
            CHECKS[name](own_client, arguments)
