"""Searches of one task each, which may fall out of step with the others so as not to stall them."""

import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field

from livebeam_server.engine.cache import CacheManager
from livebeam_server.search.constraint import OutOfTimeError
from livebeam_server.search.options import WIDEST_PLAIN_BEAM
from livebeam_server.search.protocol import CHAINED, Expansion, Rows, Search
from livebeam_server.search.task import Task

_GRAMMAR_SECONDS = 0.03  # that all grammars together may take before a step
_CHOOSING_SECONDS = 0.03  # that a step waits for wide searches
_ROWS_A_STEP = 256  # of one search


def goes_solo(task: Task) -> bool:
    return task.has_grammar or _is_wide(task)


def _is_wide(task: Task) -> bool:
    return task.options.beam_width > WIDEST_PLAIN_BEAM


@dataclass(slots=True)
class _Solo:
    search: Search
    recent_seconds: float = 0.0  # that its grammar took
    rows: Rows | None = None  # while they go through the model, a slice in each step
    slices: list[Expansion] = field(default_factory=list)
    choosing: Future[list[Task]] | None = None  # it sits out the steps until this is done

    def next_slice(self) -> Rows:
        assert self.rows
        start = _ROWS_A_STEP * len(self.slices)
        part = self.rows.between(start, start + _ROWS_A_STEP)
        if part.states[0] == CHAINED:
            part.states[0] = self.slices[-1].states[-1]
        return part

    def choose(self) -> list[Task]:
        expansion, self.rows, self.slices = Expansion.joined(self.slices), None, []
        return self.search.advance(expansion)


class Solos:
    """A grammar can take long to say which tokens it allows. A wide search can take a second in the
    model, so it goes through in slices, and another to choose, which it does in a thread."""

    def __init__(self, cache: CacheManager) -> None:
        self._cache = cache
        self._solos: dict[Task, _Solo] = {}
        self._thread = ThreadPoolExecutor(1)

    def __bool__(self) -> bool:
        return bool(self._solos)

    def join(self, task: Task, search: Search) -> None:
        search.join([task])
        self._solos[task] = _Solo(search)

    def leave(self, task: Task) -> bool:
        """Returns whether it was here."""
        return bool(self._solos.pop(task, None))

    def between_tokens(self) -> Iterator[Search]:
        return (one.search for one in self._solos.values() if not (one.rows or one.choosing))

    def rows(self, *, sweeps: bool) -> dict[Search, Rows]:
        """The cheapest grammars go first. Those that find the time spent sit this step out."""
        asked, left = {}, _GRAMMAR_SECONDS
        for task, solo in sorted(self._solos.items(), key=lambda item: item[1].recent_seconds):
            if not (solo.rows or solo.choosing):
                task.clock.seconds_left = left
                with suppress(OutOfTimeError):
                    solo.rows = solo.search.rows()
                    if (sweeps or _is_wide(task)) and not solo.search.backtracks:
                        self._cache.free_dead_branches(solo.rows.states)
                solo.recent_seconds = 0.9 * solo.recent_seconds + left - task.clock.seconds_left
                left = task.clock.seconds_left
            if not solo.choosing and solo.rows:
                asked[solo.search] = solo.next_slice()
        return asked

    def advance(self, expansions: dict[Search, Expansion]) -> list[Task]:
        """Takes its own expansions out. Returns the tasks that its searches are done with."""
        done, is_worth_waiting = [], not expansions
        for task, solo in self._solos.items():
            if not ((own := expansions.pop(solo.search, None)) and solo.rows):
                continue
            solo.slices.append(own)
            if _ROWS_A_STEP * len(solo.slices) < len(solo.rows.states):
                continue
            if _is_wide(task):
                sys.setswitchinterval(0.0005)  # so that a step hardly waits for that thread
                solo.choosing, is_worth_waiting = self._thread.submit(solo.choose), True
            else:
                done += solo.choose()
        if choosing := {one.choosing: one for one in self._solos.values() if one.choosing}:
            for future in wait(choosing, _CHOOSING_SECONDS * is_worth_waiting).done:
                choosing[future].choosing = None
                done += future.result()
        return done
