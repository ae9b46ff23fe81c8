"""Drives a real scheduler in this process, with the pipelines' reading of texts and of results."""

import asyncio
import socket
from contextlib import aclosing, asynccontextmanager
from dataclasses import fields, replace
from typing import NamedTuple

import pytest

from livebeam_server.common.channel import Unframer, frame
from livebeam_server.common.errors import RequestError
from livebeam_server.engine.messages import EngineSettings, Segment, TokenizerRead
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.pipelines.declared_options import StreamOptions, TextOptions
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.generate import generate
from livebeam_server.pipelines.request import BEAM, TRACE, Request
from livebeam_server.pipelines.streaming import stream
from livebeam_server.pipelines.translate import translate
from livebeam_server.search.options import SearchOptions, Steering


class IdleLane:
    def __init__(self, engine):
        self.engine = engine

    async def submit(self, segment):
        """The test takes the segment to a scheduler itself."""


class Text(NamedTuple):
    source: str
    request: Request

    @property
    def pipeline(self):
        return generate if self.request.text_options.generate else translate

    def part(self, loaded):
        """Its one segment's output."""
        (output,) = self.pipeline(*self, {"": IdleLane(loaded)})
        if self.request.text_options.generate and not output.segment:
            asyncio.run(output.submit())  # which renders the chat
        return output

    def updates(self, lane):
        return aclosing(stream(self.pipeline, *self, {"": lane}))


def text_with(source, languages, *, watched=False, traced=False, **settings):
    """Takes text and search options, steering and the request's own fields alike."""

    def taken(kind):
        return {f.name: settings.pop(f.name) for f in fields(kind) if f.name in settings}

    own = {"split": False, "protect": False} | taken(TextOptions)
    options = SearchOptions(**taken(SearchOptions))
    steering = Steering(raw=bool(own.get("raw")), **taken(Steering))
    text_options = TextOptions("", *languages or (), **own)
    view = StreamOptions(TRACE if traced else BEAM) if watched or traced else None
    settings = {"stream": view, "cache_scope": b""} | settings
    return Text(source, Request(text_options, options, steering, **settings))


def readable(outcome, part, loaded):
    if isinstance(outcome, RequestError):
        return outcome
    with pytest.raises(StopIteration) as done:  # it has nothing to wait for
        part.read(outcome).send(None)
    return done.value.value


def run(loaded, texts, starts=None, max_rows=256, scheduler=None):
    """Submits each text before the step given in `starts`. Returns the results, and the reports."""
    scheduler, starts = scheduler or Scheduler(loaded, max_rows), starts or [0] * len(texts)
    parts, outcomes, reports = [text.part(loaded) for text in texts], {}, []
    while len(outcomes) < len(texts):
        for index, start in enumerate(starts):
            if start == len(reports):
                scheduler.submit(replace(parts[index].segment, id=index, call=index))
        reports.append(scheduler.step())
        outcomes |= reports[-1].outcomes
    return [readable(outcomes[index], part, loaded) for index, part in enumerate(parts)], reports


@asynccontextmanager
async def engine_of(loaded):
    """The engine's loop as a task, which takes one step each time that the others have run."""
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=theirs)
    scheduler, unframer = Scheduler(loaded, 256), Unframer()

    async def listen():
        while data := await reader.read(1 << 16):
            for message in unframer.feed(data):
                is_segment = isinstance(message, Segment)
                scheduler.submit(message) if is_segment else scheduler.cancel(message.id)

    async def step():
        while True:
            if not scheduler.idle:
                writer.write(frame(scheduler.step()))
            await turns(4)

    writer.write(frame(TokenizerRead(loaded.tokenizer)) + frame(loaded.ready))
    tasks = [asyncio.create_task(listen()), asyncio.create_task(step())]
    engine = await Engine.connect(ours, EngineSettings("toy", "float32", 1, 1 << 20, 256))
    try:
        yield engine
    finally:
        for task in tasks:
            task.cancel()
        writer.close()
        await engine.gone.wait()


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)
