from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class InputFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INPUT_FORMAT_UNSPECIFIED: _ClassVar[InputFormat]
    INPUT_FORMAT_TEXT: _ClassVar[InputFormat]
    INPUT_FORMAT_HTML: _ClassVar[InputFormat]
    INPUT_FORMAT_MARKDOWN: _ClassVar[InputFormat]
    INPUT_FORMAT_SUBTITLES: _ClassVar[InputFormat]

class StopRule(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STOP_RULE_UNSPECIFIED: _ClassVar[StopRule]
    STOP_RULE_COUNT: _ClassVar[StopRule]
    STOP_RULE_CONVERGED: _ClassVar[StopRule]
    STOP_RULE_CERTAIN: _ClassVar[StopRule]
INPUT_FORMAT_UNSPECIFIED: InputFormat
INPUT_FORMAT_TEXT: InputFormat
INPUT_FORMAT_HTML: InputFormat
INPUT_FORMAT_MARKDOWN: InputFormat
INPUT_FORMAT_SUBTITLES: InputFormat
STOP_RULE_UNSPECIFIED: StopRule
STOP_RULE_COUNT: StopRule
STOP_RULE_CONVERGED: StopRule
STOP_RULE_CERTAIN: StopRule
DECLARED_FIELD_NUMBER: _ClassVar[int]
declared: _descriptor.FieldDescriptor

class Declaration(_message.Message):
    __slots__ = ("default", "min", "max", "off", "flag", "metavar", "likelihood")
    DEFAULT_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    OFF_FIELD_NUMBER: _ClassVar[int]
    FLAG_FIELD_NUMBER: _ClassVar[int]
    METAVAR_FIELD_NUMBER: _ClassVar[int]
    LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
    default: str
    min: str
    max: str
    off: str
    flag: str
    metavar: str
    likelihood: bool
    def __init__(self, default: _Optional[str] = ..., min: _Optional[str] = ..., max: _Optional[str] = ..., off: _Optional[str] = ..., flag: _Optional[str] = ..., metavar: _Optional[str] = ..., likelihood: _Optional[bool] = ...) -> None: ...

class TextOptions(_message.Message):
    __slots__ = ("model", "source_language", "target_language", "split", "raw", "protect", "input_format", "paragraphs", "alignments", "strict", "generate", "system", "cache_salt", "messages", "thinking", "template_variables", "likely_language")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    PROTECT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FORMAT_FIELD_NUMBER: _ClassVar[int]
    PARAGRAPHS_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    STRICT_FIELD_NUMBER: _ClassVar[int]
    GENERATE_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    CACHE_SALT_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    THINKING_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_VARIABLES_FIELD_NUMBER: _ClassVar[int]
    LIKELY_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    model: str
    source_language: str
    target_language: str
    split: bool
    raw: bool
    protect: bool
    input_format: InputFormat
    paragraphs: bool
    alignments: bool
    strict: bool
    generate: bool
    system: str
    cache_salt: str
    messages: _containers.RepeatedCompositeFieldContainer[ChatMessage]
    thinking: bool
    template_variables: str
    likely_language: str
    def __init__(self, model: _Optional[str] = ..., source_language: _Optional[str] = ..., target_language: _Optional[str] = ..., split: _Optional[bool] = ..., raw: _Optional[bool] = ..., protect: _Optional[bool] = ..., input_format: _Optional[_Union[InputFormat, str]] = ..., paragraphs: _Optional[bool] = ..., alignments: _Optional[bool] = ..., strict: _Optional[bool] = ..., generate: _Optional[bool] = ..., system: _Optional[str] = ..., cache_salt: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[ChatMessage, _Mapping]]] = ..., thinking: _Optional[bool] = ..., template_variables: _Optional[str] = ..., likely_language: _Optional[str] = ...) -> None: ...

class ChatMessage(_message.Message):
    __slots__ = ("role", "content")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    role: str
    content: str
    def __init__(self, role: _Optional[str] = ..., content: _Optional[str] = ...) -> None: ...

