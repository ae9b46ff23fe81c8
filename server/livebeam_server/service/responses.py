"""Turns the front's values into messages. A large one is built in slices of the loop."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

from livebeam.v1 import decoding_pb2, options_pb2, service_pb2
from livebeam_server.common.source import ROW_SECONDS
from livebeam_server.pipelines.decoding import Update
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.outputs.results import Hypothesis, Result
from livebeam_server.pipelines.outputs.showing import ShownStep
from livebeam_server.planning.routing import ServedModel
from livebeam_server.search.options import SearchOptions
from livebeam_server.service.requests import Plan


async def update_message(
    update: Update, plan: Plan, lane: Lane, *, with_beam: bool
) -> decoding_pb2.DecodeResponse:
    message = decoding_pb2.DecodeResponse(step=update.step, settled=update.settled)
    _fill_segment(message.segment, update)
    if plan.request.options.temperature:
        message.seed = plan.request.options.seed
    if with_beam:
        add = message.hypotheses.add
        for (score, log_prob, _, finished), tail in zip(update.beam, update.tails, strict=True):
            add(tail=tail, log_probability=log_prob, score=score, finished=finished)
    for shown in update.trace:
        await lane.pause()
        _fill_trace_step(message.trace.add(step=shown.step), shown)
    if update.result:
        await fill_result(message.result, update, plan, lane)
    return message


async def fill_result(message: decoding_pb2.Result, update: Update, plan: Plan, lane: Lane) -> None:
    result, request, ready = update.result, plan.request, plan.model.engine.ready
    assert result
    _fill_segment(message.segment, update)
    for hypothesis in result.hypotheses:
        await lane.pause()
        added = message.hypotheses.add(text=hypothesis.text, truncated=hypothesis.truncated)
        added.held_back = hypothesis.held_back
        _fill_hypothesis(added, hypothesis)
    _fill_warnings(message, result)
    source_language, target_language = request.languages or ("", "")
    message.MergeFrom(
        decoding_pb2.Result(
            stop_reason=f"STOP_REASON_{result.stop_reason.name}",
            source_token_count=result.source_tokens,
            output_token_count=len(result.hypotheses[0].tokens),
            step_count=result.steps,
            row_count=result.rows,
            queue_seconds=result.queue_seconds,
            search_seconds=result.search_seconds,
            text_options=options_pb2.TextOptions(
                model=plan.model.name,
                source_language=source_language,
                target_language=target_language,
                split=request.split,
                protect=request.protect,
                raw=not (request.languages or request.chat),
                generate=request.generates or None,
                system=request.system,
                input_format=f"INPUT_FORMAT_{request.input_format.name}",
                paragraphs=request.paragraphs,
                alignments=request.alignments,
                strict=request.strict,
            ),
            search=_options_message(request.options),
            model_revision=ready.revision,
            precision=ready.precision,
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
        message.text_options.source_language = message.language


def likelihood_message(result: Result) -> decoding_pb2.PairLikelihood:
    message = decoding_pb2.PairLikelihood()
    _fill_hypothesis(message, result.hypotheses[0])
    _fill_warnings(message, result)
    return message


def model_message(model: ServedModel) -> service_pb2.ModelInfo:
    ready = model.engine.ready
    card = ready.card
    return service_pb2.ModelInfo(
        name=model.name,
        revision=ready.revision,
        architecture=card.architecture,
        backend=ready.backend,
        precision=ready.precision,
        language_pairs=[
            service_pb2.LanguagePairs(source_languages=froms, target_languages=tos)
            for froms, tos in card.language_groups
        ],
        defaults=_options_message(model.options({})),
        generates=bool(card.language_model),
        chat=bool(card.language_model and not isinstance(card.language_model.chat, str)),
        max_source_tokens=card.max_source_tokens,
        max_output_tokens=card.max_output_tokens,
        speech_languages=sorted(card.speech.languages) if card.speech else (),
        max_audio_seconds=card.speech.window_rows * ROW_SECONDS if card.speech else 0,
        activity=service_pb2.Activity(**model.engine.activity._asdict()),
    )


@lru_cache(maxsize=64)
def _options_message(options: SearchOptions) -> options_pb2.SearchOptions:
    return options_pb2.SearchOptions(**{f.name: getattr(options, f.name) for f in fields(options)})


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
    for start, end, probability, source, seconds in hypothesis.words:
        word = add_word(
            text=hypothesis.text[start:end], start=start, end=end, probability=probability
        )
        if source:
            word.source.start, word.source.end = source
        if seconds:
            word.start_seconds, word.end_seconds = seconds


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
