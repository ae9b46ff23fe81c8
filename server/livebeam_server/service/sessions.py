"""The Live call: turns its messages into a session's input, and its updates into messages."""

import asyncio
import struct
import zlib
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from livebeam.v1 import live_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.declared_options import SessionOptions
from livebeam_server.pipelines.live.session import Session
from livebeam_server.pipelines.live.state import Checkpoint, decoded
from livebeam_server.pipelines.live.updates import Flush, Input, TextInput, TrackUpdate
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.planning.plans import checked_glossary
from livebeam_server.planning.pool import ModelPool
from livebeam_server.planning.sessions import AskedSession, SessionModels
from livebeam_server.service.admission import Admission
from livebeam_server.service.calls import LOGGED_CHARACTERS, Call
from livebeam_server.service.requests import parsed, set_in, steering_in

_MAX_INPUT_BYTES = 32 << 20  # in one message: over a quarter of an hour of audio


async def serve_session(call: Call, pool: ModelPool, limits: Limits, admission: Admission) -> None:
    async def write(update: TrackUpdate, checkpoint: Checkpoint | None) -> None:
        message = _message(update)
        if checkpoint:
            seal.close(checkpoint, message.checkpoint)
        await call.write(message)

    with ExitStack() as held:
        held.enter_context(admission.session())
        call.is_waiting = lambda: True
        first = await _read(call)
        if not (first and first.HasField("start")):
            message = "a session's first message must be its start"
            raise RequestError(Reason.INVALID_FIELD, message, "start")
        start, seal, checkpoint = first.start, _Seal(first.start), None
        steering = steering_in(start.steering)
        options = SessionOptions(**set_in(start.session))
        glossaries = {
            target: await asyncio.to_thread(checked_glossary, steering.glossary, limits, target)
            for target in options.target_languages[: limits.max_tracks] or [""]
        }
        asked = AskedSession(options, set_in(start.search), steering, glossaries)
        choose = partial(SessionModels, pool, limits, asked, admission.rows, held)
        own = await pool.registry.widening(choose)
        if start.HasField("checkpoint"):
            seal.open(given := start.checkpoint)
            checkpoint = decoded(given.state, given.revisions, [*own.plan.targets])
        session = Session(replace(own.plan, checkpoint=checkpoint), own, write)
        call.is_waiting = lambda: call.reading and session.has_caught_up
        try:
            await session.run(seal.with_same_text(_inputs(call, limits)))
        finally:
            call.model, call.is_waiting = own.names, None


class _Seal:
    """Ties a checkpoint to its session's options and text, and shows damage.

    It has no secret, so any replica can check it. A forger spoils only its own session.
    """

    # CRC-32 of all that follows and of the checkpoint's other fields; of the options; of the
    # text that was used; and that text's length.
    _HEADER = struct.Struct("<4I")

    def __init__(self, start: live_pb2.SessionStart) -> None:
        groups = start.session, start.search, start.steering
        serialized = [group.SerializeToString(deterministic=True) for group in groups]
        self._options_crc = zlib.crc32(b"|".join(serialized))
        self._text_crc = self._text_length = 0

    def close(self, checkpoint: Checkpoint, message: live_pb2.Checkpoint) -> None:
        text = checkpoint.used_text
        header = self._HEADER.pack(0, self._options_crc, zlib.crc32(text.encode()), len(text))
        message.position, message.revisions = checkpoint.position, checkpoint.revisions
        message.state = header + checkpoint.encoded()
        message.state = _checksum(message) + message.state[4:]

    def open(self, message: live_pb2.Checkpoint) -> None:
        """Leaves only the session's own state in the message."""
        if len(message.state) < self._HEADER.size or message.state[:4] != _checksum(message):
            raise _bad_checkpoint("damaged, or was not made by this version of the server")
        _, options_crc, self._text_crc, self._text_length = self._HEADER.unpack_from(message.state)
        if options_crc != self._options_crc:
            raise _bad_checkpoint("from a session with other options")
        message.state = message.state[self._HEADER.size :]

    async def with_same_text(self, inputs: AsyncIterator[Input]) -> AsyncIterator[Input]:
        """The inputs, which must begin with the text that the checkpoint has used."""
        error = _bad_checkpoint("from a session with other text: send the same from its position")
        crc, awaited = 0, self._text_length
        async for each in inputs:
            if awaited and isinstance(each, TextInput):
                text = each.text[:awaited]
                crc, awaited = zlib.crc32(text.encode(), crc), awaited - len(text)
                if each.replace or (not awaited and crc != self._text_crc):
                    raise error
            yield each
        if awaited:
            raise error


def _checksum(message: live_pb2.Checkpoint) -> bytes:
    fields = struct.pack("<dq", message.position, message.revisions)
    return zlib.crc32(fields + message.state[4:]).to_bytes(4, "little")


def _bad_checkpoint(problem: str) -> RequestError:
    return RequestError(Reason.INVALID_FIELD, f"checkpoint is {problem}", "checkpoint")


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
    if serialized is None:
        return None
    if len(serialized) > _MAX_INPUT_BYTES:
        message = f"a session's message may have {_MAX_INPUT_BYTES >> 20} MiB: send it in pieces"
        raise RequestError(Reason.TOO_LARGE, message)
    return parsed(live_pb2.LiveRequest, serialized)


def _message(update: TrackUpdate) -> live_pb2.LiveResponse:
    message = live_pb2.LiveResponse(
        language=update.language,
        transcript=update.transcript,
        settled=update.settled,
        covered=update.covered,
        start=update.span[0],
        end=update.span[1],
        sentence_ended=update.sentence_ended,
        source_language=update.source_language,
    )
    for tail in update.tails:
        message.hypotheses.add(tail=tail)
    end = 0
    for word in update.words:
        text, end = word.text.lstrip(), end + len(word.text)
        added = message.words.add(text=text, start=end - len(text), end=end)
        added.probability, added.language = word.probability, word.language
        added.start_seconds, added.end_seconds = word.start, word.end
    for kind, text in update.warnings:
        message.warnings.add(kind=kind, message=text)
    return message
