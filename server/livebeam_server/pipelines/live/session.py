"""A live session: reads the input into a source, and runs a track for each language."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import SAMPLE_RATE
from livebeam_server.pipelines.live.draft import Steadiness
from livebeam_server.pipelines.live.source import HISTORY, SpokenSource, WrittenSource
from livebeam_server.pipelines.live.spoken_tracks import SpokenTrack, TranscriptTrack
from livebeam_server.pipelines.live.state import MOST_HELD, Checkpoint, TrackState
from livebeam_server.pipelines.live.track import TranslationTrack
from livebeam_server.pipelines.live.translator import Translator, Way
from livebeam_server.pipelines.live.updates import Changes, Flush, Input, TextInput, TrackUpdate
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate

# A recording is read this many code points ahead of its slowest track. A transcript's are in every
# checkpoint, so it has fewer.
_TEXT_AHEAD, _SPEECH_AHEAD = 8000, 2000
_MOST_SPEECH_BACKLOG = 5000  # for the same reason. It is about five minutes of talk.
# The client keeps its audio from the last checkpoint, so a long silence gets one too.
_SILENT_SAMPLES = 30 * SAMPLE_RATE
_LEAD = 0.5  # seconds of sound that are held before a word


class Transcribing(Protocol):
    async def write(self, pcm: bytes) -> None: ...
    def flush(self) -> None: ...
    def finish(self) -> None: ...
    def updates(self) -> AsyncIterator[TranscriptUpdate]: ...
    def hold(self, sample: int) -> None: ...
    async def translate(self, start: float, end: float, language: str) -> str: ...


class Models(Protocol):
    """Each method raises a RequestError if the server has no such model, or no room."""

    async def load_transcriber(self) -> None: ...

    async def load_translators(self, spoken: str = "") -> None:
        """Before they are asked for. spoken: empty for a text."""

    def transcriber(self, mark: SpeechMark | None, held: int | None) -> Transcribing: ...

    def translator(self, target: str) -> Translator:
        """For a text."""

    def way(self, spoken: str, target: str) -> Way:
        """For speech. A pair that no model has is no error."""


@dataclass(frozen=True)
class SessionPlan:
    targets: Sequence[str]
    realtime: bool
    caution: float
    max_backlog: int  # in code points
    checkpoint: Checkpoint | None = None


class Session:
    def __init__(
        self,
        plan: SessionPlan,
        models: Models,
        write: Callable[[TrackUpdate, Checkpoint | None], Awaitable[None]],
    ) -> None:
        self._plan, self._models, self._write = plan, models, write
        self._steadiness = Steadiness.at(plan.caution) if plan.realtime else None
        self._resumed = resumed = plan.checkpoint or Checkpoint()
        self._revisions, self._mark = resumed.revisions, resumed.mark
        self._checkpoint_sample = resumed.mark.sample if resumed.mark else 0
        # The client has let go of the audio before this sample.
        self._sound_from = round(resumed.position * SAMPLE_RATE) if resumed.mark else 0
        self._source: WrittenSource | SpokenSource | None = None
        self._transcriber: Transcribing | None = None
        self._translations: dict[str, TranslationTrack] = {}
        self._transcript: TranscriptTrack | None = None
        self._changes = Changes()
        self._writing = asyncio.Lock()
        self._tasks = asyncio.TaskGroup()

    @property
    def has_caught_up(self) -> bool:
        return all(track.has_caught_up for track in self._translations.values())

    async def run(self, inputs: AsyncIterator[Input]) -> None:
        try:
            async with self._tasks:
                self._tasks.create_task(self._read(inputs))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _read(self, inputs: AsyncIterator[Input]) -> None:
        if self._plan.checkpoint and self._mark:
            await self._models.load_transcriber()
            self._open_speech()
        elif self._plan.checkpoint:
            await self._models.load_translators()
            self._open_text()
        async for each in inputs:
            if not self._source and not isinstance(each, Flush):
                models, is_text = self._models, isinstance(each, TextInput)
                await (models.load_translators() if is_text else models.load_transcriber())
            if isinstance(each, TextInput):
                await self._take_text(each)
            elif not isinstance(each, Flush):
                await self._open_speech().write(each)
            elif flushed := self._transcriber or self._source:
                flushed.flush()
            self._changes.announce()
        if finished := self._transcriber or self._source:
            finished.finish()
        self._changes.announce()

    def _open_text(self) -> WrittenSource:
        if isinstance(self._source, WrittenSource):
            return self._source
        if self._source:
            raise _mixed("text", "audio")
        if not self._plan.targets:
            message = "target_languages is needed: a text has no transcript"
            raise RequestError(Reason.INVALID_FIELD, message, "target_languages")
        self._source = WrittenSource(self._resumed.offset, realtime=self._plan.realtime)
        for target in self._plan.targets:
            self._open_text_track(self._source, target)
        if self._steadiness:
            self._tasks.create_task(self._reveal_in_lulls(self._source, self._steadiness))
        return self._source

    def _open_speech(self) -> Transcribing:
        if self._transcriber:
            return self._transcriber
        if self._source:
            raise _mixed("audio", "text")
        self._transcriber = self._models.transcriber(self._mark, self._resumed.held)
        self._source = source = SpokenSource(self._resumed.offset)
        source.restore(self._resumed.words, self._resumed.ends)
        source.language = self._mark.language if self._mark else ""
        self._transcript = TranscriptTrack(source, self._send, self._state_of(""))
        self._hold_sound()
        self._tasks.create_task(self._transcribe(self._transcriber, source, self._transcript))
        return self._transcriber

    def _open_text_track(self, source: WrittenSource, target: str) -> None:
        translator = self._models.translator(target)
        source.language = source.language or translator.request.text_options.source_language
        shared = self._steadiness, self._changes, self._send, self._state_of(target)
        self._run(target, TranslationTrack(target, source, lambda _: translator, *shared))

    def _open_spoken_tracks(self, transcriber: Transcribing, source: SpokenSource) -> None:
        for target in self._plan.targets:
            way_from = partial(self._models.way, target=target)
            shared = self._steadiness, self._changes, self._send, self._state_of(target)
            self._run(target, SpokenTrack(target, source, way_from, transcriber.translate, *shared))

    def _run(self, target: str, track: TranslationTrack) -> None:
        self._translations[target] = track
        self._tasks.create_task(track.run())

    async def _take_text(self, written: TextInput) -> None:
        source, (text, replace) = self._open_text(), written
        if replace and not self._plan.realtime:
            message = "replace needs realtime: a recording has no revisions"
            raise RequestError(Reason.INVALID_FIELD, message, "replace")
        if not 0 <= replace <= source.length:
            message = f"replace must be from 0 to {source.length} (the text so far), not {replace}"
            raise RequestError(Reason.INVALID_FIELD, message, "replace")
        if not self._plan.realtime:
            for start in range(0, len(text), _TEXT_AHEAD):
                await self._changes.until(lambda: self._backlog() < _TEXT_AHEAD)
                source.append(text[start : start + _TEXT_AHEAD])
                self._changes.announce()
            return
        _check_backlog(self._backlog() + len(text) - replace, self._plan.max_backlog)
        if replace:
            revision = source.revise(replace, text)
            self._revisions += 1
            for track in self._translations.values():
                track.revise(revision)
        else:
            source.append(text)
        self._forget()

    async def _transcribe(
        self, transcriber: Transcribing, source: SpokenSource, transcript: TranscriptTrack
    ) -> None:
        if source.language:
            for language in {source.language, *(word.language for word in self._resumed.words)}:
                await self._models.load_translators(language)
            self._open_spoken_tracks(transcriber, source)
        async for update in transcriber.updates():
            if update.language:
                await self._models.load_translators(update.language)
            was_known = source.language
            source.hear(update)
            self._mark = update.mark
            if source.language and not was_known:
                self._open_spoken_tracks(transcriber, source)
            self._changes.announce()
            await transcript.catch_up([*update.warnings])
            self._hold_sound()
            if self._plan.realtime:
                _check_backlog(self._backlog(), min(self._plan.max_backlog, _MOST_SPEECH_BACKLOG))
            else:
                await self._changes.until(
                    lambda: self._backlog() < _SPEECH_AHEAD or self.has_caught_up
                )
        had_tail = bool(source.tail)
        source.finish()
        self._changes.announce()
        if had_tail or transcript.state != TrackState(source.length):
            await transcript.catch_up([])

    def _hold_sound(self) -> None:
        if self._transcriber and self._plan.targets:
            self._transcriber.hold(self._first_untranslated())

    def _first_untranslated(self) -> int:
        """The sample from which the speech model may yet be asked to translate."""
        source, sample = self._source, self._mark.sample if self._mark else 0
        if not source or self._slowest() >= source.length:
            return sample
        start = source.in_input(self._slowest(), source.length)[0] - _LEAD
        return min(max(round(start * SAMPLE_RATE), sample - MOST_HELD, self._sound_from), sample)

    async def _reveal_in_lulls(self, source: WrittenSource, steadiness: Steadiness) -> None:
        def has_changed() -> bool:
            return source.finished or source.version != version

        while not source.finished:
            await self._changes.until(lambda: self.has_caught_up)
            version = source.version
            try:
                async with asyncio.timeout(steadiness.lull_seconds):
                    await self._changes.until(has_changed)
            except TimeoutError:
                for track in self._translations.values():
                    await track.reveal()
                await self._changes.until(has_changed)

    async def _send(self, update: TrackUpdate) -> None:
        checkpoint, sample = None, self._mark.sample if self._mark else 0
        is_due = sample - self._checkpoint_sample >= _SILENT_SAMPLES
        if update.settled or update.sentence_ended or is_due:
            checkpoint, self._checkpoint_sample = self._checkpoint(), sample
        async with self._writing:  # which keeps their order, so each checkpoint is true as it comes
            await self._write(update, checkpoint)

    def _checkpoint(self) -> Checkpoint:
        self._forget()
        source, states = self._source, self._states()
        assert source
        if isinstance(source, WrittenSource):
            return Checkpoint(source.offset, self._revisions, states)
        words = source.words_between(source.offset, source.length)
        tracks = (one for one in self._translations.values() if isinstance(one, SpokenTrack))
        held = self._first_untranslated() if any(one.needs_sound for one in tracks) else None
        checkpoint = Checkpoint(source.offset, 0, states, self._mark, words, [*source.ends], held)
        self._sound_from = round(checkpoint.position * SAMPLE_RATE)
        return checkpoint

    def _states(self) -> dict[str, TrackState]:
        waiting = {target: self._state_of(target) for target in self._plan.targets}
        states = waiting | {name: track.state for name, track in self._translations.items()}
        return states | ({"": self._transcript.state} if self._transcript else {})

    def _state_of(self, name: str) -> TrackState:
        return self._resumed.tracks.get(name, TrackState())

    def _slowest(self) -> int:
        return min(state.position for state in self._states().values())

    def _backlog(self) -> int:
        return self._source.length - self._slowest() if self._source else 0

    def _forget(self) -> None:
        if self._source:
            history = HISTORY if isinstance(self._source, WrittenSource) else 0
            self._source.forget_before(self._slowest() - history)


def _check_backlog(length: int, most: int) -> None:
    if length > most:
        message = (
            f"the translation is more than {most} characters behind its source. Read the session's"
            " updates, use fewer languages, or send a recording with realtime off."
        )
        raise RequestError(Reason.SESSION_BEHIND, message)


def _mixed(kind: str, first: str) -> RequestError:
    message = f"a session takes text or audio, and this one has had {first}"
    return RequestError(Reason.INVALID_FIELD, message, kind)
