"""The model's probability of an output that the caller gives."""

from livebeam_server.front.document import Document
from livebeam_server.front.lane import Lane
from livebeam_server.front.request import Request
from livebeam_server.front.results import Result, result_of


async def likelihood_of(
    source: str, output: str | tuple[int, ...], request: Request, lane: Lane
) -> Result:
    await lane.pause()
    part = Document(source, request, lane.engine.ready, lane.engine.tokenizer).with_output(output)
    mailbox = await lane.submit(part.segment)
    return await result_of(part, await mailbox.found(), lane)
