"""The oracle's score: what a perfect reranker would get from an n-best list."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from livebeam.commands.score.options import compare

if TYPE_CHECKING:
    from livebeam import Client
    from livebeam.sdk.scoring import Scores

_LOWER_IS_BETTER = ("ter", "wer")
_PAIRS_A_CALL = 2000


def oracle_scores(
    client: Client,
    args: argparse.Namespace,
    n_best: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    language: str,
) -> dict[str, float]:
    """By metric: the corpus's score when each line takes the candidate that scores best alone."""
    unsampled = argparse.Namespace(**vars(args) | {"confidence": False, "paired_bs": False})

    def score(texts: Sequence[str], lines: Sequence[int], *, per_segment: bool = False) -> Scores:
        own = [references[line] for line in lines]
        options = {"target_language": language, "resamples": None, "per_segment": per_segment}
        return compare(client, unsampled, [("", texts)], own, **options)[0]

    pairs = [(text, line) for line, texts in enumerate(n_best) for text in dict.fromkeys(texts)]
    best: dict[str, dict[int, tuple[float, str]]] = {}  # by metric, then by line
    for start in range(0, len(pairs), _PAIRS_A_CALL):
        texts, lines = zip(*pairs[start : start + _PAIRS_A_CALL], strict=True)
        for segment in score(texts, lines, per_segment=True).segments:
            text, line = pairs[start + segment.index]
            for metric, own in segment.items():
                merit = -own.score if metric in _LOWER_IS_BETTER else own.score
                chosen = best.setdefault(metric, {})
                if line not in chosen or merit > chosen[line][0]:
                    chosen[line] = merit, text
    return {
        metric: score([text for _, text in chosen.values()], list(chosen))[metric].score
        for metric, chosen in best.items()
    }
