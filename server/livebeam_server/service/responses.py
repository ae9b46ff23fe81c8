"""Carries out a call's plan, and makes its results into messages. A worker may do this."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any, NamedTuple

from livebeam.v1 import decoding_pb2, options_pb2, service_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.declared_options import TextOptions
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, ShownStep
from livebeam_server.pipelines.request import SETTLED, Request
from livebeam_server.pipelines.streaming import Update, stream
from livebeam_server.pipelines.translate.detection import languages_in
from livebeam_server.planning.plans import Plan
from livebeam_server.planning.registry import ServedModel
from livebeam_server.search.options import RESTRICTIONS, SearchOptions
from livebeam_server.service.status import error_message
from livebeam_server.text.languages.identification import SAMPLE_LENGTH, text_language
from livebeam_server.text.protection.verbatim import find_verbatim, masked

_ITEMS_AT_ONCE = 64  # enough to fill a batch
_FRAMING_BYTES = 6  # the most that a field adds to its content
_OF_WHOLE_CALL = (Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED)


class Reply(NamedTuple):
    serialized: bytes
    failed_items: int = 0


async def decode(
    plan: Plan, asked: decoding_pb2.DecodeRequest, lanes: Lanes
) -> AsyncGenerator[Reply, None]:
    request, with_beam = plan.with_glossary(), asked.detail != SETTLED
    async with aclosing(stream(plan.pipeline, asked.text, request, lanes)) as updates:
        async for update in updates:
            if not (with_beam or update.settled or update.result):
                continue
            message = decoding_pb2.DecodeResponse(step=update.step, settled=update.settled)
            _fill_segment(message.segment, update)
            if request.options.temperature:
                message.seed = request.options.seed
            if with_beam:
                shown = update.beam[: asked.shown_hypotheses or None]
                add, beam = message.hypotheses.add, zip(shown, update.tails, strict=False)
                for (score, log_prob, _, finished), tail in beam:
                    add(tail=tail, log_probability=log_prob, score=score, finished=finished)
            for traced in update.trace:
                _fill_trace_step(message.trace.add(step=traced.step), traced)
            if update.result:
                _fill_result(message.result, update, request, lanes)
            yield Reply(message.SerializeToString())


async def translate(
    plan: Plan, asked: decoding_pb2.TranslateRequest, lanes: Lanes
) -> AsyncGenerator[Reply, None]:
    async def answer(text: str, translation: decoding_pb2.Translation) -> None:
        plan.check_text(text)
        settled = []
        async with aclosing(stream(plan.pipeline, text, request, lanes)) as ends:
            async for update in ends:
                _fill_result(result := translation.results.add(), update, request, lanes)
                items.count(result.ByteSize() + len(update.settled.encode()))
                settled.append(update.settled)
        translation.text = "".join(settled)

    request, response, items = plan.with_glossary(), decoding_pb2.TranslateResponse(), _Items(plan)
    await items.answer_each(answer, asked.texts, response.translations)
    yield Reply(response.SerializeToString(), items.failed)


async def likelihood(
    plan: Plan, asked: decoding_pb2.LikelihoodRequest, lanes: Lanes
) -> AsyncGenerator[Reply, None]:
    async def answer(pair: decoding_pb2.LikelihoodPair, item: decoding_pb2.PairLikelihood) -> None:
        plan.check_pair(pair.source, pair.translation, pair.token_ids)
        # A result's tokens answer a protected source. A user's own text has no stand-ins.
        request = plan.request if pair.token_ids else unprotected
        request = replace(request, given_output=tuple(pair.token_ids) or pair.translation)
        (end,) = [update async for update in stream(plan.pipeline, pair.source, request, lanes)]
        assert end.result
        _fill_hypothesis(item, end.result.hypotheses[0])
        _fill_warnings(item, end.result)
        items.count(item.ByteSize())

    plain = replace(plan.request.text_options, protect=False)
    unprotected = replace(plan.request, text_options=plain)
    response, items = decoding_pb2.LikelihoodResponse(), _Items(plan)
    await items.answer_each(answer, asked.pairs, response.likelihoods)
    yield Reply(response.SerializeToString(), items.failed)


async def survey(plan: Plan, texts: Sequence[str], lanes: Lanes) -> AsyncGenerator[list[str], None]:
    """The languages that the texts will be found to have."""
    fitting = []
    for text in texts:
        with suppress(RequestError):
            plan.check_text(text)
            fitting.append(text)
    yield await languages_in(fitting, plan.request)


async def detect(texts: Sequence[str], lanes: Lanes) -> AsyncGenerator[bytes, None]:
    response = service_pb2.DetectResponse()
    for text in texts:
        sample = text.strip()[:SAMPLE_LENGTH]
        language, probability = text_language(masked(sample, find_verbatim(sample, []), " "))
        response.detections.add(language=language, probability=probability)
        await asyncio.sleep(0)
    yield response.SerializeToString()


class _Items:
    """Answers a call's items side by side, and watches the size of the whole answer."""

    def __init__(self, plan: Plan) -> None:
        self.failed = self._bytes = 0
        self._max_bytes = plan.limits.max_message_bytes

    def count(self, size: int) -> None:
        self._bytes += size + _FRAMING_BYTES
        if self._bytes > self._max_bytes:
            message = (
                f"the answer would pass the limit of {self._max_bytes >> 20} MiB in one message."
                " Send less in each call, lower n_best, or stream a long text with Decode."
            )
            raise RequestError(Reason.TOO_LARGE, message)

    async def answer_each(
        self, answer: Callable[[Any, Any], Awaitable[None]], items: Sequence[Any], replies: Any
    ) -> None:
        async def work() -> None:
            for item in waiting:
                try:
                    await answer(item, reply := replies.add())
                except RequestError as error:
                    is_bad_option = error.field in RESTRICTIONS  # which only an engine can check
                    if error.reason in _OF_WHOLE_CALL or is_bad_option:
                        raise
                    reply.Clear()
                    reply.error.CopyFrom(error_message(error))
                    self.failed += 1
                    self.count(reply.ByteSize())  # which fails the call if it was too large
                self.count(_FRAMING_BYTES)

        waiting = iter(items)
        workers = [asyncio.create_task(work()) for _ in range(min(len(items), _ITEMS_AT_ONCE))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()


def _fill_result(
    message: decoding_pb2.Result, update: Update, request: Request, lanes: Lanes
) -> None:
    result = update.result
    assert result
    directions = request.detection.directions if request.detection else {}
    if result.detected and (direction := directions.get(result.detected[0])):
        request = request.taking(direction)
    lane = None if request.detection else lanes[request.text_options.model]
    _fill_segment(message.segment, update)
    for hypothesis in result.hypotheses:
        added = message.hypotheses.add(text=hypothesis.text, truncated=hypothesis.truncated)
        added.held_back, added.stop = hypothesis.held_back, hypothesis.stop
        if hypothesis.choice_index is not None:
            added.choice_index = hypothesis.choice_index
        _fill_hypothesis(added, hypothesis)
    _fill_warnings(message, result)
    message.MergeFrom(
        decoding_pb2.Result(
            stop_reason=f"STOP_REASON_{result.stop_reason.name}",
            source_token_count=result.source_tokens,
            output_token_count=len(result.hypotheses[0].tokens),
            step_count=result.steps,
            row_count=result.rows,
            queue_seconds=result.queue_seconds,
            search_seconds=result.search_seconds,
            text_options=_options_message(request.text_options),
            search=_options_message(request.options),
            model_revision=lane.engine.ready.revision if lane else "",
            precision=lane.engine.ready.precision if lane else "",
            glossary_terms=result.glossary_terms,
        )
    )
    if request.pivot:
        message.pivot.model, message.pivot.text = request.pivot.model, result.english
        message.pivot.language = request.pivot.first[1]
    if result.detected:
        message.language, message.language_probability, message.no_speech_probability = (
            result.detected
        )
        if request.detection or not request.languages:  # otherwise it has the model's own tag
            message.text_options.source_language = message.language
    if request.detection:
        message.text_options.model = ""  # none had a part in it


def model_message(model: ServedModel) -> service_pb2.ModelInfo:
    engine, card = model.running, model.card
    state = "LOADED" if engine else "ON_DISK" if model.is_on_disk else "IN_CATALOG"
    return service_pb2.ModelInfo(
        name=model.name,
        state=f"MODEL_STATE_{state}",
        catalog=model.catalog,
        revision=model.revision,
        architecture=card.architecture,
        backend=engine.ready.backend if engine else "",
        precision=engine.ready.precision if engine else "",
        language_pairs=[
            service_pb2.LanguagePairs(source_languages=froms, target_languages=tos)
            for froms, tos in card.language_groups
        ],
        defaults=_options_message(model.options({})),
        generates=bool(card.language_model),
        chat=bool(card.language_model and card.language_model.chat),
        max_source_tokens=card.max_source_tokens,
        max_output_tokens=card.max_output_tokens,
        speech_languages=sorted(card.speech.languages) if card.speech else (),
        max_audio_seconds=card.speech.window_rows * card.speech.row_seconds if card.speech else 0,
        choice_lists={file.name: file.size for file in model.settings.choice_lists},
        activity=service_pb2.Activity(**engine.activity._asdict()) if engine else None,
    )


@lru_cache(maxsize=64)
def _options_message(options: SearchOptions | TextOptions) -> Any:
    kind = getattr(options_pb2, type(options).__name__)
    return kind(**{field.name: getattr(options, field.name) for field in fields(options)})


def _fill_segment(message: decoding_pb2.Segment, update: Update) -> None:
    message.index = update.segment
    message.start, message.end = update.span


def _fill_hypothesis(
    message: decoding_pb2.FinishedHypothesis | decoding_pb2.PairLikelihood, hypothesis: Hypothesis
) -> None:
    message.log_probability, message.score = hypothesis.log_prob, hypothesis.score
    add_token, add_word = message.tokens.add, message.words.add
    tokens = zip(hypothesis.tokens, hypothesis.token_texts, hypothesis.token_log_probs, strict=True)
    for token, text, log_prob in tokens:
        add_token(id=token, text=text, log_probability=log_prob)
    for start, end, probability, source, seconds, language in hypothesis.words:
        word = add_word(
            text=hypothesis.text[start:end], start=start, end=end, probability=probability
        )
        if source:
            word.source.start, word.source.end = source
        if seconds:
            word.start_seconds, word.end_seconds = seconds
            word.language = language


def _fill_warnings(message: Any, result: Result) -> None:
    for kind, text in result.warnings:
        message.warnings.add(kind=kind, message=text)


def _fill_trace_step(message: decoding_pb2.TraceStep, shown: ShownStep) -> None:
    for one, text in zip(shown.candidates, shown.texts, strict=True):
        token = decoding_pb2.Token(id=one.token, text=text, log_probability=one.token_log_prob)
        message.candidates.add(
            parent=one.parent,
            token=token,
            log_probability=one.log_prob,
            score=one.score,
            fate=one.fate,
            is_end=one.is_end,
        )
