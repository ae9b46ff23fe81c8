from livebeam.v1 import errors_pb2 as _errors_pb2
from livebeam.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Detail(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DETAIL_UNSPECIFIED: _ClassVar[Detail]
    DETAIL_SETTLED: _ClassVar[Detail]
    DETAIL_BEAM: _ClassVar[Detail]
    DETAIL_TRACE: _ClassVar[Detail]

class StopReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STOP_REASON_UNSPECIFIED: _ClassVar[StopReason]
    STOP_REASON_STOP_RULE: _ClassVar[StopReason]
    STOP_REASON_MAX_TOKENS: _ClassVar[StopReason]
    STOP_REASON_BEAM_EMPTY: _ClassVar[StopReason]
    STOP_REASON_BLANK_SOURCE: _ClassVar[StopReason]
    STOP_REASON_PROVEN_BEST: _ClassVar[StopReason]
    STOP_REASON_BUDGET_SPENT: _ClassVar[StopReason]
    STOP_REASON_COPIED: _ClassVar[StopReason]
    STOP_REASON_STOP_STRING: _ClassVar[StopReason]

class WarningKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WARNING_KIND_UNSPECIFIED: _ClassVar[WarningKind]
    WARNING_KIND_TRUNCATED: _ClassVar[WarningKind]
    WARNING_KIND_UNREADABLE_CHARACTERS: _ClassVar[WarningKind]
    WARNING_KIND_DIVIDED: _ClassVar[WarningKind]
    WARNING_KIND_UNKNOWN_OUTPUT: _ClassVar[WarningKind]
    WARNING_KIND_NUMBER_CHANGED: _ClassVar[WarningKind]
    WARNING_KIND_PLACEHOLDER_MISPLACED: _ClassVar[WarningKind]
    WARNING_KIND_TEXT_LOST: _ClassVar[WarningKind]
    WARNING_KIND_REPETITION: _ClassVar[WarningKind]
    WARNING_KIND_UNTRANSLATED: _ClassVar[WarningKind]
    WARNING_KIND_LATE_REVISION: _ClassVar[WarningKind]
    WARNING_KIND_OTHER_LANGUAGE: _ClassVar[WarningKind]
    WARNING_KIND_SPEECH_LOST: _ClassVar[WarningKind]

class Fate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FATE_UNSPECIFIED: _ClassVar[Fate]
    FATE_KEPT: _ClassVar[Fate]
    FATE_FINISHED: _ClassVar[Fate]
    FATE_DROPPED: _ClassVar[Fate]
DETAIL_UNSPECIFIED: Detail
DETAIL_SETTLED: Detail
DETAIL_BEAM: Detail
DETAIL_TRACE: Detail
STOP_REASON_UNSPECIFIED: StopReason
STOP_REASON_STOP_RULE: StopReason
STOP_REASON_MAX_TOKENS: StopReason
STOP_REASON_BEAM_EMPTY: StopReason
STOP_REASON_BLANK_SOURCE: StopReason
STOP_REASON_PROVEN_BEST: StopReason
STOP_REASON_BUDGET_SPENT: StopReason
STOP_REASON_COPIED: StopReason
STOP_REASON_STOP_STRING: StopReason
WARNING_KIND_UNSPECIFIED: WarningKind
WARNING_KIND_TRUNCATED: WarningKind
WARNING_KIND_UNREADABLE_CHARACTERS: WarningKind
WARNING_KIND_DIVIDED: WarningKind
WARNING_KIND_UNKNOWN_OUTPUT: WarningKind
WARNING_KIND_NUMBER_CHANGED: WarningKind
WARNING_KIND_PLACEHOLDER_MISPLACED: WarningKind
WARNING_KIND_TEXT_LOST: WarningKind
WARNING_KIND_REPETITION: WarningKind
WARNING_KIND_UNTRANSLATED: WarningKind
WARNING_KIND_LATE_REVISION: WarningKind
WARNING_KIND_OTHER_LANGUAGE: WarningKind
WARNING_KIND_SPEECH_LOST: WarningKind
FATE_UNSPECIFIED: Fate
FATE_KEPT: Fate
FATE_FINISHED: Fate
FATE_DROPPED: Fate

class DecodeRequest(_message.Message):
    __slots__ = ("text", "text_options", "search", "steering", "detail", "update_interval_ms", "first_segment", "start_offset", "audio", "shown_hypotheses")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TEXT_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    STEERING_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    UPDATE_INTERVAL_MS_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEGMENT_FIELD_NUMBER: _ClassVar[int]
    START_OFFSET_FIELD_NUMBER: _ClassVar[int]
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    SHOWN_HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    text: str
    text_options: _options_pb2.TextOptions
    search: _options_pb2.SearchOptions
    steering: _options_pb2.Steering
    detail: Detail
    update_interval_ms: int
    first_segment: int
    start_offset: int
    audio: bytes
    shown_hypotheses: int
    def __init__(self, text: _Optional[str] = ..., text_options: _Optional[_Union[_options_pb2.TextOptions, _Mapping]] = ..., search: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ..., steering: _Optional[_Union[_options_pb2.Steering, _Mapping]] = ..., detail: _Optional[_Union[Detail, str]] = ..., update_interval_ms: _Optional[int] = ..., first_segment: _Optional[int] = ..., start_offset: _Optional[int] = ..., audio: _Optional[bytes] = ..., shown_hypotheses: _Optional[int] = ...) -> None: ...

class DecodeResponse(_message.Message):
    __slots__ = ("segment", "step", "settled", "hypotheses", "result", "trace", "seed")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    segment: Segment
    step: int
    settled: str
    hypotheses: _containers.RepeatedCompositeFieldContainer[Hypothesis]
    result: Result
    trace: _containers.RepeatedCompositeFieldContainer[TraceStep]
    seed: int
    def __init__(self, segment: _Optional[_Union[Segment, _Mapping]] = ..., step: _Optional[int] = ..., settled: _Optional[str] = ..., hypotheses: _Optional[_Iterable[_Union[Hypothesis, _Mapping]]] = ..., result: _Optional[_Union[Result, _Mapping]] = ..., trace: _Optional[_Iterable[_Union[TraceStep, _Mapping]]] = ..., seed: _Optional[int] = ...) -> None: ...

class Segment(_message.Message):
    __slots__ = ("index", "start", "end")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    index: int
    start: int
    end: int
    def __init__(self, index: _Optional[int] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Hypothesis(_message.Message):
    __slots__ = ("tail", "log_probability", "score", "finished")
    TAIL_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    tail: str
    log_probability: float
    score: float
    finished: bool
    def __init__(self, tail: _Optional[str] = ..., log_probability: _Optional[float] = ..., score: _Optional[float] = ..., finished: _Optional[bool] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("segment", "hypotheses", "stop_reason", "source_token_count", "output_token_count", "step_count", "row_count", "queue_seconds", "search_seconds", "text_options", "search", "model_revision", "precision", "warnings", "glossary_terms", "language", "language_probability", "no_speech_probability", "pivot")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    SOURCE_TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    STEP_COUNT_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SEARCH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TEXT_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    MODEL_REVISION_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    GLOSSARY_TERMS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    NO_SPEECH_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    PIVOT_FIELD_NUMBER: _ClassVar[int]
    segment: Segment
    hypotheses: _containers.RepeatedCompositeFieldContainer[FinishedHypothesis]
    stop_reason: StopReason
    source_token_count: int
    output_token_count: int
    step_count: int
    row_count: int
    queue_seconds: float
    search_seconds: float
    text_options: _options_pb2.TextOptions
    search: _options_pb2.SearchOptions
    model_revision: str
    precision: str
    warnings: _containers.RepeatedCompositeFieldContainer[ResultWarning]
    glossary_terms: _containers.RepeatedScalarFieldContainer[str]
    language: str
    language_probability: float
    no_speech_probability: float
    pivot: Pivot
    def __init__(self, segment: _Optional[_Union[Segment, _Mapping]] = ..., hypotheses: _Optional[_Iterable[_Union[FinishedHypothesis, _Mapping]]] = ..., stop_reason: _Optional[_Union[StopReason, str]] = ..., source_token_count: _Optional[int] = ..., output_token_count: _Optional[int] = ..., step_count: _Optional[int] = ..., row_count: _Optional[int] = ..., queue_seconds: _Optional[float] = ..., search_seconds: _Optional[float] = ..., text_options: _Optional[_Union[_options_pb2.TextOptions, _Mapping]] = ..., search: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ..., model_revision: _Optional[str] = ..., precision: _Optional[str] = ..., warnings: _Optional[_Iterable[_Union[ResultWarning, _Mapping]]] = ..., glossary_terms: _Optional[_Iterable[str]] = ..., language: _Optional[str] = ..., language_probability: _Optional[float] = ..., no_speech_probability: _Optional[float] = ..., pivot: _Optional[_Union[Pivot, _Mapping]] = ...) -> None: ...

class Pivot(_message.Message):
    __slots__ = ("model", "language", "text")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    model: str
    language: str
    text: str
    def __init__(self, model: _Optional[str] = ..., language: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class FinishedHypothesis(_message.Message):
    __slots__ = ("text", "tokens", "log_probability", "score", "truncated", "words", "held_back", "choice_index", "stop")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    HELD_BACK_FIELD_NUMBER: _ClassVar[int]
    CHOICE_INDEX_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    text: str
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    log_probability: float
    score: float
    truncated: bool
    words: _containers.RepeatedCompositeFieldContainer[Word]
    held_back: str
    choice_index: int
    stop: str
    def __init__(self, text: _Optional[str] = ..., tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., log_probability: _Optional[float] = ..., score: _Optional[float] = ..., truncated: _Optional[bool] = ..., words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ..., held_back: _Optional[str] = ..., choice_index: _Optional[int] = ..., stop: _Optional[str] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("id", "text", "log_probability")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    id: int
    text: str
    log_probability: float
    def __init__(self, id: _Optional[int] = ..., text: _Optional[str] = ..., log_probability: _Optional[float] = ...) -> None: ...

class Word(_message.Message):
    __slots__ = ("text", "start", "end", "probability", "source", "start_seconds", "end_seconds", "language")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    START_SECONDS_FIELD_NUMBER: _ClassVar[int]
    END_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    probability: float
    source: Span
    start_seconds: float
    end_seconds: float
    language: str
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ..., probability: _Optional[float] = ..., source: _Optional[_Union[Span, _Mapping]] = ..., start_seconds: _Optional[float] = ..., end_seconds: _Optional[float] = ..., language: _Optional[str] = ...) -> None: ...

class Span(_message.Message):
    __slots__ = ("start", "end")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: int
    end: int
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class ResultWarning(_message.Message):
    __slots__ = ("kind", "message")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: WarningKind
    message: str
    def __init__(self, kind: _Optional[_Union[WarningKind, str]] = ..., message: _Optional[str] = ...) -> None: ...

class TraceStep(_message.Message):
    __slots__ = ("step", "candidates")
    STEP_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    step: int
    candidates: _containers.RepeatedCompositeFieldContainer[TraceCandidate]
    def __init__(self, step: _Optional[int] = ..., candidates: _Optional[_Iterable[_Union[TraceCandidate, _Mapping]]] = ...) -> None: ...

class TraceCandidate(_message.Message):
    __slots__ = ("parent", "token", "log_probability", "score", "fate", "is_end")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    FATE_FIELD_NUMBER: _ClassVar[int]
    IS_END_FIELD_NUMBER: _ClassVar[int]
    parent: int
    token: Token
    log_probability: float
    score: float
    fate: Fate
    is_end: bool
    def __init__(self, parent: _Optional[int] = ..., token: _Optional[_Union[Token, _Mapping]] = ..., log_probability: _Optional[float] = ..., score: _Optional[float] = ..., fate: _Optional[_Union[Fate, str]] = ..., is_end: _Optional[bool] = ...) -> None: ...

class TranslateRequest(_message.Message):
    __slots__ = ("texts", "text_options", "search", "steering")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TEXT_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    STEERING_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    text_options: _options_pb2.TextOptions
    search: _options_pb2.SearchOptions
    steering: _options_pb2.Steering
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., text_options: _Optional[_Union[_options_pb2.TextOptions, _Mapping]] = ..., search: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ..., steering: _Optional[_Union[_options_pb2.Steering, _Mapping]] = ...) -> None: ...

class TranslateResponse(_message.Message):
    __slots__ = ("translations",)
    TRANSLATIONS_FIELD_NUMBER: _ClassVar[int]
    translations: _containers.RepeatedCompositeFieldContainer[Translation]
    def __init__(self, translations: _Optional[_Iterable[_Union[Translation, _Mapping]]] = ...) -> None: ...

class Translation(_message.Message):
    __slots__ = ("text", "results", "error")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    text: str
    results: _containers.RepeatedCompositeFieldContainer[Result]
    error: _errors_pb2.Error
    def __init__(self, text: _Optional[str] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., error: _Optional[_Union[_errors_pb2.Error, _Mapping]] = ...) -> None: ...

class LikelihoodRequest(_message.Message):
    __slots__ = ("pairs", "text_options")
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    TEXT_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    pairs: _containers.RepeatedCompositeFieldContainer[LikelihoodPair]
    text_options: _options_pb2.TextOptions
    def __init__(self, pairs: _Optional[_Iterable[_Union[LikelihoodPair, _Mapping]]] = ..., text_options: _Optional[_Union[_options_pb2.TextOptions, _Mapping]] = ...) -> None: ...

class LikelihoodPair(_message.Message):
    __slots__ = ("source", "translation", "token_ids")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    source: str
    translation: str
    token_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, source: _Optional[str] = ..., translation: _Optional[str] = ..., token_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class LikelihoodResponse(_message.Message):
    __slots__ = ("likelihoods",)
    LIKELIHOODS_FIELD_NUMBER: _ClassVar[int]
    likelihoods: _containers.RepeatedCompositeFieldContainer[PairLikelihood]
    def __init__(self, likelihoods: _Optional[_Iterable[_Union[PairLikelihood, _Mapping]]] = ...) -> None: ...

class PairLikelihood(_message.Message):
    __slots__ = ("log_probability", "score", "tokens", "words", "warnings", "error")
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    log_probability: float
    score: float
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    words: _containers.RepeatedCompositeFieldContainer[Word]
    warnings: _containers.RepeatedCompositeFieldContainer[ResultWarning]
    error: _errors_pb2.Error
    def __init__(self, log_probability: _Optional[float] = ..., score: _Optional[float] = ..., tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[ResultWarning, _Mapping]]] = ..., error: _Optional[_Union[_errors_pb2.Error, _Mapping]] = ...) -> None: ...
