"""CTranslate2 int8 at its best settings, in a process of its own."""

import json
import multiprocessing
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.metadata import version
from unittest.mock import patch

from benchmarks.contenders import CTranslate2, Work, seconds
from benchmarks.data import BUILD, processor
from livebeam_server.service.cores import usable_cores

# Its libraries read these once, as they load.
AVX2_ONLY = dict.fromkeys(
    ("CT2_FORCE_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA"), "AVX2"
)
_SETTINGS = BUILD / "ctranslate2-settings.json"

_peer = cache(CTranslate2)


def _rate(work: Work, workers: int, batch: int, sources: list[str]) -> float:
    return len(sources) / seconds(_peer(work, workers, batch).translate, sources)


def _alone_ms(work: Work, workers: int, sources: list[str]) -> float:
    translate = _peer(work, workers).translate
    return 1000 * statistics.median(seconds(translate, [source]) for source in sources)


class Rival:
    def __init__(self, variables: dict[str, str]) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with patch.dict(os.environ, variables):
            self._process.submit(int).result()

    def rate(self, work: Work, settings: tuple[int, int], sources: list[str]) -> float:
        return self._process.submit(_rate, work, *settings, sources).result()

    def alone_ms(self, work: Work, workers: int, sources: list[str]) -> float:
        return self._process.submit(_alone_ms, work, workers, sources).result()

    def quickest_alone(self, work: Work, sources: list[str]) -> int:
        """For one sentence at a time, a single thread often beats all the cores."""
        return min({1, usable_cores()}, key=lambda workers: self.alone_ms(work, workers, sources))

    def best_settings(self, work: Work, sources: list[str]) -> tuple[int, int]:
        """Its workers and its batch size. The search is slow, so its result is kept."""
        known = json.loads(_SETTINGS.read_text()) if _SETTINGS.exists() else {}
        machine = f"{usable_cores()} cores of {processor()}, {version('ctranslate2')}"
        key = f"{machine}, {work.name}, width {work.width}, {len(sources)} sentences"
        if key not in known:
            known[key] = self._search(work, sources)
            _SETTINGS.write_text(json.dumps(known, indent=1))
        return tuple(known[key])

    def _search(self, work: Work, sources: list[str]) -> tuple[int, int]:
        """Doubles or halves the batch while that helps. Then tries one worker on all the cores."""

        @cache
        def rate(workers: int, batch: int) -> float:
            found = self.rate(work, (workers, batch), sources)
            print(
                f"{work.name}: {workers} workers, batches of {batch}: {found:.2f}", file=sys.stderr
            )
            return found

        cores, batch = usable_cores(), 16
        while rate(cores, 2 * batch) > rate(cores, batch) and 2 * batch < len(sources):
            batch *= 2
        while batch > 1 and rate(cores, batch // 2) > rate(cores, batch):
            batch //= 2
        return max((cores, batch), (1, 2 * batch), key=lambda settings: rate(*settings))
