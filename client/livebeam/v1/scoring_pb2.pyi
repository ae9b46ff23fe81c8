from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NgramOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NGRAM_OUTCOME_UNSPECIFIED: _ClassVar[NgramOutcome]
    NGRAM_OUTCOME_MATCHED: _ClassVar[NgramOutcome]
    NGRAM_OUTCOME_CLIPPED: _ClassVar[NgramOutcome]
    NGRAM_OUTCOME_UNMATCHED: _ClassVar[NgramOutcome]
NGRAM_OUTCOME_UNSPECIFIED: NgramOutcome
NGRAM_OUTCOME_MATCHED: NgramOutcome
NGRAM_OUTCOME_CLIPPED: NgramOutcome
NGRAM_OUTCOME_UNMATCHED: NgramOutcome

class ScoreRequest(_message.Message):
    __slots__ = ("systems", "references", "metrics", "options", "per_segment", "segment_indices", "worst", "explain")
    SYSTEMS_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PER_SEGMENT_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_INDICES_FIELD_NUMBER: _ClassVar[int]
    WORST_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    systems: _containers.RepeatedCompositeFieldContainer[System]
    references: _containers.RepeatedCompositeFieldContainer[References]
    metrics: _containers.RepeatedScalarFieldContainer[str]
    options: ScoreOptions
    per_segment: bool
    segment_indices: _containers.RepeatedScalarFieldContainer[int]
    worst: int
    explain: bool
    def __init__(self, systems: _Optional[_Iterable[_Union[System, _Mapping]]] = ..., references: _Optional[_Iterable[_Union[References, _Mapping]]] = ..., metrics: _Optional[_Iterable[str]] = ..., options: _Optional[_Union[ScoreOptions, _Mapping]] = ..., per_segment: _Optional[bool] = ..., segment_indices: _Optional[_Iterable[int]] = ..., worst: _Optional[int] = ..., explain: _Optional[bool] = ...) -> None: ...

class System(_message.Message):
    __slots__ = ("name", "candidates")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    name: str
    candidates: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., candidates: _Optional[_Iterable[str]] = ...) -> None: ...

