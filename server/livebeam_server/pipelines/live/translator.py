"""Translates one of a session's sentences, whole or growing, on from what has settled."""

import asyncio
import unicodedata
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError, ResultWarning
from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.streaming import stream
from livebeam_server.pipelines.translate import translate
from livebeam_server.search.options import SearchOptions
from livebeam_server.text.words import WORD


class Translation(NamedTuple):
    rests: list[str]  # what each hypothesis has after the settled text, best first
    warnings: list[ResultWarning]


Search = asyncio.Task[Translation | RequestError]


@dataclass(frozen=True)
class Translator:
    request: Request  # for a whole sentence
    growing: SearchOptions  # for the searches before that
    lanes: Lanes

    @property
    def lane(self) -> Lane:
        return self.lanes[self.request.text_options.model]

    def start(
        self, source: str, settled: str = "", previous: str = "", *, is_whole: bool
    ) -> Search:
        """previous: the words after `settled` to lean towards."""
        steering = replace(
            self.request.steering, prefix=settled, previous=previous and settled + previous
        )
        options = self.request.options if is_whole else self.growing
        request = replace(self.request, options=options, steering=steering)
        return asyncio.create_task(self._translate(source, request))

    async def _translate(self, source: str, request: Request) -> Translation | RequestError:
        settled = request.steering.prefix
        try:
            texts, warnings = await self._search(source, request)
        except RequestError as error:
            if not settled or error.reason not in (Reason.UNSATISFIABLE, Reason.TOO_LARGE):
                return error
            # The settled words cannot be forced, so they take the place of as many new ones.
            free = replace(request, steering=replace(request.steering, prefix=""))
            if isinstance(found := await self._translate(source, free), RequestError):
                return found
            texts, warnings = found
        return Translation([_after(settled, text) for text in texts], warnings)

    async def _search(self, source: str, request: Request) -> tuple[list[str], list[ResultWarning]]:
        text, others, warnings = "", [], []
        async with aclosing(stream(translate, source, request, self.lanes)) as updates:
            async for update in updates:
                text += update.settled
                if update.result:
                    best, *rest = (one.text for one in update.result.hypotheses)
                    others = [text.removesuffix(best) + other for other in rest]
                    warnings += update.result.warnings
        return [text, *others], warnings


class Way(NamedTuple):
    """From a spoken language into a track's. With neither step, the words are copied."""

    by_speech_model: bool = False  # it first translates the sound into English
    translator: Translator | None = None
    is_missing: bool = False  # no model has the pair


def _after(settled: str, text: str) -> str:
    """A prefix comes back with its spaces and accents in their normal form."""
    for start in (settled, " ".join(unicodedata.normalize("NFC", settled).split())):
        if text.startswith(start):
            return text[len(start) :]
    ends = [word.end() for word in WORD.finditer(text)][: len(WORD.findall(settled))]
    return text[ends[-1] :] if ends else text
