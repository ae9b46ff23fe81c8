"""Segments for the benchmarks that drive an engine's scheduler directly."""

from types import SimpleNamespace
from typing import Any

from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Segment
from livebeam_server.pipelines.declared_options import StreamOptions, TextOptions
from livebeam_server.pipelines.request import BEAM, TRACE, Request
from livebeam_server.pipelines.translate import translate
from livebeam_server.search.options import resolve_options


def segments_of(
    loaded: LoadedModel, sources: list[str], language: str, asked: Any, *, traced: bool = False
) -> list[Segment]:
    options = resolve_options(asked, {}, loaded.card.max_output_tokens)
    text_options = TextOptions("", "en", language, split=False, protect=False)
    request = Request(text_options, options, stream=StreamOptions(TRACE if traced else BEAM))
    lanes: Any = {"": SimpleNamespace(engine=loaded)}
    outputs = (output for source in sources for output in translate(source, request, lanes))
    return [output.segment for output in outputs if output.segment]
