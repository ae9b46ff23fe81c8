"""A scoring process: answers each serialized request with a response, or with a RequestError."""

import gc
import logging
import os
from dataclasses import asdict
from typing import Any, NoReturn

from google.protobuf.message import DecodeError

from livebeam.v1 import scoring_pb2
from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.scoring.explanation import Explanation, TokenizedText
from livebeam_server.scoring.options import ScoreOptions
from livebeam_server.scoring.request import ScoringRequest
from livebeam_server.scoring.scorer import MetricScore, SystemScores, score
from livebeam_server.service.score_pool import receive_in_parts, send_in_parts

log = logging.getLogger(__name__)

_FRAMING_BYTES = 8  # at most, for a message's tag and length


def _serve(channel: Channel) -> NoReturn:
    # Where cores are short, streams come first.
    os.nice(10)
    # A request makes a list for each segment, which the collector would scan again and again.
    gc.disable()
    gc.freeze()
    limits = channel.receive()
    while True:
        _serve_one(channel, limits)
        gc.collect()


def _serve_one(channel: Channel, limits: Limits) -> None:
    only_check, request = channel.receive(), receive_in_parts(channel)
    try:
        response = respond(request, limits, only_check=only_check)
    except RequestError as error:
        channel.send(error)
    except MemoryError:
        channel.send(RequestError(Reason.TOO_LARGE, "the request does not fit in memory"))
    except Exception:
        log.exception("a Score call failed")
        channel.send(RequestError(Reason.INTERNAL, "internal error; see the server's log"))
    else:
        send_in_parts(channel, response)


def respond(serialized: bytes, limits: Limits, *, only_check: bool = False) -> bytes:
    names, request = _parse(serialized, limits.max_score_segments)
    response, size = scoring_pb2.ScoreResponse(), 0
    if not only_check:
        for name, scores in zip(names, score(request), strict=True):
            size = _fill_system(response.systems.add(name=name), scores, size, limits)
    return response.SerializeToString()


def _parse(serialized: bytes, most: int) -> tuple[list[str], ScoringRequest]:
    try:
        request = scoring_pb2.ScoreRequest.FromString(serialized)
    except DecodeError:
        raise RequestError(Reason.INVALID_FIELD, "the message is not a ScoreRequest") from None
    if max([len(request.references), *(len(each.candidates) for each in request.systems)]) > most:
        message = f"one Score call takes at most {most:,} segments, and this one has more"
        raise RequestError(Reason.TOO_LARGE, message, "references")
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


def _fill_system(
    system: scoring_pb2.SystemScores, scores: SystemScores, size: int, limits: Limits
) -> int:
    """Takes the size of the response so far, in bytes, and returns it with this system's."""
    for result in scores.scores:
        _add_score(system, result)
    for warning in scores.warnings:
        system.warnings.add(**asdict(warning))
    size += system.ByteSize() + _FRAMING_BYTES
    _check_size(size, limits)
    for segment in scores.segments:
        message = system.segments.add(index=segment.index)
        for result in segment.scores:
            _add_score(message, result)
        if segment.explanation:
            _fill_explanation(message.explanation, segment.explanation)
        size += message.ByteSize() + _FRAMING_BYTES
        _check_size(size, limits)
    return size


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


if __name__ == "__main__":
    serve_parent(_serve)
