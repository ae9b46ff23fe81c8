"""Searches for the highest load that passes, in few trials: double it, then halve the gap."""

import math
from collections.abc import Collection

MAX_SIZE = 100_000
# Runs differ by about this much anyway.
_CLOSE_ENOUGH = 1.1
# A rate can be halved for ever, and a server that fails this often is not short of capacity.
_MAX_FAILURES_AT_FIRST = 6


def next_size(passed: Collection[float], failed: Collection[float], *, whole: bool) -> float | None:
    """The size of load to try after these, of which there is at least one, or None at the end.

    `whole` sizes count streams or sessions, and the others are rates.
    """
    if not failed:
        return min(2 * max(passed), MAX_SIZE) if max(passed) < MAX_SIZE else None
    too_much = min(failed)
    if not passed:
        if whole:
            return too_much // 2 or None
        return too_much / 2 if len(failed) < _MAX_FAILURES_AT_FIRST else None
    best = max(passed)
    if too_much <= best * _CLOSE_ENOUGH or (whole and too_much - best <= 1):
        return None
    middle = math.sqrt(best * too_much)
    return round(middle) if whole else float(f"{middle:.3g}")
