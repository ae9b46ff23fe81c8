"""Translates each sentence from the language that it is found to be in.

A call first surveys its texts, to load their models. Its pipeline then detects the same.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import EngineSettings, Ready
from livebeam_server.models.card import Card, Prompt
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.output import SegmentOutput
from livebeam_server.pipelines.request import NO_STEERING, Request
from livebeam_server.pipelines.translate.document import Document, Translating
from livebeam_server.pipelines.translate.icu import message_language, without_messages
from livebeam_server.pipelines.translate.output import SentenceOutput
from livebeam_server.pipelines.translate.sentence import Sentence, SentenceMaker
from livebeam_server.text.languages.identification import (
    SAMPLE_LENGTH,
    Guess,
    sentence_language,
    text_language,
)
from livebeam_server.text.protection.placeholders import Protected


def from_each_language(
    text: str, request: Request, lanes: Lanes, translating: Callable[[Request, Lanes], Translating]
) -> Iterator[SegmentOutput]:
    def output_for(sentence: Sentence) -> SegmentOutput:
        way = ways.get(sentence.detected.language) if sentence.detected else None
        return way[1](sentence) if way else SentenceOutput(sentence, idle)

    assert request.detection
    ways = {
        language: translating(request.taking(direction), lanes)
        for language, direction in request.detection.directions.items()
    }
    makers = {language: maker for language, (maker, _) in ways.items()}
    maker, idle = _DetectingMaker(text, request, makers), Lane(_no_engine(), 1)
    return Document(text, maker.request, maker).outputs(output_for, idle)


async def languages_in(texts: Iterable[str], request: Request) -> list[str]:
    assert request.detection
    found, unsteered = set(), replace(request, steering=NO_STEERING, segment_prefixes={})
    for whole in texts:
        text, ends = without_messages(whole, request)
        for start, end in ends.items():
            found.add(message_language(whole[start:end], request.detection).language)
            await asyncio.sleep(0)
        with suppress(RequestError):  # which the text will meet again, as its own
            maker = _DetectingMaker(text, unsteered, {})
            for sentence in Document(text, maker.request, maker).plain_sentences():
                found.add(maker.language_of(sentence).language)
                await asyncio.sleep(0)
    return sorted(found - {""})


class _DetectingMaker(SentenceMaker):
    """Hands each sentence to its language's maker. One that has none is copied."""

    def __init__(self, text: str, request: Request, makers: dict[str, SentenceMaker]) -> None:
        assert request.detection and request.languages
        super().__init__(request.between(("", "")), _no_engine())
        self._detection, self._makers, self._target = (
            request.detection,
            makers,
            request.languages[1],
        )
        sample = ""
        for sentence in Document(text, request, self).plain_sentences():
            if len(sample := f"{sample} {sentence.prose}") > SAMPLE_LENGTH:
                break
        self._main = text_language(sample, self._detection.readable, self._detection.likely)
        self.request = request.between((self._main.language, self._target))
        if cards := [maker.card for maker in makers.values()]:
            self.card = min(cards, key=lambda card: card.comfortable_source_tokens)

    def language_of(self, sentence: Sentence) -> Guess:
        readable = () if self._detection.likely else self._detection.readable
        return sentence_language(sentence.prose, self._main, readable)

    def made(self, sentence: Sentence) -> Sentence:
        found = self.language_of(sentence)
        if sentence.divided and found.language not in self._makers:
            found = self._main  # the survey saw only the whole sentence
        sentence = replace(sentence, detected=found)
        if maker := self._makers.get(found.language):
            return maker.made(sentence)
        if not sentence.text.startswith(sentence.steering.prefix.strip()):
            message = "no model translates this sentence, so it is copied, and can have no prefix"
            raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
        return replace(
            sentence,
            languages=(found.language, self._target),
            other_language=found.language if any(map(str.isalpha, sentence.prose)) else "",
            protected=Protected("", lead=sentence.text),
            is_protected=True,
        )

    def checked(self, sentence: Sentence) -> Sentence:
        assert sentence.detected
        maker = self._makers.get(sentence.detected.language)
        return maker.checked(sentence) if maker else sentence


class _NoTokenizer:
    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.unknown_token: int | None = None

    def encode_source(self, text: str) -> tuple[list[int], str]:
        return [], text

    def encode_target(self, text: str) -> list[int]:
        return []


_NO_TOKENIZER = _NoTokenizer()
_NO_MODEL = Ready(Card("", 0, (), 0, 0, Prompt(), {}), "", "", "", 0, 0)


def _no_engine() -> Engine:
    """For the sentences that are copied, so that a text of nothing else loads no model."""
    engine = Engine(EngineSettings("", "", threads=0, cache_bytes=0, max_rows=1))
    engine.ready, engine.tokenizer = _NO_MODEL, _NO_TOKENIZER
    return engine
