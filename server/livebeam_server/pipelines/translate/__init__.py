"""The pipeline of a translation: a text becomes sentences, and each of those a segment."""

from collections.abc import Iterator

from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import SegmentOutput
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.translate.document import Document
from livebeam_server.pipelines.translate.icu import with_icu_messages
from livebeam_server.pipelines.translate.output import SentenceOutput
from livebeam_server.pipelines.translate.pivot import through_english
from livebeam_server.pipelines.translate.sentence import SentenceMaker


def translate(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    return with_icu_messages(_sentences, text, request, lanes)


def _sentences(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    if request.pivot:
        return through_english(text, request, request.pivot, lanes)
    lane = lanes[request.text_options.model]
    document = Document(text, request, SentenceMaker(request, lane.engine))
    return document.outputs(lambda sentence: SentenceOutput(sentence, lane), lane)
