"""The SDK's scoring side: what `Client` and `AsyncClient` send to Score, and what they return."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict

from livebeam.sdk.protobuf import is_repeated
from livebeam.v1 import scoring_pb2
from livebeam.v1.scoring_pb2 import ConfidenceInterval, Explanation

Candidates = Iterable[str]
# For each segment, its references. None, like a blank one, is absent.
References = Iterable[Iterable[str | None]]
Systems = Mapping[str, Candidates] | Iterable[Candidates]


class ScoreOptions(TypedDict, total=False):
    """The keywords of `score` and `compare`. scoring.proto gives their meanings and ranges."""

    metrics: Sequence[str] | None
    per_segment: bool | None
    segment_indices: Sequence[int] | None
    worst: int | None
    explain: bool | None
    tokenizer: str | None
    target_language: str | None
    lowercase: bool | None
    normalize: Literal["nfc", "nfkc"] | None
    max_order: int | None
    brevity: Literal["exponential", "linear"] | None
    smoothing: Literal["exp", "floor", "add-k", "none"] | None
    smoothing_value: float | None
    effective_order: bool | None
    chrf_char_order: int | None
    chrf_word_order: int | None
    chrf_beta: int | None
    chrf_lowercase: bool | None
    chrf_whitespace: bool | None
    chrf_eps_smoothing: bool | None
    ter_case_sensitive: bool | None
    ter_normalized: bool | None
    ter_no_punct: bool | None
    ter_asian_support: bool | None
    wer_normalized: bool | None
    sentencepiece_model: bytes | None
    resamples: int | None
    seed: int | None


class ScoreWarning(UserWarning):
    """A reason to doubt a score, such as a tokenizer that does not suit the language."""


class MetricNotRequestedError(KeyError, AttributeError):
    """A score was read that the call did not ask for."""

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricScore:
    """The fields of the contract's MetricScore. One that does not apply is None, and never 0."""

    metric: str = ""
    score: float = 0.0
    signature: str = ""
    interval: ConfidenceInterval | None = None
    p_value: float | None = None
    matches: Sequence[int] = ()
    totals: Sequence[int] = ()
    precisions: Sequence[float] = ()
    brevity_penalty: float | None = None
    candidate_length: int | None = None
    reference_length: int | None = None
    precision: float | None = None
    recall: float | None = None
    edits: int | None = None
    mean_reference_length: float | None = None


def _metric_score(message: scoring_pb2.MetricScore) -> MetricScore:
    given: dict[str, Any] = {
        field.name: list(value) if is_repeated(field) else value
        for field, value in message.ListFields()
    }
    return MetricScore(**given)


