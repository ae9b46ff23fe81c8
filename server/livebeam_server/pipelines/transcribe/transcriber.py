"""A speech session's transcript: takes its audio, and gives its updates."""

import asyncio
from collections.abc import AsyncIterator

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.transcribe.listener import Listener
from livebeam_server.pipelines.transcribe.realtime import Realtime
from livebeam_server.pipelines.transcribe.recording import Recording
from livebeam_server.pipelines.transcribe.updates import SpeechMark, SpeechOptions, TranscriptUpdate
from livebeam_server.speech.passages import MARGIN, AudioBuffer, samples, seconds
from livebeam_server.speech.spoken_words import HeardWord
from livebeam_server.speech.voice import FRAME
from livebeam_server.tokenizers import adds_space

BACKLOG_SECONDS = 90
# The frames that the voice detector takes at once. More are cheaper, and fewer are sooner.
_REALTIME_BLOCK, _RECORDING_BLOCK = 3, 16
_SLICE_BYTES = 2 * FRAME * _RECORDING_BLOCK


class Transcriber:
    def __init__(
        self,
        lane: Lane,
        options: SpeechOptions,
        mark: SpeechMark | None = None,
        held: int | None = None,
    ) -> None:
        """held: the sample that the audio starts at, if that is before the mark's."""
        self._lane, self._options, self._listener = lane, options, Listener(lane, options)
        self._mark = mark = mark or SpeechMark(0, "", "")
        block = _REALTIME_BLOCK if options.realtime else _RECORDING_BLOCK
        self._changed = asyncio.Event()
        self._audio = AudioBuffer(mark.sample if held is None else held, block, self._wake)
        self._audio.needed = mark.sample

    async def write(self, pcm: bytes) -> None:
        """A recording waits for room. Live speech cannot, so it fails past the backlog."""
        audio = self._audio
        for at in range(0, len(pcm), _SLICE_BYTES):
            while audio.written - audio.needed > samples(BACKLOG_SECONDS):
                if self._options.realtime:
                    message = (
                        f"the transcript is more than {BACKLOG_SECONDS} s behind the audio. Send a"
                        " recording with realtime off. For live speech, use a smaller model or"
                        " fewer sessions."
                    )
                    raise RequestError(Reason.SESSION_BEHIND, message)
                await self._changed.wait()
            if at:  # the detector must not hold the loop for all of a long message
                await asyncio.sleep(0)
            audio.write(pcm[at : at + _SLICE_BYTES])

    def flush(self) -> None:
        self._audio.flush()

    def finish(self) -> None:
        self._audio.finish()

    def updates(self) -> AsyncIterator[TranscriptUpdate]:
        """Does the work as it is read, and ends after `finish`."""
        options, mark, listener = self._options, self._mark, self._listener
        language = mark.language or listener.language
        if not options.realtime:
            return Recording(self._audio, self._changed, listener, language).updates()
        settled, covered = self._settled_before(), max(mark.sample, mark.covered)
        return Realtime(
            self._audio, self._changed, listener, options.caution, language, settled, covered
        ).updates()

    def hold(self, sample: int) -> None:
        """Keeps the audio from here on, for `translate`."""
        self._audio.held = sample

    async def translate(self, start: float, end: float, language: str) -> str:
        """What is said between these seconds, in English."""
        audio, mark = self._audio, self._mark
        while audio.written < max(mark.sample, mark.covered) and not audio.finished:
            await self._changed.wait()  # for a resumed session's audio
        first, last = max(samples(start) - MARGIN, audio.start), samples(end) + MARGIN
        clip = audio.clip(first, max(min(last, audio.written), first))
        own = clip.utterances_around(clip.between(samples(start), samples(end)))
        return await self._listener.translate(own, language)

    def _wake(self) -> None:
        """Ends every wait for a change."""
        self._changed.set()
        self._changed.clear()

    def _settled_before(self) -> list[HeardWord]:
        """As one word, which the first search parts and times."""
        if not (text := self._mark.settled):
            return []
        tokenizer = self._lane.engine.tokenizer
        spelled = text.removeprefix(" ") if adds_space(tokenizer) else text
        tokens = tuple(tokenizer.encode_target(spelled))
        start, end = seconds(self._mark.sample), seconds(self._mark.settled_end)
        return [HeardWord(text, tokens, start, max(start, end), 1.0, end)]
