"""Live text sessions: how steady, how late and how good, and what an hour's talk costs.

python -m benchmarks.live_text [punctuated] [bare] [hour] [--caution X] [--keep FOLDER]

Each word is sent once every track has covered the last, so a machine's speed changes no figure.
The sessions' rules were tuned on NTREX's odd articles, and these are even ones.
"""

import argparse
import json
import random
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby, pairwise
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

import sacrebleu

import livebeam
from benchmarks.data import parser_for, print_table, quality_set
from livebeam.files import read_lines
from livebeam_server.service.cores import usable_cores
from tests.live.toy import WORDS
from tests.production.operating import operated

_SENTENCES_AN_ARTICLE = 5
_HOUR_WORDS, _HOUR_PARTS = 9000, 6


class Seen(NamedTuple):
    """One update, and how many of the source's words had been sent."""

    sent: int
    settled: str
    tail: str
    end: float
    sentence_ended: bool


def articles(data: Path, count: int) -> list[list[int]]:
    """The lines that each starts with."""
    names = read_lines(str(data / "ntrex" / "DOCUMENT_IDS.tsv"))
    lines = [list(group) for _, group in groupby(range(len(names)), names.__getitem__)]
    return [own[:_SENTENCES_AN_ARTICLE] for own in lines[::4]][:count]


def bare(text: str) -> str:
    """As a recogniser with no punctuation or capitals would write it."""
    return " ".join(re.sub(r"(?<!\w)[^\w\s]+|[^\w\s]+(?!\w)", " ", text).lower().split())


def words_of(lines: Sequence[str], *, punctuated: bool) -> list[str]:
    """Only a line with no stop, such as a headline, is marked by a line break."""
    if not punctuated:
        return re.findall(r"\s*\S+", bare(" ".join(lines)))
    marked = (line + "\n" * (not re.search(r"[.!?]\W*$", line)) for line in lines)
    return re.findall(r" *\S+\n?", " ".join(marked))


def talk(session: livebeam.Session, words: Sequence[str]) -> Iterator[Seen]:
    """For a session with one track."""

    def seen(update: livebeam.LiveUpdate) -> Seen:
        return Seen(sent, update.settled, update.tail, update.end, update.sentence_ended)

    sent = length = 0
    for word in words:
        session.write(word)
        sent, length = sent + 1, length + len(word)
        for update in session:
            # One that only shows more came of a lull, which a busy machine can cause.
            if update.covered == length or update.settled or update.sentence_ended:
                yield seen(update)
            if update.covered == length:
                break
    session.finish()
    yield from (seen(update) for update in session if update.settled or update.sentence_ended)


def erased_words(updates: Sequence[Seen]) -> int:
    texts = accumulate(update.settled for update in updates)
    shown = [(text + update.tail).split() for text, update in zip(texts, updates, strict=True)]
    return sum(len(old) - len(commonprefix([old, new])) for old, new in pairwise(shown))  # noqa: RUF071


def lags(updates: Sequence[Seen], words: Sequence[str]) -> Iterator[tuple[float, float]]:
    """For each final word: the source words from its own until it showed, and until it settled.

    Its own source word is the one that lies as far through the sentence.
    """
    texts = list(accumulate(update.settled for update in updates))
    settled = [len(text.split()) for text in texts]
    lengths = (len((text + one.tail).split()) for text, one in zip(texts, updates, strict=True))
    shown, ends = list(accumulate(lengths, max)), list(accumulate(map(len, words)))
    edges = [(0, 0)] + [
        (bisect_left(ends, update.end) + 1, count)
        for update, count in zip(updates, settled, strict=True)
        if update.sentence_ended
    ]
    for (source, first), (source_end, last) in pairwise(edges):
        for count in range(first + 1, last + 1):
            own = source + (source_end - source) * (count - first) / (last - first)
            showing, settling = (updates[bisect_left(each, count)] for each in (shown, settled))
            yield showing.sent - own, settling.sent - own


