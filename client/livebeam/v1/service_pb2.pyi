from livebeam.v1 import decoding_pb2 as _decoding_pb2
from livebeam.v1 import live_pb2 as _live_pb2
from livebeam.v1 import options_pb2 as _options_pb2
from livebeam.v1 import scoring_pb2 as _scoring_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ModelState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MODEL_STATE_UNSPECIFIED: _ClassVar[ModelState]
    MODEL_STATE_LOADED: _ClassVar[ModelState]
    MODEL_STATE_ON_DISK: _ClassVar[ModelState]
    MODEL_STATE_IN_CATALOG: _ClassVar[ModelState]
MODEL_STATE_UNSPECIFIED: ModelState
MODEL_STATE_LOADED: ModelState
MODEL_STATE_ON_DISK: ModelState
MODEL_STATE_IN_CATALOG: ModelState

class DetectRequest(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class DetectResponse(_message.Message):
    __slots__ = ("detections",)
    DETECTIONS_FIELD_NUMBER: _ClassVar[int]
    detections: _containers.RepeatedCompositeFieldContainer[Detection]
    def __init__(self, detections: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ...) -> None: ...

class Detection(_message.Message):
    __slots__ = ("language", "probability")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    language: str
    probability: float
    def __init__(self, language: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("version", "models", "limits", "presets")
    class PresetsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _options_pb2.SearchOptions
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    PRESETS_FIELD_NUMBER: _ClassVar[int]
    version: str
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    limits: Limits
    presets: _containers.MessageMap[str, _options_pb2.SearchOptions]
    def __init__(self, version: _Optional[str] = ..., models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., presets: _Optional[_Mapping[str, _options_pb2.SearchOptions]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("name", "revision", "architecture", "backend", "precision", "language_pairs", "defaults", "max_source_tokens", "max_output_tokens", "activity", "speech_languages", "max_audio_seconds", "generates", "chat", "choice_lists", "state", "catalog")
    class ChoiceListsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ARCHITECTURE_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_PAIRS_FIELD_NUMBER: _ClassVar[int]
    DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    MAX_SOURCE_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    SPEECH_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    MAX_AUDIO_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GENERATES_FIELD_NUMBER: _ClassVar[int]
    CHAT_FIELD_NUMBER: _ClassVar[int]
    CHOICE_LISTS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CATALOG_FIELD_NUMBER: _ClassVar[int]
    name: str
    revision: str
    architecture: str
    backend: str
    precision: str
    language_pairs: _containers.RepeatedCompositeFieldContainer[LanguagePairs]
    defaults: _options_pb2.SearchOptions
    max_source_tokens: int
    max_output_tokens: int
    activity: Activity
    speech_languages: _containers.RepeatedScalarFieldContainer[str]
    max_audio_seconds: float
    generates: bool
    chat: bool
    choice_lists: _containers.ScalarMap[str, int]
    state: ModelState
    catalog: str
    def __init__(self, name: _Optional[str] = ..., revision: _Optional[str] = ..., architecture: _Optional[str] = ..., backend: _Optional[str] = ..., precision: _Optional[str] = ..., language_pairs: _Optional[_Iterable[_Union[LanguagePairs, _Mapping]]] = ..., defaults: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ..., max_source_tokens: _Optional[int] = ..., max_output_tokens: _Optional[int] = ..., activity: _Optional[_Union[Activity, _Mapping]] = ..., speech_languages: _Optional[_Iterable[str]] = ..., max_audio_seconds: _Optional[float] = ..., generates: _Optional[bool] = ..., chat: _Optional[bool] = ..., choice_lists: _Optional[_Mapping[str, int]] = ..., state: _Optional[_Union[ModelState, str]] = ..., catalog: _Optional[str] = ...) -> None: ...

class LanguagePairs(_message.Message):
    __slots__ = ("source_languages", "target_languages")
    SOURCE_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    source_languages: _containers.RepeatedScalarFieldContainer[str]
    target_languages: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, source_languages: _Optional[_Iterable[str]] = ..., target_languages: _Optional[_Iterable[str]] = ...) -> None: ...

class Activity(_message.Message):
    __slots__ = ("queued_segments", "running_segments", "rows", "reserved_cache_bytes", "steps", "step_rows", "step_seconds")
    QUEUED_SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RESERVED_CACHE_BYTES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_ROWS_FIELD_NUMBER: _ClassVar[int]
    STEP_SECONDS_FIELD_NUMBER: _ClassVar[int]
    queued_segments: int
    running_segments: int
    rows: int
    reserved_cache_bytes: int
    steps: int
    step_rows: int
    step_seconds: float
    def __init__(self, queued_segments: _Optional[int] = ..., running_segments: _Optional[int] = ..., rows: _Optional[int] = ..., reserved_cache_bytes: _Optional[int] = ..., steps: _Optional[int] = ..., step_rows: _Optional[int] = ..., step_seconds: _Optional[float] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_beam_width", "max_text_length", "max_texts", "max_requests", "max_phrases", "max_glossary_entries", "max_exhaustive_budget", "max_score_segments", "max_message_bytes", "max_total_length", "max_phrase_length", "max_queued_rows", "max_sessions", "max_tracks", "max_session_backlog", "max_choices", "max_choice_bytes", "max_grammar_length")
    MAX_BEAM_WIDTH_FIELD_NUMBER: _ClassVar[int]
    MAX_TEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_TEXTS_FIELD_NUMBER: _ClassVar[int]
    MAX_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PHRASES_FIELD_NUMBER: _ClassVar[int]
    MAX_GLOSSARY_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    MAX_EXHAUSTIVE_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_SCORE_SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_TOTAL_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_PHRASE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUED_ROWS_FIELD_NUMBER: _ClassVar[int]
    MAX_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_TRACKS_FIELD_NUMBER: _ClassVar[int]
    MAX_SESSION_BACKLOG_FIELD_NUMBER: _ClassVar[int]
    MAX_CHOICES_FIELD_NUMBER: _ClassVar[int]
    MAX_CHOICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_GRAMMAR_LENGTH_FIELD_NUMBER: _ClassVar[int]
    max_beam_width: int
    max_text_length: int
    max_texts: int
    max_requests: int
    max_phrases: int
    max_glossary_entries: int
    max_exhaustive_budget: int
    max_score_segments: int
    max_message_bytes: int
    max_total_length: int
    max_phrase_length: int
    max_queued_rows: int
    max_sessions: int
    max_tracks: int
    max_session_backlog: int
    max_choices: int
    max_choice_bytes: int
    max_grammar_length: int
    def __init__(self, max_beam_width: _Optional[int] = ..., max_text_length: _Optional[int] = ..., max_texts: _Optional[int] = ..., max_requests: _Optional[int] = ..., max_phrases: _Optional[int] = ..., max_glossary_entries: _Optional[int] = ..., max_exhaustive_budget: _Optional[int] = ..., max_score_segments: _Optional[int] = ..., max_message_bytes: _Optional[int] = ..., max_total_length: _Optional[int] = ..., max_phrase_length: _Optional[int] = ..., max_queued_rows: _Optional[int] = ..., max_sessions: _Optional[int] = ..., max_tracks: _Optional[int] = ..., max_session_backlog: _Optional[int] = ..., max_choices: _Optional[int] = ..., max_choice_bytes: _Optional[int] = ..., max_grammar_length: _Optional[int] = ...) -> None: ...
