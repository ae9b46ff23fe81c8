"""Draws one token. As in transformers, the temperature applies first, then top-k, then top-p."""

import numpy as np

from livebeam_server.search.constraint import Doubles, Indices
from livebeam_server.search.options import SearchOptions


def draw(log_weights: Doubles, options: SearchOptions, uniform: float) -> int:
    """An index into log_weights [candidates], of which one must be finite. uniform: in [0, 1)."""
    with np.errstate(over="ignore"):  # at a tiny temperature, all but the best become -inf
        weights = np.exp((log_weights - log_weights.max()) / options.temperature)
    if not options.top_k and options.top_p == 1:
        return _index_at(weights, uniform)
    kept = _likeliest(weights, options.top_k or len(weights), options.top_p)
    return int(kept[_index_at(weights[kept], uniform)])


def _likeliest(weights: Doubles, top_k: int, top_p: float) -> Indices:
    """Best first. Of equals, the earlier one stays."""
    if top_k < len(weights):
        best = _sorted_from(weights, np.partition(weights, -top_k)[-top_k])[:top_k]
        total = weights[best].sum()
    else:
        total = weights.sum()
        # Those below this hold less than 1 - top_p together, so they need no sorting.
        best = _sorted_from(weights, min((1 - top_p) * total / len(weights), 1))
    return best[: weights[best].cumsum().searchsorted(top_p * total) + 1]


def _sorted_from(weights: Doubles, floor: float) -> Indices:
    above = np.flatnonzero(weights >= floor)
    return above[np.argsort(-weights[above], kind="stable")]


def _index_at(weights: Doubles, share: float) -> int:
    totals = weights.cumsum()
    return int(totals.searchsorted(share * totals[-1], side="right"))
