"""Checks t5-small's results: against transformers, int8 against float32, and alone against batched.

python -m benchmarks.accuracy [transformers] [int8] [batch]
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.data import (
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


def int8_keeps_quality(data: Path) -> bool:
    sources, scores = quality_set(data), {}
    for precision in ("int8", "float32"):
        with private_client(precision=precision) as client:
            texts = [translation.text for translation in client.translate_many(sources, **OPTIONS)]
            scores[precision] = bleu(client, texts, quality_set(data, "de"))
        print(f"{precision}: BLEU {scores[precision]:.2f} on {len(sources)} sentences", flush=True)
    return abs(scores["int8"] - scores["float32"]) <= 0.3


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
    "batch": independent_of_batch,
}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    args = parser.parse_args()
    passed = [CHECKS[name](args.data) for name in args.checks or CHECKS]
    sys.exit(not all(passed))
