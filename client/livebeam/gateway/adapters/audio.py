"""OpenAI's transcriptions and translations. An upload is captioned as a recording's session."""

import asyncio
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from statistics import fmean
from typing import Any

from starlette.datastructures import UploadFile
from starlette.requests import Request

from livebeam import AsyncSession, InvalidRequestError, LivebeamError, LiveOptions, TooLargeError
from livebeam.gateway.adapters import forms
from livebeam.gateway.adapters.fields import Fields, Warnings, in_the_callers_words, language_name
from livebeam.gateway.adapters.openai import ANY_SPEECH_MODEL, EVENTS, LAST_EVENT, OpenAi, event
from livebeam.gateway.adapters.recordings import BYTES_PER_SECOND, Recording, Recordings
from livebeam.gateway.body import Body
from livebeam.gateway.relay import Answer
from livebeam.gateway.upstream import Metadata, Upstream
from livebeam.subtitles import render
from livebeam.v1.live_pb2 import LiveResponse
from livebeam.v1.service_pb2 import DescribeResponse

_TEXTS = ("model", "prompt", "language", "keywords", "response_format")
_MOST_FIELD_BYTES = 1 << 20
_MEDIA_TYPES = {
    "json": "application/json",
    "verbose_json": "application/json",
    "text": "text/plain; charset=utf-8",
    "srt": "text/plain; charset=utf-8",
    "vtt": "text/vtt; charset=utf-8",
}
_THEIR_NAMES = {"source_language": "language", "models": "model", "likely_words": "keywords"}
_OWN_OPTIONS = LiveOptions.__optional_keys__ - {"realtime", "target_languages"}
_IGNORED = ("user", "stream_include_usage", "stream_continuous_usage_stats")
_NEUTRAL: dict[str, list[Any]] = {
    "chunking_strategy": ["auto"],
    **{name: [[]] for name in ("include", "known_speaker_names", "known_speaker_references")},
}
# A word, with the marks within it as in O'Neill and GPT-4.5.
_WORD = re.compile(r"[^\s\"“”()]*[^\s\"“”().,;:!?]")
_PROMPT_CHARACTERS = 4096  # of its end, which is all that a speech model could read


class OpenAiAudio(OpenAi):
    @asynccontextmanager
    async def receive(
        self, request: Request, request_id: str
    ) -> AsyncIterator[tuple[Body, Metadata]]:
        metadata = await self.upstream.admit(request, request_id)
        if not forms.is_multipart(request):
            message = "the body must be multipart/form-data, with the audio in the field file"
            raise InvalidRequestError(message, reason="INVALID_BODY")
        async with (
            self.bodies.chunks(request) as chunks,
            forms.multipart(request, chunks, _TEXTS, _MOST_FIELD_BYTES) as body,
        ):
            yield body, metadata


def transcribe(
    recordings: Recordings, upstream: Upstream, body: Body, metadata: Metadata
) -> Answer:
    return _Transcription(upstream, Fields(body), metadata, []).answer(recordings)


