"""The model's probability of an output that the caller gives."""

import asyncio
from dataclasses import replace

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.inputs.document import Document
from livebeam_server.pipelines.inputs.prompting import is_slow_to_read
from livebeam_server.pipelines.outputs.results import Result, result_of
from livebeam_server.pipelines.request import Request


async def likelihood_of(
    source: str, output: str | tuple[int, ...], request: Request, lane: Lane
) -> Result:
    await lane.pause()
    # A result's tokens answer a protected source. A user's own text has no stand-ins.
    request = replace(request, protect=request.protect and not isinstance(output, str))
    read = Document(source, request, lane.engine.ready, lane.engine.tokenizer).with_output
    part = (
        await asyncio.to_thread(read, output) if is_slow_to_read(source, request) else read(output)
    )
    assert part.segment
    mailbox = await lane.submit(part.segment)
    return await result_of(part, await mailbox.found(), lane)
