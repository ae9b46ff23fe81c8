"""Checks t5-small's results: against transformers, int8 against float32, and alone against batched.

python -m benchmarks.accuracy [transformers] [int8] [int8-base] [batch]
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.data import (
    MODEL,
    benchmark_set,
    bleu,
    parser_for,
    private_client,
    quality_set,
)

OPTIONS = {"target_language": "de", "beam_width": 4, "split": False, "protect": False}


def same_as_transformers(data: Path) -> bool:
    from benchmarks.contenders import Transformers, Work

    sources = benchmark_set(data)
    with private_client(precision="float32") as client:
        ours = [t.results[0].hypotheses[0] for t in client.translate_many(sources, **OPTIONS)]
        same = 0
        for source, one, tokens in zip(
            sources, ours, Transformers(Work()).tokens(sources), strict=True
        ):
            if tokens == [token.id for token in one.tokens]:
                same += 1
            else:
                other = client.likelihood(source, tokens, target_language="de")
                print(f"{source}\n  ours scores {one.score}, and theirs {other.score}")
    print(f"float32 gives transformers' tokens on {same} of {len(sources)} sentences")
    return same >= len(sources) - 2


def bleu_lost(data: Path, model: str, language: str, tenths: int) -> float:
    """By int8, on so many tenths of the quality set, the benchmark set first."""
    sources, references = (
        [line for at, line in enumerate(quality_set(data, side)) if at % 10 < tenths]
        for side in ("en", language)
    )
    scores = []
    for precision in ("float32", "int8"):
        with private_client(model, precision) as client:
            translations = client.translate_many(sources, **OPTIONS | {"target_language": language})
            scores.append(bleu(client, [one.text for one in translations], references))
        print(f"{model}, {language}, {precision}: BLEU {scores[-1]:.2f}", flush=True)
    return scores[0] - scores[1]


def int8_keeps_quality(data: Path) -> bool:
    return max(abs(bleu_lost(data, MODEL, language, 10)) for language in ("de", "fr")) <= 0.2


def int8_keeps_t5_bases_quality(data: Path) -> bool:
    return abs(bleu_lost(data, "google-t5/t5-base", "de", 5)) <= 0.3


def independent_of_batch(data: Path) -> bool:
    sources, choose = benchmark_set(data), random.Random(0).choice
    with private_client() as client:

        def hypotheses(source: str, width: int = 4) -> list[object]:
            with client.stream(
                source, **OPTIONS | {"beam_width": width, "n_best": width}
            ) as stream:
                return list(list(stream)[-1].result.hypotheses)

        alone = [hypotheses(source) for source in sources]
        with ThreadPoolExecutor(32) as streams:
            crowded = []
            for source in sources:
                crowded.append(streams.submit(hypotheses, source))
                streams.submit(hypotheses, choose(sources), choose([1, 2, 5, 10]))
    same = sum(one == other.result() for one, other in zip(alone, crowded, strict=True))
    print(f"{same} of {len(sources)} results are identical alone and among 32 streams")
    return same == len(sources)


CHECKS = {
    "transformers": same_as_transformers,
    "int8": int8_keeps_quality,
    "int8-base": int8_keeps_t5_bases_quality,
    "batch": independent_of_batch,
}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    args = parser.parse_args()
    passed = [CHECKS[name](args.data) for name in args.checks or CHECKS]
    sys.exit(not all(passed))
