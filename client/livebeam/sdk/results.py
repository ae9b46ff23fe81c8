"""What the unary calls return. The parts within are the contract's own messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from livebeam.sdk.status import item_error
from livebeam.v1 import decoding_pb2
from livebeam.v1.decoding_pb2 import PairLikelihood, Result, ResultWarning


@dataclass(frozen=True, slots=True)
class Translation:
    """A whole text's best translation, and the result of each of its segments."""

    text: str
    results: Sequence[Result] = field(repr=False)
    request_id: str = field(default="", repr=False, compare=False)

    @property
    def warnings(self) -> list[ResultWarning]:
        """Those of all segments: output that was cut, characters that were unreadable, and such."""
        return [warning for result in self.results for warning in result.warnings]


def only_translation(response: decoding_pb2.TranslateResponse, request_id: str) -> Translation:
    (item,) = response.translations
    if item.HasField("error"):
        raise item_error(item.error, request_id)
    return Translation(item.text, tuple(item.results), request_id)


def only_likelihood(response: decoding_pb2.LikelihoodResponse, request_id: str) -> PairLikelihood:
    (item,) = response.likelihoods
    if item.HasField("error"):
        raise item_error(item.error, request_id)
    return item
