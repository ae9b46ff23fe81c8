"""Segments for the benchmarks that drive an engine's scheduler directly."""

from typing import Any

from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Segment
from livebeam_server.pipelines.inputs.document import Document
from livebeam_server.pipelines.request import Request
from livebeam_server.search.options import resolve_options


def segments_of(
    loaded: LoadedModel, sources: list[str], language: str, asked: Any, *, traced: bool = False
) -> list[Segment]:
    options = resolve_options(asked, {}, loaded.card.max_output_tokens)
    request = Request(("en", language), options, watched=True, traced=traced)
    documents = (Document(source, request, loaded.ready, loaded.tokenizer) for source in sources)
    return [part.segment for document in documents for part in document.parts() if part]
