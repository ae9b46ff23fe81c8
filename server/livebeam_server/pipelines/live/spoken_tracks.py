"""A speech session's tracks: its transcript, and translations from whatever language is spoken."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from livebeam_server.common.errors import RequestError, ResultWarning, WarningKind
from livebeam_server.pipelines.live.draft import Draft, Steadiness
from livebeam_server.pipelines.live.source import SpokenSource
from livebeam_server.pipelines.live.state import TrackState
from livebeam_server.pipelines.live.track import TranslationTrack
from livebeam_server.pipelines.live.translator import Search, Translation, Translator, Way
from livebeam_server.pipelines.live.updates import Changes, Send, TrackUpdate

_SIDE_BY_SIDE = 8  # sentences that the speech model translates

# Takes a sentence's start and end in seconds, and its language.
IntoEnglish = Callable[[float, float, str], Awaitable[str]]


class TranscriptTrack:
    def __init__(self, source: SpokenSource, send: Send, state: TrackState) -> None:
        self.state = state
        self._source, self._send = source, send

    async def catch_up(self, warnings: list[ResultWarning]) -> None:
        """Sends an update for each sentence, and at least one."""
        source, is_last = self._source, False
        while not is_last:
            # While `started`, the sentence that the position is in has not been said to end.
            start, is_open = self.state.position, self.state.started
            known_end = source.sentence_end(start - is_open, start)
            end = source.length if known_end is None else known_end
            is_last, words = end == source.length, source.words_between(start, end)
            self.state = TrackState(end, started=known_end is None and (is_open or bool(words)))
            span = source.in_input(start, end) if words else (0, 0)
            tails = [source.tail, *source.other_tails] if source.tail or source.other_tails else []
            await self._send(
                TrackUpdate(
                    words[0].language if words else source.language,
                    source.covered,
                    transcript=True,
                    settled=source.between(start, end),
                    tails=tails if is_last else (),
                    span=span,
                    words=words,
                    sentence_ended=known_end is not None,
                    warnings=warnings if is_last else (),
                )
            )


class SpokenTrack(TranslationTrack):
    """Each sentence goes its own language's way. A copy settles with the transcript's words, and
    what the speech model translates comes a whole sentence at a time."""

    _source: SpokenSource

    def __init__(
        self,
        language: str,
        source: SpokenSource,
        way_from: Callable[[str], Way],
        into_english: IntoEnglish,
        steadiness: Steadiness | None,
        changes: Changes,
        send: Send,
        state: TrackState,
    ) -> None:
        super().__init__(language, source, self._text_model, steadiness, changes, send, state)
        self._way_from, self._into_english = cache(way_from), into_english
        self._last_spoken = ""  # the language of the text that settled last

    @property
    def needs_sound(self) -> bool:
        """For any of the words that it has yet to translate."""
        words = self._source.words_between(self._position, self._source.length)
        return any(self._way_from(word.language).by_speech_model for word in words)

    def _text_model(self, spoken: str) -> Translator:
        translator = self._way_from(spoken).translator
        assert translator
        return translator

    def _way_at(self, position: int) -> Way:
        return self._way_from(self._source.language_at(position))

    def _is_copied(self, position: int) -> bool:
        way = self._way_at(position)
        return not (way.by_speech_model or way.translator)

    def _has_room(self) -> bool:
        way = self._way_at(self._ended[-1].start)
        if way.translator and not way.by_speech_model:
            return super()._has_room()
        return len(self._ended) < _SIDE_BY_SIDE

    def _search(self, start: int, end: int) -> Search:
        way, text = self._way_at(start), self._source.between(start, end)
        if way.by_speech_model:
            span, spoken = self._source.in_input(start, end), self._source.language_at(start)
            return asyncio.create_task(self._from_sound(text, *span, spoken))
        if way.translator:
            return super()._search(start, end)
        return asyncio.create_task(_copy(text if self._ended else text[len(self._draft.settled) :]))

    async def _from_sound(
        self, text: str, start: float, end: float, spoken: str
    ) -> Translation | RequestError:
        try:
            english = await self._into_english(start, end, spoken)
        except RequestError as error:
            return error
        if not english:
            message = (
                f"the model found no translation for the speech from {start:.1f} to {end:.1f} s,"
                " so it stands as it was spoken"
            )
            return Translation([text], [ResultWarning(WarningKind.UNTRANSLATED, message)])
        if translator := self._way_from(spoken).translator:
            return await translator.start(english, is_whole=True)
        return Translation([english], [])

    async def _redraft(self, steadiness: Steadiness) -> None:
        way = self._way_at(self._position)
        if way.translator and not way.by_speech_model:
            await super()._redraft(steadiness)
        else:
            self._foreseen = None
        if self._way_at(self._position).by_speech_model:
            self._draft = Draft()  # its tails were of words that were taken for another language

    def _settle(self, firm: str, steadiness: Steadiness) -> str:
        source = self._source
        if not self._is_copied(self._position):
            return super()._settle(firm, steadiness)
        if firm[:1].isspace() or source.sentence_end(self._position, 0):
            return ""  # the source has gone on during a search, and the next turn sees to it
        return self._draft.copy(firm, [source.tail, *source.other_tails])

    def _skip_spaces(self) -> None:
        start = self._position
        super()._skip_spaces()
        if self._started and start < self._position and self._is_copied(self._position):
            self._gap = " "

    def _origin(self, sentence: int, settled: str, start: int, end: int) -> dict[str, Any]:
        source, spoken = self._source, self._source.language_at(sentence)
        if self._way_from(spoken).is_missing and spoken != self._last_spoken:
            message = (
                f"the speech from {source.in_input(start, end)[0]:.1f} s on is in {spoken}, which"
                f" no model translates into {self._language}, so it stands as it was spoken"
            )
            self._warnings.append(ResultWarning(WarningKind.OTHER_LANGUAGE, message))
        self._last_spoken = spoken
        words = source.words_between(start, end) if self._is_copied(sentence) else []
        if words:  # the first has the track's own space before it
            rest = sum(len(word.text) for word in words[1:])
            words[0] = words[0]._replace(text=settled[: len(settled) - rest])
        return {"source_language": spoken, "words": words}


async def _copy(text: str) -> Translation | RequestError:
    return Translation([text], [])
