"""Checks T5, FLAN-T5 and BART on news: float32 against transformers, and int8 against float32.

python -m benchmarks.models [--sentences N] [--articles N]
"""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np

import livebeam
from benchmarks.data import MODEL, PROMPT, benchmark_set, parser_for, print_table, quality_set
from livebeam.files import read_lines
from livebeam.v1.decoding_pb2 import FinishedHypothesis

ARTICLE_WORDS = range(150, 300)


def articles(data: Path) -> list[str]:
    names = read_lines(str(data / "ntrex" / "DOCUMENT_IDS.tsv"))
    grouped = groupby(zip(names, quality_set(data), strict=True), key=lambda pair: pair[0])
    texts = (" ".join(line for _, line in lines) for _, lines in grouped)
    return [text for text in texts if len(text.split()) in ARTICLE_WORDS]


def best_hypotheses(client: livebeam.Client, sources: list[str]) -> list[FinishedHypothesis]:
    translations = client.translate_many(sources, raw=True, beam_width=4)
    return [translation.results[0].hypotheses[0] for translation in translations]


def peer_texts(name: str, sources: list[str], max_tokens: int) -> list[str]:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name)
    texts = []
    for source in sources:
        inputs = tokenizer(source, return_tensors="pt")
        (tokens,) = model.generate(
            **inputs, num_beams=4, early_stopping=True, max_length=max_tokens + 1
        )
        text = tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        texts.append(text.strip())
    return texts


def compare(name: str, sources: list[str], threads: int) -> tuple[list[object], bool]:
    """A row of the table, and whether float32 gave all of transformers' texts."""
    with (
        livebeam.PrivateServer([name], precision="float32", threads=threads) as server,
        livebeam.Client(server.address) as client,
    ):
        exact = best_hypotheses(client, sources)
        max_tokens = client.describe().models[0].defaults.max_tokens
    with (
        livebeam.PrivateServer([name], precision="int8", threads=threads) as server,
        livebeam.Client(server.address) as client,
    ):
        rounded = best_hypotheses(client, sources)
        errors = []
        for source, hypothesis in zip(sources, exact, strict=True):
            scored = client.likelihood(source, [token.id for token in hypothesis.tokens], raw=True)
            pairs = zip(scored.tokens, hypothesis.tokens, strict=True)
            errors += [abs(a.log_probability - b.log_probability) for a, b in pairs]

    theirs = peer_texts(name, sources, max_tokens)
    same = sum(ours.text == text for ours, text in zip(exact, theirs, strict=True))
    kept = sum(a.text == b.text for a, b in zip(exact, rounded, strict=True))
    counts = [f"{same} of {len(sources)}", f"{kept} of {len(sources)}", len(errors)]
    return [name, *counts, f"{np.mean(errors):.3f}", f"{max(errors):.2f}"], same == len(sources)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--sentences", type=int, default=20, help="for T5 and FLAN-T5; 0 for neither"
    )
    parser.add_argument("--articles", type=int, default=3, help="for BART; 0 leaves it out")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    sentences = [PROMPT + one for one in benchmark_set(args.data)[: args.sentences]]
    inputs = {
        MODEL: sentences,
        "google/flan-t5-small": sentences,
        "facebook/bart-large-cnn": articles(args.data)[: args.articles],
    }
    results = [compare(name, sources, args.threads) for name, sources in inputs.items() if sources]
    header = ("float32 text as transformers'", "int8 text as float32's", "tokens")
    print_table(("model", *header, "mean int8 error", "largest"), [row for row, _ in results])
    return int(not all(same for _, same in results))


if __name__ == "__main__":
    sys.exit(main())
