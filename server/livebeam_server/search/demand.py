"""The most that a search can need. The front asks too, so this imports no NumPy."""

from typing import NamedTuple

from livebeam_server.search.options import SearchOptions

EXHAUSTIVE_ROWS = 16  # hypotheses that exhaustive search extends in one step


class Demand(NamedTuple):
    rows: int  # in one step
    total_rows: int  # in all its steps
    set_by: str  # the option that can lower the total, besides beam_width


def demand_of(options: SearchOptions) -> Demand:
    width, total = options.beam_width, options.beam_width * options.max_tokens
    if options.exhaustive:
        rows = max(width, EXHAUSTIVE_ROWS)
        return Demand(rows, total + options.exhaustive_budget, "exhaustive_budget")
    return Demand(width, total, "max_tokens")
