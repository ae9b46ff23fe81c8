"""A session's track for one language: a translation of its growing source.

Sentences that have ended are translated side by side, and settle in order. Once none is left, the
open sentence is translated again whenever it has changed, and its draft decides what to show.
"""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from livebeam_server.common.errors import Reason, RequestError, ResultWarning, WarningKind
from livebeam_server.pipelines.live.draft import Draft, Steadiness
from livebeam_server.pipelines.live.endings import looks_whole
from livebeam_server.pipelines.live.source import GrowingSource, Revision
from livebeam_server.pipelines.live.state import TrackState
from livebeam_server.pipelines.live.translator import Search, Translator
from livebeam_server.pipelines.live.updates import Changes, Send, TrackUpdate
from livebeam_server.text.words import ends_word

_is_run = re.compile(r"[!-~]{100}").fullmatch  # such as base64, which is cut and copied
_LATE_REVISION = ResultWarning(
    WarningKind.LATE_REVISION,
    "a revision reached into text whose translation had settled, and that stays as it was",
)


class _Sentence(NamedTuple):
    start: int
    end: int
    search: Search


class _Foreseen(NamedTuple):
    """A sentence that has its stop. Only what comes next can show that it has ended."""

    source: str
    search: Search


class TranslationTrack:
    def __init__(
        self,
        language: str,
        source: GrowingSource,
        translator_from: Callable[[str], Translator],
        steadiness: Steadiness | None,
        changes: Changes,
        send: Send,
        state: TrackState,
    ) -> None:
        """steadiness: None for a recording, of which only whole sentences are translated."""
        self._language, self._source, self._translator_from = language, source, translator_from
        self._steadiness, self._changes, self._send = steadiness, changes, send
        self._position, self._gap, self._started = state.position, state.gap, state.started
        self._draft = Draft(state.settled, state.reported, state.basis)
        self._ended: deque[_Sentence] = deque()
        self._foreseen: _Foreseen | None = None
        self._version = -1  # of the source, when the track last caught up with it
        self._covered = 0.0
        self._warnings: list[ResultWarning] = []

    @property
    def state(self) -> TrackState:
        draft = self._draft
        return TrackState(
            self._position, self._gap, self._started, draft.settled, draft.reported, draft.basis
        )

    @property
    def has_caught_up(self) -> bool:
        return self._version == self._source.version and not self._ended

    def revise(self, revision: Revision) -> None:
        start, draft = self._position, self._draft
        if revision.changes_text_before(start + draft.basis) and self._started:
            self._warnings = [_LATE_REVISION]
        while self._ended and self._ended[-1].end >= revision.start:
            self._ended.pop().search.cancel()
        self._position = revision.moved(start)
        draft.reported, draft.basis = (
            max(revision.moved(start + length) - self._position, 0)
            for length in (draft.reported, draft.basis)
        )
        if draft.settled and not draft.basis:  # nothing is left of the sentence that it began
            self._close_sentence("")
        self._covered = min(self._covered, revision.start)

    async def run(self) -> None:
        source = self._source
        try:
            while not (source.finished and self.has_caught_up):
                version = source.version
                await asyncio.sleep(0)
                if self._start_next_sentence():
                    continue
                if self._ended:
                    await self._conclude()
                elif version != self._version:
                    await self._follow()
                    self._version = version
                    self._changes.announce()
                else:
                    await self._changes.until(lambda: source.version != self._version)
        finally:
            for sentence in self._ended:
                sentence.search.cancel()

    async def reveal(self) -> None:
        """The source has stopped within a sentence, so the held words are shown too."""
        if self.has_caught_up and self._draft.reveal():
            await self._update()

    def _start_next_sentence(self) -> bool:
        source, draft = self._source, self._draft
        if not self._ended:
            self._skip_spaces()
            start, least = self._position, self._position + draft.basis
        elif self._has_room():
            start = least = source.skip_spaces(self._ended[-1].end)
        else:
            return False
        if source.length < least and not source.finished:  # a resumed session's text is to come
            return False
        if start >= source.length or (end := source.sentence_end(start, least)) is None:
            return False
        search = self._search(start, end)
        search.add_done_callback(self._changes.announce)
        self._ended.append(_Sentence(start, end, search))
        return True

    def _translator_at(self, position: int) -> Translator:
        return self._translator_from(self._source.language_at(position))

    def _has_room(self) -> bool:
        return self._translator_at(self._ended[-1].start).lane.has_room_after(len(self._ended))

    def _search(self, start: int, end: int) -> Search:
        """Of a sentence that has ended. The first of them has the draft."""
        text, translator = self._source.between(start, end), self._translator_at(start)
        if self._ended:
            return translator.start(text, is_whole=True)
        if self._foreseen and self._foreseen.source == text:
            return self._foreseen.search
        draft = self._draft
        return translator.start(text, draft.settled, draft.previous_for(text), is_whole=True)

    async def _conclude(self) -> None:
        """Settles the first sentence that has ended, unless the source changes first."""
        source, sentence, version = self._source, self._ended[0], self._source.version
        await self._changes.until(lambda: sentence.search.done() or source.version != version)
        if not (self._ended and self._ended[0] is sentence and sentence.search.done()):
            return
        if isinstance(found := self._ended.popleft().search.result(), RequestError):
            raise found
        self._skip_spaces()
        rest = found.rests[0]
        settled = self._with_gap(rest)
        first = min(sentence.start + self._draft.reported, sentence.end)
        span = source.in_input(first, sentence.end)
        origin = self._origin(sentence.start, settled, first, sentence.end)
        self._position = sentence.end
        self._close_sentence(rest)
        if (
            _is_run(source.between(sentence.start, sentence.end + 1)[-100:])
            and sentence.end < source.length
        ):
            self._gap = ""
        is_last = self._steadiness and source.skip_spaces(sentence.end) == source.length
        self._covered = max(
            self._covered, source.covered if is_last and not source.tail else span[1]
        )
        self._warnings += found.warnings
        self._changes.announce()
        await self._update(settled=settled, span=span, sentence_ended=True, **origin)

    async def _follow(self) -> None:
        """Brings the open sentence's draft up to date, and says how far the track has come."""
        source, draft, steadiness = self._source, self._draft, self._steadiness
        covered, before = source.covered, (self._covered, self._tails())
        if not (steadiness or source.finished) or source.length < self._position + draft.basis:
            return
        settled, span, origin = "", (0.0, 0.0), {}
        if steadiness:
            await self._redraft(steadiness)
        if steadiness and self._draft is draft and not self._foreseen:
            start, reported = self._position, draft.reported
            gap = "" if draft.settled else self._gap
            if settled := self._settle(source.between(start, source.length), steadiness):
                settled, self._started = gap + settled, True
                span = source.in_input(start + reported, start + draft.reported)
                origin = self._origin(start, settled, start + reported, start + draft.reported)
        self._covered = min(covered, source.covered)
        if settled or self._warnings or before != (self._covered, self._tails()):
            await self._update(settled=settled, span=span, **origin)

    def _settle(self, firm: str, steadiness: Steadiness) -> str:
        return self._draft.settle(firm, steadiness)

    def _origin(self, sentence: int, settled: str, start: int, end: int) -> dict[str, Any]:
        """An update's further fields, for text that settles from this part of a sentence."""
        return {}

    async def _redraft(self, steadiness: Steadiness) -> None:
        """Only a translation of the firm text, with no provisional words, can lead to settling."""
        source, draft = self._source, self._draft
        text = source.between(self._position, source.length)
        firm, heard = text.rstrip(), (text + source.tail).strip()
        due = [heard] * (heard != draft.source) + [firm] * draft.could_settle_on(firm, steadiness)
        if not due or (self._foreseen and self._foreseen.source == heard):
            return
        self._foreseen = None
        is_whole = heard == firm and draft.trusts_stop(firm) and looks_whole(firm, source.language)
        translator = self._translator_at(self._position)
        searches = {
            one: translator.start(one, draft.settled, draft.previous_for(one), is_whole=is_whole)
            for one in dict.fromkeys(due)
        }
        for one, found in zip(searches, await asyncio.gather(*searches.values()), strict=True):
            if isinstance(found, RequestError):
                if found.reason in (Reason.UNSATISFIABLE, Reason.TOO_LARGE):
                    continue  # it is the whole sentence that has to meet the constraints
                raise found
            if one == firm:
                draft.weigh(firm, found.rests[0])
            if one == heard:
                draft.show(heard, found.rests, steadiness)
            if is_whole and self._draft is draft:
                draft.reveal()
                self._foreseen = _Foreseen(firm, searches[firm])

    def _skip_spaces(self) -> None:
        start = self._source.skip_spaces(self._position)
        if breaks := self._source.between(self._position, start).count("\n") * self._started:
            self._gap = "\n" * min(self._gap.count("\n") + breaks, 2)
        skipped, self._position = start - self._position, start
        self._draft.reported = max(self._draft.reported - skipped, 0)
        self._draft.basis = max(self._draft.basis - skipped, 0)

    def _close_sentence(self, rest: str) -> None:
        if text := self._draft.settled + rest:
            self._gap, self._started = "" if ends_word(text[-1]) else " ", True
        self._draft, self._foreseen = Draft(), None

    def _with_gap(self, rest: str) -> str:
        return rest if self._draft.settled or not rest else self._gap + rest

    def _tails(self) -> list[str]:
        return [self._with_gap(tail) for tail in self._draft.tails]

    async def _update(self, **fields: Any) -> None:
        warnings, self._warnings = self._warnings, []
        await self._send(
            TrackUpdate(
                self._language, self._covered, tails=self._tails(), warnings=warnings, **fields
            )
        )