class _ByMetric(Mapping[str, MetricScore]):
    """Scores by metric name. A metric that was not asked for raises, and never reads as 0."""

    def __init__(self, scores: Iterable[scoring_pb2.MetricScore]) -> None:
        self._scores = {score.metric: _metric_score(score) for score in scores}

    def __getitem__(self, metric: str) -> MetricScore:
        if metric not in self._scores:
            raise MetricNotRequestedError(f"{metric} was not computed: pass metrics=[{metric!r}]")
        return self._scores[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        scores = ", ".join(f"{metric} {score.score:.2f}" for metric, score in self.items())
        return f"<{type(self).__name__}: {scores}>"

    @property
    def bleu(self) -> MetricScore:
        return self["bleu"]

    @property
    def chrf(self) -> MetricScore:
        return self["chrf"]

    @property
    def chrf_plus_plus(self) -> MetricScore:
        return self["chrf++"]

    @property
    def accuracy(self) -> MetricScore:
        return self["accuracy"]

    @property
    def prf(self) -> MetricScore:
        return self["prf"]

    @property
    def ter(self) -> MetricScore:
        return self["ter"]

    @property
    def wer(self) -> MetricScore:
        return self["wer"]


class SegmentScores(_ByMetric):
    """One segment's scores."""

    def __init__(self, message: scoring_pb2.SegmentScores) -> None:
        super().__init__(message.scores)
        self.index: int = message.index
        self.explanation: Explanation | None = (
            message.explanation if message.HasField("explanation") else None
        )


class Scores(_ByMetric):
    """One system's scores: `scores.bleu.score`, or `scores["chrf++"].score`."""

    def __init__(self, message: scoring_pb2.SystemScores) -> None:
        super().__init__(message.scores)
        self.message = message
        self.name: str = message.name
        self.warnings: list[scoring_pb2.ScoreWarning] = list(message.warnings)

    @cached_property
    def segments(self) -> list[SegmentScores]:
        """Those chosen by `per_segment`, `segment_indices`, `worst` or `explain`."""
        return [SegmentScores(segment) for segment in self.message.segments]


def named_systems(systems: Systems) -> list[tuple[str, Candidates]]:
    if isinstance(systems, Mapping):
        return list(systems.items())
    listed = _as_list(systems, "systems", "lists of candidates")
    return [(f"system {number}", system) for number, system in enumerate(listed, 1)]


def score_request(
    systems: list[tuple[str, Candidates]], references: References, options: ScoreOptions
) -> scoring_pb2.ScoreRequest:
    request = scoring_pb2.ScoreRequest()
    for keyword, value in options.items():
        _set_option(request, keyword, value)
    for name, candidates in systems:
        where = f"the candidates of {name!r}" if name else "candidates"
        texts = _as_list(candidates, where, "strings, one for each segment")
        try:
            request.systems.add(name=name, candidates=texts)
        except (TypeError, ValueError):
            _check_texts(texts, where)
            raise
    add = request.references.add
    for index, segment in enumerate(_as_list(references, "references", "lists of strings")):
        if type(segment) is not list:
            segment = _as_list(segment, f"references[{index}]", "that segment's references")
        try:
            add().texts.extend(segment)
        except (TypeError, ValueError):
            texts = ["" if text is None else text for text in segment]
            _check_texts(texts, f"references[{index}]")
            request.references[index].texts[:] = texts
    return request


def _set_option(request: scoring_pb2.ScoreRequest, keyword: str, value: Any) -> None:
    if keyword not in ScoreOptions.__annotations__:
        known = ", ".join(ScoreOptions.__annotations__)
        raise TypeError(f"unknown scoring option {keyword!r}; the options are {known}")
    if value is None:
        return
    if keyword in ("metrics", "segment_indices"):
        value = _as_list(value, keyword, "names" if keyword == "metrics" else "integers")
    target = request if keyword in request.DESCRIPTOR.fields_by_name else request.options
    try:
        if isinstance(value, list) and keyword in ("metrics", "segment_indices"):
            getattr(target, keyword).extend(value)
        else:
            setattr(target, keyword, value)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{keyword} cannot be {value!r:.60}: {error!s:.100}") from None


def _as_list(items: Any, name: str, content: str) -> list[Any]:
    # A string is iterable too, and would be scored letter by letter.
    if isinstance(items, str):
        raise TypeError(f"{name} must be a list of {content}, not a string: put it in [ ]")
    if isinstance(items, bytes | Mapping) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list of {content}, not {type(items).__name__}")
    return list(items)


def _check_texts(texts: list[Any], name: str) -> None:
    """Names the item that protobuf refused."""
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            kind = type(text).__name__
            raise TypeError(f"item {index} of {name} must be a string, not {kind}") from None
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"item {index} of {name} has a lone surrogate") from None


def scores_in(response: scoring_pb2.ScoreResponse) -> list[Scores]:
    results = [Scores(system) for system in response.systems]
    for scores in results:
        for warning in scores.warnings:
            text = f"{scores.name}: {warning.message}" if scores.name else warning.message
            if warning.field:
                value = True if warning.value == "true" else warning.value
                text += f" Pass {warning.field}={value!r}."
            warnings.warn(text, ScoreWarning, stacklevel=3)
    return results
