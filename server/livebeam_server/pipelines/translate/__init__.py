"""The pipeline of a translation: a text becomes sentences, and each of those a segment."""

from collections.abc import Iterator

from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import SegmentOutput
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.translate.detection import from_each_language
from livebeam_server.pipelines.translate.document import Document, Translating
from livebeam_server.pipelines.translate.icu import with_icu_messages
from livebeam_server.pipelines.translate.output import SentenceOutput
from livebeam_server.pipelines.translate.pivot import through_english
from livebeam_server.pipelines.translate.sentence import SentenceMaker
from livebeam_server.text.formats import InputFormat, read
from livebeam_server.text.languages.identification import language_name, other_language
from livebeam_server.text.languages.tags import is_same_language


def translate(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    return with_icu_messages(_sentences, text, request, lanes)


def preload() -> None:
    """Loads what a first text of its kind would, so that none holds up a running server."""
    for input_format in InputFormat:
        read("00:00:00,000 --> 00:00:01,000", input_format)
    other_language("", "en")
    is_same_language("de", "fr")
    language_name("de")


def _sentences(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    if request.detection:
        return from_each_language(text, request, lanes, _translating)
    maker, output_for = _translating(request, lanes)
    return Document(text, request, maker).outputs(output_for, lanes[request.text_options.model])


def _translating(request: Request, lanes: Lanes) -> Translating:
    if request.pivot:
        return through_english(request, request.pivot, lanes)
    lane = lanes[request.text_options.model]
    return SentenceMaker(request, lane.engine), lambda sentence: SentenceOutput(sentence, lane)