class SearchOptions(_message.Message):
    __slots__ = ("preset", "beam_width", "n_best", "min_tokens", "max_tokens", "length_penalty", "stop_rule", "stop_count", "allow_empty", "max_lag", "margin", "margin_taper", "no_repeat_ngram_size", "repetition_penalty", "exhaustive", "exhaustive_budget", "previous_bias", "ban_unknown", "temperature", "top_k", "top_p", "seed", "beam_groups", "diversity_penalty")
    PRESET_FIELD_NUMBER: _ClassVar[int]
    BEAM_WIDTH_FIELD_NUMBER: _ClassVar[int]
    N_BEST_FIELD_NUMBER: _ClassVar[int]
    MIN_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    LENGTH_PENALTY_FIELD_NUMBER: _ClassVar[int]
    STOP_RULE_FIELD_NUMBER: _ClassVar[int]
    STOP_COUNT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_EMPTY_FIELD_NUMBER: _ClassVar[int]
    MAX_LAG_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    MARGIN_TAPER_FIELD_NUMBER: _ClassVar[int]
    NO_REPEAT_NGRAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    REPETITION_PENALTY_FIELD_NUMBER: _ClassVar[int]
    EXHAUSTIVE_FIELD_NUMBER: _ClassVar[int]
    EXHAUSTIVE_BUDGET_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_BIAS_FIELD_NUMBER: _ClassVar[int]
    BAN_UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    TOP_P_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    BEAM_GROUPS_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_PENALTY_FIELD_NUMBER: _ClassVar[int]
    preset: str
    beam_width: int
    n_best: int
    min_tokens: int
    max_tokens: int
    length_penalty: float
    stop_rule: StopRule
    stop_count: int
    allow_empty: bool
    max_lag: int
    margin: float
    margin_taper: float
    no_repeat_ngram_size: int
    repetition_penalty: float
    exhaustive: bool
    exhaustive_budget: int
    previous_bias: float
    ban_unknown: bool
    temperature: float
    top_k: int
    top_p: float
    seed: int
    beam_groups: int
    diversity_penalty: float
    def __init__(self, preset: _Optional[str] = ..., beam_width: _Optional[int] = ..., n_best: _Optional[int] = ..., min_tokens: _Optional[int] = ..., max_tokens: _Optional[int] = ..., length_penalty: _Optional[float] = ..., stop_rule: _Optional[_Union[StopRule, str]] = ..., stop_count: _Optional[int] = ..., allow_empty: _Optional[bool] = ..., max_lag: _Optional[int] = ..., margin: _Optional[float] = ..., margin_taper: _Optional[float] = ..., no_repeat_ngram_size: _Optional[int] = ..., repetition_penalty: _Optional[float] = ..., exhaustive: _Optional[bool] = ..., exhaustive_budget: _Optional[int] = ..., previous_bias: _Optional[float] = ..., ban_unknown: _Optional[bool] = ..., temperature: _Optional[float] = ..., top_k: _Optional[int] = ..., top_p: _Optional[float] = ..., seed: _Optional[int] = ..., beam_groups: _Optional[int] = ..., diversity_penalty: _Optional[float] = ...) -> None: ...

class SessionOptions(_message.Message):
    __slots__ = ("source_language", "target_languages", "models", "caution", "realtime", "protect")
    SOURCE_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    CAUTION_FIELD_NUMBER: _ClassVar[int]
    REALTIME_FIELD_NUMBER: _ClassVar[int]
    PROTECT_FIELD_NUMBER: _ClassVar[int]
    source_language: str
    target_languages: _containers.RepeatedScalarFieldContainer[str]
    models: _containers.RepeatedScalarFieldContainer[str]
    caution: float
    realtime: bool
    protect: bool
    def __init__(self, source_language: _Optional[str] = ..., target_languages: _Optional[_Iterable[str]] = ..., models: _Optional[_Iterable[str]] = ..., caution: _Optional[float] = ..., realtime: _Optional[bool] = ..., protect: _Optional[bool] = ...) -> None: ...

class Steering(_message.Message):
    __slots__ = ("prefix", "previous", "source_incomplete", "required_phrases", "banned_phrases", "glossary", "segment_prefixes", "likely_words", "stop", "choices", "choice_list", "regex", "json_schema", "grammar")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_PHRASES_FIELD_NUMBER: _ClassVar[int]
    BANNED_PHRASES_FIELD_NUMBER: _ClassVar[int]
    GLOSSARY_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_PREFIXES_FIELD_NUMBER: _ClassVar[int]
    LIKELY_WORDS_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    CHOICE_LIST_FIELD_NUMBER: _ClassVar[int]
    REGEX_FIELD_NUMBER: _ClassVar[int]
    JSON_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    GRAMMAR_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    previous: str
    source_incomplete: bool
    required_phrases: _containers.RepeatedScalarFieldContainer[str]
    banned_phrases: _containers.RepeatedScalarFieldContainer[str]
    glossary: _containers.RepeatedCompositeFieldContainer[GlossaryEntry]
    segment_prefixes: _containers.RepeatedCompositeFieldContainer[SegmentPrefix]
    likely_words: _containers.RepeatedScalarFieldContainer[str]
    stop: _containers.RepeatedScalarFieldContainer[str]
    choices: _containers.RepeatedScalarFieldContainer[str]
    choice_list: str
    regex: str
    json_schema: str
    grammar: str
    def __init__(self, prefix: _Optional[str] = ..., previous: _Optional[str] = ..., source_incomplete: _Optional[bool] = ..., required_phrases: _Optional[_Iterable[str]] = ..., banned_phrases: _Optional[_Iterable[str]] = ..., glossary: _Optional[_Iterable[_Union[GlossaryEntry, _Mapping]]] = ..., segment_prefixes: _Optional[_Iterable[_Union[SegmentPrefix, _Mapping]]] = ..., likely_words: _Optional[_Iterable[str]] = ..., stop: _Optional[_Iterable[str]] = ..., choices: _Optional[_Iterable[str]] = ..., choice_list: _Optional[str] = ..., regex: _Optional[str] = ..., json_schema: _Optional[str] = ..., grammar: _Optional[str] = ...) -> None: ...

class SegmentPrefix(_message.Message):
    __slots__ = ("start", "end", "prefix")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    start: int
    end: int
    prefix: str
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ..., prefix: _Optional[str] = ...) -> None: ...

class GlossaryEntry(_message.Message):
    __slots__ = ("source", "target", "target_language")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    source: str
    target: str
    target_language: str
    def __init__(self, source: _Optional[str] = ..., target: _Optional[str] = ..., target_language: _Optional[str] = ...) -> None: ...
