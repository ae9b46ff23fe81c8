"""What a stream shows of one segment while it is searched: settled text, tails and a trace."""

from os.path import commonprefix
from typing import NamedTuple

from livebeam_server.engine.messages import Progress
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.inputs.parts import Part
from livebeam_server.pipelines.outputs.wording import Wording
from livebeam_server.search.reports import Fate, Traced
from livebeam_server.text.holding import MOST_HELD_WORDS
from livebeam_server.text.settling import Settler


class ShownStep(NamedTuple):
    step: int
    candidates: list[Traced]
    texts: list[str]  # what each candidate's token adds


class Display:
    def __init__(self, part: Part, lane: Lane) -> None:
        self._sentence, self._lane = part.sentence, lane
        self._wording = Wording(part, lane.engine.tokenizer)
        self._settler = Settler(MOST_HELD_WORDS if part.steering.source_incomplete else 0)
        self._streams = part.sentence.block.streams(part.sentence.span)
        self._settled = ""
        self._laid_length = 0  # of the settled text, in the document's format
        self._traced: list[tuple[bytes, str]] = []  # the last step's candidates, and as shown

    async def advance(self, progress: Progress) -> tuple[str, list[str]]:
        """The newly settled text, and each hypothesis's tail."""
        outputs = [shown.text for shown in progress.beam]
        if (texts := self._wording.plain_starts(outputs)) is not None:
            certain = list(map(len, texts))
        else:
            texts, certain = [], []
            for output in outputs:
                await self._lane.pause()
                text, length = self._wording.start(output)
                texts.append(text)
                certain.append(length)
        settles = progress.settles and self._streams and certain
        settled, tails = self._settler.advance(texts, min(certain) if settles else 0)
        if settled:
            self._settled += settled
            laid = self._sentence.block.lay_back(self._sentence.span, self._settled).text
            settled, self._laid_length = laid[self._laid_length :], len(laid)
        return settled, tails

    def finish(self, text: str) -> str:
        """The rest of the final text."""
        return text[self._laid_length :]

    async def trace(self, mailbox: Mailbox, last_step: int) -> list[ShownStep]:
        shown = []
        for step, candidates in mailbox.trace_up_to(last_step):
            outputs, added = [], []
            for one in candidates:
                await self._lane.pause()
                output, before = self._traced[one.parent] if one.parent >= 0 else (b"", "")
                output += one.piece
                text = self._wording.traced(output, whole=one.fate == Fate.FINISHED)
                outputs.append((output, text))
                added.append(text[len(commonprefix([before, text])) :])  # noqa: RUF071
            self._traced = outputs
            shown.append(ShownStep(step, candidates, added))
        return shown
