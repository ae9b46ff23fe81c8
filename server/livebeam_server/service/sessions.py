"""The Live call: turns its messages into a session's input, and its updates into messages."""

from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack

from livebeam.v1 import live_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.live.session import Session
from livebeam_server.pipelines.live.state import Checkpoint
from livebeam_server.pipelines.live.updates import Flush, Input, TextInput, TrackUpdate
from livebeam_server.planning.checks import check_size, parsed
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import ServedModel
from livebeam_server.planning.sessions import SessionModels
from livebeam_server.service.admission import Admission
from livebeam_server.service.calls import LOGGED_CHARACTERS, Call


async def serve_session(
    call: Call, models: Sequence[ServedModel], limits: Limits, admission: Admission
) -> None:
    async def write(update: TrackUpdate, checkpoint: Checkpoint | None) -> None:
        await call.write(_message(update, checkpoint))

    with ExitStack() as held:
        held.enter_context(admission.session())
        call.is_waiting = lambda: True
        first = await _read(call)
        if not (first and first.HasField("start")):
            message = "a session's first message must be its start"
            raise RequestError(Reason.INVALID_FIELD, message, "start")
        own = await SessionModels.checked(models, limits, first.start, admission, held)
        session = Session(own.plan, own, write)
        call.is_waiting = lambda: call.reading and session.has_caught_up
        try:
            await session.run(_inputs(call, limits))
        finally:
            call.model, call.is_waiting = own.names, None


async def _inputs(call: Call, limits: Limits) -> AsyncIterator[Input]:
    while (request := await _read(call)) is not None and not request.finish:
        match request.WhichOneof("input"):
            case "text":
                text = request.text.text
                check_size("text", len(text), limits.max_text_length, "characters")
                call.text += text[: LOGGED_CHARACTERS - len(call.text)]
                yield TextInput(text, request.text.replace)
            case "audio":
                yield request.audio
            case "flush" if request.flush:
                yield Flush()
            case "start":
                message = "a session has only one start, which is its first message"
                raise RequestError(Reason.INVALID_FIELD, message, "start")


async def _read(call: Call) -> live_pb2.LiveRequest | None:
    serialized = await call.read()
    return None if serialized is None else parsed(live_pb2.LiveRequest, serialized)


def _message(update: TrackUpdate, checkpoint: Checkpoint | None) -> live_pb2.LiveResponse:
    message = live_pb2.LiveResponse(
        language=update.language,
        transcript=update.transcript,
        settled=update.settled,
        covered=update.covered,
        start=update.span[0],
        end=update.span[1],
        sentence_ended=update.sentence_ended,
    )
    for tail in update.tails:
        message.hypotheses.add(tail=tail)
    end = 0
    for word in update.words:
        text, end = word.text.lstrip(), end + len(word.text)
        added = message.words.add(text=text, start=end - len(text), end=end)
        added.probability = word.probability
        added.start_seconds, added.end_seconds = word.start, word.end
    for kind, text in update.warnings:
        message.warnings.add(kind=kind, message=text)
    if checkpoint:
        message.checkpoint.position = checkpoint.position
        message.checkpoint.revisions = checkpoint.revisions
        message.checkpoint.state = checkpoint.encoded()
    return message