class References(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class ScoreOptions(_message.Message):
    __slots__ = ("tokenizer", "target_language", "lowercase", "normalize", "max_order", "brevity", "smoothing", "smoothing_value", "effective_order", "chrf_char_order", "chrf_word_order", "chrf_beta", "chrf_lowercase", "chrf_whitespace", "chrf_eps_smoothing", "resamples", "seed", "ter_case_sensitive", "ter_normalized", "ter_no_punct", "ter_asian_support", "wer_normalized", "sentencepiece_model")
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    LOWERCASE_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    MAX_ORDER_FIELD_NUMBER: _ClassVar[int]
    BREVITY_FIELD_NUMBER: _ClassVar[int]
    SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    SMOOTHING_VALUE_FIELD_NUMBER: _ClassVar[int]
    EFFECTIVE_ORDER_FIELD_NUMBER: _ClassVar[int]
    CHRF_CHAR_ORDER_FIELD_NUMBER: _ClassVar[int]
    CHRF_WORD_ORDER_FIELD_NUMBER: _ClassVar[int]
    CHRF_BETA_FIELD_NUMBER: _ClassVar[int]
    CHRF_LOWERCASE_FIELD_NUMBER: _ClassVar[int]
    CHRF_WHITESPACE_FIELD_NUMBER: _ClassVar[int]
    CHRF_EPS_SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    RESAMPLES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TER_CASE_SENSITIVE_FIELD_NUMBER: _ClassVar[int]
    TER_NORMALIZED_FIELD_NUMBER: _ClassVar[int]
    TER_NO_PUNCT_FIELD_NUMBER: _ClassVar[int]
    TER_ASIAN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    WER_NORMALIZED_FIELD_NUMBER: _ClassVar[int]
    SENTENCEPIECE_MODEL_FIELD_NUMBER: _ClassVar[int]
    tokenizer: str
    target_language: str
    lowercase: bool
    normalize: str
    max_order: int
    brevity: str
    smoothing: str
    smoothing_value: float
    effective_order: bool
    chrf_char_order: int
    chrf_word_order: int
    chrf_beta: int
    chrf_lowercase: bool
    chrf_whitespace: bool
    chrf_eps_smoothing: bool
    resamples: int
    seed: int
    ter_case_sensitive: bool
    ter_normalized: bool
    ter_no_punct: bool
    ter_asian_support: bool
    wer_normalized: bool
    sentencepiece_model: bytes
    def __init__(self, tokenizer: _Optional[str] = ..., target_language: _Optional[str] = ..., lowercase: _Optional[bool] = ..., normalize: _Optional[str] = ..., max_order: _Optional[int] = ..., brevity: _Optional[str] = ..., smoothing: _Optional[str] = ..., smoothing_value: _Optional[float] = ..., effective_order: _Optional[bool] = ..., chrf_char_order: _Optional[int] = ..., chrf_word_order: _Optional[int] = ..., chrf_beta: _Optional[int] = ..., chrf_lowercase: _Optional[bool] = ..., chrf_whitespace: _Optional[bool] = ..., chrf_eps_smoothing: _Optional[bool] = ..., resamples: _Optional[int] = ..., seed: _Optional[int] = ..., ter_case_sensitive: _Optional[bool] = ..., ter_normalized: _Optional[bool] = ..., ter_no_punct: _Optional[bool] = ..., ter_asian_support: _Optional[bool] = ..., wer_normalized: _Optional[bool] = ..., sentencepiece_model: _Optional[bytes] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("systems",)
    SYSTEMS_FIELD_NUMBER: _ClassVar[int]
    systems: _containers.RepeatedCompositeFieldContainer[SystemScores]
    def __init__(self, systems: _Optional[_Iterable[_Union[SystemScores, _Mapping]]] = ...) -> None: ...

class SystemScores(_message.Message):
    __slots__ = ("name", "scores", "segments", "warnings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    scores: _containers.RepeatedCompositeFieldContainer[MetricScore]
    segments: _containers.RepeatedCompositeFieldContainer[SegmentScores]
    warnings: _containers.RepeatedCompositeFieldContainer[ScoreWarning]
    def __init__(self, name: _Optional[str] = ..., scores: _Optional[_Iterable[_Union[MetricScore, _Mapping]]] = ..., segments: _Optional[_Iterable[_Union[SegmentScores, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[ScoreWarning, _Mapping]]] = ...) -> None: ...

class SegmentScores(_message.Message):
    __slots__ = ("index", "scores", "explanation")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    index: int
    scores: _containers.RepeatedCompositeFieldContainer[MetricScore]
    explanation: Explanation
    def __init__(self, index: _Optional[int] = ..., scores: _Optional[_Iterable[_Union[MetricScore, _Mapping]]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ...) -> None: ...

class MetricScore(_message.Message):
    __slots__ = ("metric", "score", "signature", "interval", "p_value", "matches", "totals", "precisions", "brevity_penalty", "candidate_length", "reference_length", "precision", "recall", "edits", "mean_reference_length")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    PRECISIONS_FIELD_NUMBER: _ClassVar[int]
    BREVITY_PENALTY_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    EDITS_FIELD_NUMBER: _ClassVar[int]
    MEAN_REFERENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    metric: str
    score: float
    signature: str
    interval: ConfidenceInterval
    p_value: float
    matches: _containers.RepeatedScalarFieldContainer[int]
    totals: _containers.RepeatedScalarFieldContainer[int]
    precisions: _containers.RepeatedScalarFieldContainer[float]
    brevity_penalty: float
    candidate_length: int
    reference_length: int
    precision: float
    recall: float
    edits: int
    mean_reference_length: float
    def __init__(self, metric: _Optional[str] = ..., score: _Optional[float] = ..., signature: _Optional[str] = ..., interval: _Optional[_Union[ConfidenceInterval, _Mapping]] = ..., p_value: _Optional[float] = ..., matches: _Optional[_Iterable[int]] = ..., totals: _Optional[_Iterable[int]] = ..., precisions: _Optional[_Iterable[float]] = ..., brevity_penalty: _Optional[float] = ..., candidate_length: _Optional[int] = ..., reference_length: _Optional[int] = ..., precision: _Optional[float] = ..., recall: _Optional[float] = ..., edits: _Optional[int] = ..., mean_reference_length: _Optional[float] = ...) -> None: ...

class ConfidenceInterval(_message.Message):
    __slots__ = ("low", "high", "mean")
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    low: float
    high: float
    mean: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., mean: _Optional[float] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("candidate", "references", "ngrams", "closest_reference", "length_cost")
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    NGRAMS_FIELD_NUMBER: _ClassVar[int]
    CLOSEST_REFERENCE_FIELD_NUMBER: _ClassVar[int]
    LENGTH_COST_FIELD_NUMBER: _ClassVar[int]
    candidate: TokenizedText
    references: _containers.RepeatedCompositeFieldContainer[TokenizedText]
    ngrams: _containers.RepeatedCompositeFieldContainer[Ngram]
    closest_reference: int
    length_cost: float
    def __init__(self, candidate: _Optional[_Union[TokenizedText, _Mapping]] = ..., references: _Optional[_Iterable[_Union[TokenizedText, _Mapping]]] = ..., ngrams: _Optional[_Iterable[_Union[Ngram, _Mapping]]] = ..., closest_reference: _Optional[int] = ..., length_cost: _Optional[float] = ...) -> None: ...

class TokenizedText(_message.Message):
    __slots__ = ("text", "tokens")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    text: str
    tokens: _containers.RepeatedCompositeFieldContainer[ScoredToken]
    def __init__(self, text: _Optional[str] = ..., tokens: _Optional[_Iterable[_Union[ScoredToken, _Mapping]]] = ...) -> None: ...

class ScoredToken(_message.Message):
    __slots__ = ("text", "start", "end")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Ngram(_message.Message):
    __slots__ = ("order", "start", "outcome", "reference", "reference_start")
    ORDER_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_START_FIELD_NUMBER: _ClassVar[int]
    order: int
    start: int
    outcome: NgramOutcome
    reference: int
    reference_start: int
    def __init__(self, order: _Optional[int] = ..., start: _Optional[int] = ..., outcome: _Optional[_Union[NgramOutcome, str]] = ..., reference: _Optional[int] = ..., reference_start: _Optional[int] = ...) -> None: ...

class ScoreWarning(_message.Message):
    __slots__ = ("reason", "message", "field", "value")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    field: str
    value: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., field: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
