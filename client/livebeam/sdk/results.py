"""What the unary calls return. The parts within are the contract's own messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from livebeam.sdk.status import item_error
from livebeam.v1 import decoding_pb2
from livebeam.v1.decoding_pb2 import (
    FinishedHypothesis,
    PairLikelihood,
    Result,
    ResultWarning,
    StopReason,
)

_MOST_LINES, _MOST_WARNINGS, _MOST_CHARACTERS = 6, 2, 80


@dataclass(frozen=True, slots=True, repr=False)
class Translation:
    """A whole text's best translation, and the result of each of its segments."""

    text: str
    results: Sequence[Result]
    request_id: str = field(default="", compare=False)

    @property
    def warnings(self) -> list[ResultWarning]:
        """Those of all segments: output that was cut, characters that were unreadable, and such."""
        return [warning for result in self.results for warning in result.warnings]

    def __repr__(self) -> str:
        """The text, with any alternatives and warnings under it."""
        lines = [f"Translation(text={self.text!r})"]
        lines += [line for one in self.results if len(one.hypotheses) > 1 for line in _ranking(one)]
        return _few(lines, self.warnings)


def _ranking(result: Result) -> list[str]:
    ranked = enumerate(result.hypotheses, 1)
    return [f"{rank:>3}. {one.score:7.3f}  {_short(one.text)}" for rank, one in ranked]


def _few(lines: list[str], warnings: Iterable[ResultWarning]) -> str:
    def cut(lines: list[str], most: int) -> list[str]:
        return [*lines[:most], f"     and {len(lines) - most} more"] if lines[most + 1 :] else lines

    warned = [f"  warning: {one.message}" for one in warnings]
    return "\n".join([*cut(lines, _MOST_LINES), *cut(warned, _MOST_WARNINGS)])


def _short(text: str) -> str:
    return repr(text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…")


def _result_summary(result: Result) -> str:
    reason = StopReason.Name(result.stop_reason).removeprefix("STOP_REASON_")
    title = f"Result(stop_reason={reason}, step_count={result.step_count})"
    return _few([title, *_ranking(result)], result.warnings)


def _hypothesis_summary(one: FinishedHypothesis) -> str:
    return f"FinishedHypothesis(text={one.text!r}, {_figures(one)}, truncated={one.truncated})"


def _likelihood_summary(one: PairLikelihood) -> str:
    if one.HasField("error"):
        return f"PairLikelihood(error={one.error.message!r})"
    return _few([f"PairLikelihood({_figures(one)})"], one.warnings)


def _figures(one: FinishedHypothesis | PairLikelihood) -> str:
    log_probability = f"log_probability={one.log_probability:.3f}"
    return f"score={one.score:.3f}, {log_probability}, {len(one.tokens)} tokens"


# Protobuf would print several lines for each token and each word. `json_line` gives all of those.
for _kind, _summary in (
    (Result, _result_summary),
    (FinishedHypothesis, _hypothesis_summary),
    (PairLikelihood, _likelihood_summary),
):
    for _method in ("__repr__", "__str__"):
        setattr(_kind, _method, _summary)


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
