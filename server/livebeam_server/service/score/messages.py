"""Turns the Score call's messages into the scorer's values, and back. Runs in a worker."""

from dataclasses import asdict
from typing import Any

from google.protobuf.message import DecodeError

from livebeam.v1 import scoring_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.scoring.explanation import Explanation, TokenizedText
from livebeam_server.scoring.options import ScoreOptions
from livebeam_server.scoring.request import ScoringRequest
from livebeam_server.scoring.scorer import MetricScore, SystemScores, score
from livebeam_server.service.score.size import check_segments


def respond(serialized: bytes, limits: Limits) -> bytes:
    names, request = _parse(serialized, limits.max_score_segments)
    # Messages that are joined are merged, so each system is serialized and freed in its turn.
    parts: list[bytes] = []
    for name, scores in zip(names, score(request), strict=True):
        parts.append(_serialize(name, scores, sum(map(len, parts)), limits))
    return b"".join(parts)


def _parse(serialized: bytes, max_segments: int) -> tuple[list[str], ScoringRequest]:
    try:
        request = scoring_pb2.ScoreRequest.FromString(serialized)
    except DecodeError:
        raise RequestError(Reason.INVALID_FIELD, "the message is not a ScoreRequest") from None
    segments = max([len(request.references), *(len(s.candidates) for s in request.systems)])
    check_segments(segments, max_segments)
    parsed = ScoringRequest(
        systems=[system.candidates[:] for system in request.systems],
        references=[references.texts[:] for references in request.references],
        metrics=request.metrics[:] or ["bleu"],
        options=ScoreOptions(
            **{field.name: value for field, value in request.options.ListFields()}
        ),
        per_segment=request.per_segment,
        segment_indices=request.segment_indices[:],
        worst=request.worst,
        explain=request.explain,
    )
    return [system.name for system in request.systems], parsed


def _serialize(name: str, scores: SystemScores, earlier_bytes: int, limits: Limits) -> bytes:
    response = scoring_pb2.ScoreResponse()
    system = response.systems.add(name=name)
    for result in scores.scores:
        _add_score(system, result)
    for warning in scores.warnings:
        system.warnings.add(**asdict(warning))
    size = earlier_bytes + response.ByteSize()
    _check_size(size, limits)
    for segment in scores.segments:
        message = system.segments.add(index=segment.index)
        for result in segment.scores:
            _add_score(message, result)
        if segment.explanation:
            _fill_explanation(message.explanation, segment.explanation)
        size += message.ByteSize() + 8  # with its tag and length
        _check_size(size, limits)
    return response.SerializeToString()


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.max_message_bytes:
        raise RequestError(
            Reason.TOO_LARGE,
            f"the scores would pass the limit of {limits.max_message_mb} MiB for a response; ask"
            " for fewer segments, systems or metrics",
            "per_segment",
        )


def _add_score(
    parent: scoring_pb2.SystemScores | scoring_pb2.SegmentScores, result: MetricScore
) -> None:
    parent.scores.add(
        metric=result.metric,
        signature=result.signature,
        interval=asdict(result.interval) if result.interval else None,
        p_value=result.p_value,
        **result.figures,
    )


def _fill_explanation(message: scoring_pb2.Explanation, explanation: Explanation) -> None:
    _fill_text(message.candidate, explanation.candidate)
    for reference in explanation.references:
        _fill_text(message.references.add(), reference)
    add: Any = message.ngrams.add
    for order, start, outcome, index, at in explanation.ngrams:
        add(order=order, start=start, outcome=outcome, reference=index, reference_start=at)
    message.closest_reference = explanation.closest_reference
    message.length_cost = explanation.length_cost


def _fill_text(message: scoring_pb2.TokenizedText, text: TokenizedText) -> None:
    message.text = text.text
    for token in text.tokens:
        message.tokens.add(**token._asdict())
