"""Turns the model's words into the transcript's: spaced, and with times that never go back."""

from collections.abc import Sequence

from livebeam_server.common.errors import ResultWarning, WarningKind
from livebeam_server.pipelines.transcribe.hearing import HeardWord
from livebeam_server.pipelines.transcribe.updates import SpokenWord
from livebeam_server.text.words import is_unspaced

_RECENT = 120  # code points


class Script:
    def __init__(self, start: float) -> None:
        self.end = start  # of the last settled word
        self.recent = ""  # the end of the settled text

    def show(self, words: Sequence[HeardWord]) -> list[SpokenWord]:
        spoken, end, last = [], self.end, self.recent[-1:]
        for word in words:
            unspaced = is_unspaced(last) and is_unspaced(word.text.lstrip())
            text = word.text.lstrip() if unspaced else word.text
            start = max(word.start, end)
            end, last = max(word.end, start), text[-1:]
            spoken.append(SpokenWord(text, round(start, 3), round(end, 3), word.probability))
        return spoken

    def settle(self, words: Sequence[HeardWord]) -> list[SpokenWord]:
        if spoken := self.show(words):
            self.end = spoken[-1].end
            self.recent = (self.recent + "".join(word.text for word in spoken))[-_RECENT:]
        return spoken


def loop_warning(at: float) -> ResultWarning:
    message = f"the model repeated itself after {at:.1f} s, and the repeats were left out"
    return ResultWarning(WarningKind.REPETITION, message)
