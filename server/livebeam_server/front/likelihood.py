"""The model's probability of an output that the caller gives."""

from dataclasses import replace

from livebeam_server.front.document import Document
from livebeam_server.front.lane import Lane
from livebeam_server.front.request import Request
from livebeam_server.front.results import Result, result_of


async def likelihood_of(
    source: str, output: str | tuple[int, ...], request: Request, lane: Lane
) -> Result:
    await lane.pause()
    # A result's tokens answer a protected source. A user's own text has no stand-ins.
    request = replace(request, protect=request.protect and not isinstance(output, str))
    part = Document(source, request, lane.engine.ready, lane.engine.tokenizer).with_output(output)
    assert part.segment
    mailbox = await lane.submit(part.segment)
    return await result_of(part, await mailbox.found(), lane)