def translate(recordings: Recordings, upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    return _Transcription(upstream, Fields(body), metadata, ["en"]).answer(recordings)


class _Transcription:
    def __init__(
        self, upstream: Upstream, fields: Fields, metadata: Metadata, targets: list[str]
    ) -> None:
        """targets: the language to translate into, if any."""
        self._client, self._metadata = upstream.client, metadata
        self._upload = fields.required("file", UploadFile)
        self._model = fields.take("model", str) or ANY_SPEECH_MODEL
        self._prompt = fields.take("prompt", str) or ""
        self._format = fields.one_of("response_format", list(_MEDIA_TYPES))
        self._is_streamed = fields.take("stream", bool)
        if self._is_streamed and self._format not in ("json", "text"):
            raise fields.invalid("stream", "needs the response_format json or text")
        self._timed = fields.strings("timestamp_granularities") or ["segment"]
        if not {"word", "segment"}.issuperset(self._timed):
            raise fields.invalid("timestamp_granularities", "may have only word and segment")
        # Of several possible languages, the one that is spoken is detected.
        possible = fields.strings("languages")
        language = fields.take("language", str) or (possible[0] if len(possible) == 1 else "")
        self._language = "" if language == "auto" else language
        keywords = fields.strings("keywords") + fields.strings("likely_words")
        self._options: Body = {"source_language": self._language, "likely_words": keywords}
        self._options |= fields.own_options(_OWN_OPTIONS)
        self._options |= {"target_languages": targets, "realtime": False}
        fields.refuse_the_rest(_IGNORED, _NEUTRAL)
        self._warnings = Warnings(metadata)

    async def answer(self, recordings: Recordings) -> Answer:
        server = await self._client.describe(metadata=self._metadata)
        self._choose_models(server)
        updates: list[LiveResponse] = []
        if self._is_streamed:
            yield EVENTS
        async with recordings.decoded(self._upload, self._language) as recording:
            if recording.damage:
                self._warnings.add("DAMAGED_AUDIO", recording.damage)
            has_text = False
            with in_the_callers_words(_THEIR_NAMES):
                async with aclosing(self._prompted(recording, server)) as track:
                    async for update in track:
                        updates.append(update)
                        delta = update.settled if has_text else update.settled.lstrip()
                        if delta and self._is_streamed:
                            yield event({"type": "transcript.text.delta", "delta": delta})
                        has_text |= bool(delta)
        if self._is_streamed:
            done = {"type": "transcript.text.done", "text": _text(updates)}
            yield event(done | self._warnings.report()) + LAST_EVENT
        else:
            yield {"content-type": _MEDIA_TYPES[self._format]} | self._warnings.headers()
            yield await asyncio.to_thread(self._written, updates, recording.seconds)

    def _choose_models(self, server: DescribeResponse) -> None:
        """The speech model that was named, with any that can translate its text."""
        names = [one.name for one in server.models if not one.speech_languages]
        if self._model != ANY_SPEECH_MODEL or self._model in (m.name for m in server.models):
            self._options.setdefault("models", [self._model, *names])

    async def _prompted(
        self, recording: Recording, server: DescribeResponse
    ) -> AsyncGenerator[LiveResponse, None]:
        """Gives the model as many of the prompt's words as it has room for."""
        keywords, limits = self._options["likely_words"], server.limits
        words = _words_of(self._prompt, limits.max_phrase_length)
        count = max(min(len(words), limits.max_phrases - len(keywords)), 0)
        while True:
            options = self._options | {"likely_words": keywords + words[:count]}
            try:
                async with aclosing(self._track(recording, options)) as track:
                    async for update in track:
                        yield update
                break
            except TooLargeError as error:  # only the server can count tokens, before any text
                if error.field != "likely_words" or not count:
                    raise
                count = 2 * count // 3
        if count < len(words):
            message = f"the model had room for {count} of the prompt's {len(words)} different words"
            self._warnings.add("PROMPT_SHORTENED", message)

    async def _track(
        self, recording: Recording, options: Body
    ) -> AsyncGenerator[LiveResponse, None]:
        async with self._client.live(metadata=self._metadata, **options) as session:
            writing = asyncio.create_task(_write(recording, session))
            try:
                async for update in session:
                    self._warnings.extend(update.warnings)
                    is_wanted = update.transcript != bool(options["target_languages"])
                    if is_wanted and (update.settled or update.sentence_ended):
                        update.message.ClearField("checkpoint")  # most of its size
                        yield update.message
                await writing
            finally:
                writing.cancel()

    def _written(self, updates: Sequence[LiveResponse], seconds: float) -> str:
        warnings, text = self._warnings.report(), _text(updates)
        if self._format == "text":
            return f"{text}\n"
        if self._format in ("srt", "vtt"):
            return render(updates, self._format)
        answer: Body = {"text": text, "usage": {"type": "duration", "seconds": math.ceil(seconds)}}
        if self._format == "verbose_json":
            answer |= {
                "task": "translate" if self._options["target_languages"] else "transcribe",
                "language": language_name(self._main_language(updates)).lower(),
                "duration": seconds,
                "segments": [self._segment(*one) for one in enumerate(_sentences(updates))],
            }
            if "word" in self._timed:
                answer["words"] = [
                    {"word": word.text.strip()} | _times(word.start_seconds, word.end_seconds)
                    for update in updates
                    for word in update.words
                ]
        return json.dumps(answer | warnings)

    def _main_language(self, updates: Sequence[LiveResponse]) -> str:
        lengths = Counter({next(iter(self._options["target_languages"]), self._language): 0})
        for update in updates:
            lengths[update.language] += len(update.settled)
        return str(lengths.most_common(1)[0][0])

    def _segment(self, index: int, updates: Sequence[LiveResponse]) -> Body:
        """A session tells of words, not tokens, and has already left out what is no speech."""
        text = "".join(update.settled for update in updates)
        chances = [word.probability for one in updates for word in one.words if word.probability]
        return {
            "id": index,
            "seek": 0,
            **_times(updates[0].start, updates[-1].end),
            "text": text,
            "tokens": [],
            "temperature": self._options.get("temperature", 0.0),
            "avg_logprob": fmean(map(math.log, chances or [1])),
            "compression_ratio": len(text.encode()) / len(zlib.compress(text.encode())),
            "no_speech_prob": 0.0,
        }


async def _write(recording: Recording, session: AsyncSession) -> None:
    recording.samples.seek(0)
    with suppress(LivebeamError):  # the session's reader raises it too
        try:
            while samples := recording.samples.read(BYTES_PER_SECOND):
                await session.write_audio(samples)
        except OSError:
            session.cancel()
            raise
        await session.finish()


def _words_of(prompt: str, longest: int) -> list[str]:
    """Those that matter most come first: names and numbers, and then the latest."""
    words = dict.fromkeys(reversed(_WORD.findall(prompt[-_PROMPT_CHARACTERS:])))
    spoken = (word for word in words if len(word) <= longest and any(map(str.isalnum, word)))
    return sorted(spoken, key=str.islower)


def _text(updates: Sequence[LiveResponse]) -> str:
    return "".join(update.settled for update in updates).lstrip()


def _sentences(updates: Sequence[LiveResponse]) -> Iterator[list[LiveResponse]]:
    sentence: list[LiveResponse] = []
    for update in updates:
        sentence += [update] if update.settled else []
        if sentence and (update.sentence_ended or update is updates[-1]):
            yield sentence
            sentence = []


def _times(start: float, end: float) -> Body:
    return {"start": round(start, 3), "end": round(end, 3)}