def measure(
    client: livebeam.Client, args: argparse.Namespace, language: str, *, punctuated: bool
) -> list[str]:
    english, references = quality_set(args.data), quality_set(args.data, language)
    as_written = str if punctuated else bare

    def run(lines: list[int]) -> tuple[list[str], list[Seen], str]:
        sentences = [as_written(english[line]) for line in lines]
        words = words_of(sentences, punctuated=punctuated)
        kept = args.keep and args.keep / f"{language} {punctuated} {args.caution} {lines[0]}.json"
        if kept and kept.exists():
            updates, whole = json.loads(kept.read_text())
            return words, [Seen(*update) for update in updates], whole
        with client.live(target_languages=[language], caution=args.caution) as session:
            updates = list(talk(session, words))
        whole = client.translate("\n".join(sentences), target_language=language).text
        if kept:
            kept.write_text(json.dumps([updates, whole]))
        return words, updates, whole

    chosen = articles(args.data, args.articles)
    with ThreadPoolExecutor(len(chosen)) as speakers:
        runs = list(speakers.map(run, chosen))
    finals = ["".join(update.settled for update in updates) for _, updates, _ in runs]
    wanted = [as_written(" ".join(references[line] for line in lines)) for lines in chosen]
    scores = [
        sacrebleu.corpus_bleu(
            [as_written(" ".join(text.split())) for text in texts], [wanted]
        ).score
        for texts in (finals, [whole for *_, whole in runs])
    ]
    every_lag = [pair for words, updates, _ in runs for pair in lags(updates, words)]
    erasure = sum(erased_words(updates) for _, updates, _ in runs) / len(every_lag)
    means = [sum(column) / len(column) for column in zip(*every_lag, strict=True)]
    return [f"{erasure:.2f}", *(f"{figure:.1f}" for figure in (*means, *scores))]


def hour() -> None:
    """With a word-for-word model, so that only the session's own work is counted."""
    chooser, rows = random.Random(0), []
    sentences = (chooser.choices(WORDS[:5], k=chooser.randint(4, 30)) for _ in range(_HOUR_WORDS))
    text = "".join(f" {' '.join(sentence).capitalize()}." for sentence in sentences)
    words, size = re.findall(r" \S+", text)[:_HOUR_WORDS], _HOUR_WORDS // _HOUR_PARTS
    with (
        operated("--model=tests.live.toy:Italian", "--default=beam_width=1") as server,
        livebeam.Client(server.address) as client,
        client.live(target_languages=["it"]) as session,
    ):
        counted = 0.0
        for update in talk(session, words):
            if update.sent == size * (len(rows) + 1):
                total = server.metric("step_rows_sum")
                rows.append(
                    [update.sent, f"{(total - counted) / size:.1f}", f"{server.megabytes():.1f}"]
                )
                counted = total
    print_table(["words", "rows a word", "server's MB"], rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="punctuated, bare, hour")
    parser.add_argument("--languages", nargs="+", choices=["de", "fr"], default=["de", "fr"])
    parser.add_argument("--caution", type=float, default=0.5)
    parser.add_argument("--articles", type=int, default=30)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--keep", type=Path, help="a folder for the updates, so a run can resume")
    args = parser.parse_args()
    checks = args.checks or ["punctuated", "bare", "hour"]
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    if kinds := [check for check in checks if check != "hour"]:
        with (
            livebeam.PrivateServer(threads=args.threads) as server,
            livebeam.Client(server.address) as client,
        ):
            print_table(
                ["source", "language", "erasure", "shown lag", "settled lag", "BLEU", "BLEU whole"],
                (
                    [kind, language, *measure(client, args, language, punctuated=kind != "bare")]
                    for kind in kinds
                    for language in args.languages
                ),
            )
    if "hour" in checks:
        hour()


if __name__ == "__main__":
    main()
