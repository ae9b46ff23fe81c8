"""Turns lists of choices and grammars into what a search needs, in threads beside the steps."""

import logging
import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import ChoiceFile, Segment
from livebeam_server.engine.tasks import specification
from livebeam_server.search.choices.tree import ChoiceTree
from livebeam_server.search.options import Restriction, SearchOptions, Steering
from livebeam_server.search.specification import Specification

log = logging.getLogger(__name__)

_SHORT_LIST_BYTES = 1 << 16


class _Workshop:
    """Threads for one kind of work, which so waits for no other, and their recent results."""

    def __init__(self, threads: int, kept: int) -> None:
        self._threads, self._kept = ThreadPoolExecutor(threads), kept
        self._futures: OrderedDict[Hashable, Future[Any]] = OrderedDict()

    def start(self, key: Hashable, work: Callable[[], Any]) -> Future[Any]:
        known = self._futures.pop(key, None)
        self._futures[key] = (
            known if known and not known.cancelled() else self._threads.submit(work)
        )
        if len(self._futures) > self._kept:
            self._futures.popitem(last=False)
        return self._futures[key]


class Compiler:
    def __init__(self, loaded: LoadedModel, files: Iterable[ChoiceFile]) -> None:
        """Returns once the operator's lists are ready."""
        self._loaded, self._files = loaded, {file.name: file for file in files}
        self._short_lists, self._long_lists = _Workshop(1, kept=64), _Workshop(1, kept=4)
        # A language model may need each with and without a space before it.
        self._named_lists = _Workshop(1, kept=2 * len(self._files))
        self._grammars = _Workshop(4, kept=64)
        for name in self._files:
            steering = Steering(
                restriction=Restriction("choice_list", name.encode()), verbatim=True
            )
            segment = Segment(NO_SOURCE, SearchOptions(), steering, (loaded.card.start_token,))
            if error := self.start(segment).exception():
                log.warning("a model cannot use the list %s: %s", quoted(name), error)

    def start(self, segment: Segment) -> Future[Any]:
        """Its result is for Specification.compiled."""
        spec, restriction = specification(segment, self._loaded), segment.steering.restriction
        assert restriction
        if not restriction.is_list:
            return self._start_grammar(restriction, spec)
        workshop = self._named_lists
        if restriction.field == "choices":
            is_short = len(restriction.content) <= _SHORT_LIST_BYTES
            workshop = self._short_lists if is_short else self._long_lists
        work = partial(self._tree, restriction, spec)
        return workshop.start((restriction, spec.continues_line), work)

    def _tree(self, restriction: Restriction, spec: Specification) -> ChoiceTree:
        field, joined = restriction
        if field == "choice_list":
            try:
                joined = self._files[joined.decode()].read()
            except ValueError as error:
                log.error("%s", error)
                raise RequestError(Reason.UNAVAILABLE, f"{field} cannot be read", field) from None
        sys.setswitchinterval(0.0005)  # so that a step hardly waits for this thread
        end = self._loaded.card.end_tokens[0]
        return ChoiceTree(field, joined, lambda text: [*spec.spelled(text), end], spec.vocabulary)

    def _start_grammar(self, restriction: Restriction, spec: Specification) -> Future[Any]:
        # Imported only now, so that an engine starts without it.
        from livebeam_server.search.grammar.matching import compile_grammar

        work = partial(compile_grammar, restriction, spec.vocabulary, spaced=spec.has_own_space)
        return self._grammars.start((restriction, spec.has_own_space), work)
