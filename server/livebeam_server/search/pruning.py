"""max_lag, margin and margin_taper: the rules that make a beam steady to watch."""

import numpy as np

from livebeam_server.common.model import Bools
from livebeam_server.search.state import Beams, Hypotheses
from livebeam_server.search.task import Task


def prune(tasks: list[Task], beams: Beams, grown: Hypotheses, prunable: Bools) -> Bools:
    """Which of a step's hypotheses survive. A prunable beam's come best first.

    Finished hypotheses are dropped here too, when the best of them has fallen too far behind.
    """
    beam = grown.beam
    best = beam.searchsorted(beam)  # of each hypothesis's beam
    steps = beams.steps[beam]
    differs = grown.tokens != grown.tokens[best]  # [rows, positions]
    # The tokens since each parted from the best one, which is 1 for its siblings.
    apart = np.where(differs.any(axis=1), steps + 1 - differs.argmax(axis=1), 0)
    margins = np.maximum(beams.margin[beam] - beams.margin_taper[beam] * (apart - 1), 0)
    close = grown.sum[best] - grown.sum <= margins
    recent = apart <= beams.max_lag[beam]

    for index in np.flatnonzero((beams.finished > 0) & (beams.max_lag < np.inf) & prunable):
        own = slice(*beam.searchsorted([index, index + 1]))
        fixed = int(beams.steps[index] - beams.max_lag[index])  # tokens that all must share
        if fixed <= 0 or own.start == own.stop:
            continue
        finished = tasks[index].finished
        past = finished[0].tokens[:fixed]
        agree = np.zeros(own.stop - own.start, bool)
        if len(past) == fixed:
            agree = (grown.tokens[own, 1 : fixed + 1] == past).all(axis=1)
        if finished[0].score >= grown.sum[own.start] / beams.divisors()[index]:
            recent[own] = agree
        elif not agree[0]:
            # The runners-up go with it: they were not on show, so text may have settled past them.
            finished.clear()
            beams.finished[index], beams.score_to_beat[index] = 0, -np.inf
    survives: Bools = (close & recent) | ~prunable[beam]
    return survives
