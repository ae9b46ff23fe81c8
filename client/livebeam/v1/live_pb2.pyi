from livebeam.v1 import decoding_pb2 as _decoding_pb2
from livebeam.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LiveRequest(_message.Message):
    __slots__ = ("start", "text", "audio", "flush", "finish")
    START_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    start: SessionStart
    text: TextInput
    audio: bytes
    flush: bool
    finish: bool
    def __init__(self, start: _Optional[_Union[SessionStart, _Mapping]] = ..., text: _Optional[_Union[TextInput, _Mapping]] = ..., audio: _Optional[bytes] = ..., flush: _Optional[bool] = ..., finish: _Optional[bool] = ...) -> None: ...

class SessionStart(_message.Message):
    __slots__ = ("session", "search", "steering", "checkpoint")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    STEERING_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    session: _options_pb2.SessionOptions
    search: _options_pb2.SearchOptions
    steering: _options_pb2.Steering
    checkpoint: Checkpoint
    def __init__(self, session: _Optional[_Union[_options_pb2.SessionOptions, _Mapping]] = ..., search: _Optional[_Union[_options_pb2.SearchOptions, _Mapping]] = ..., steering: _Optional[_Union[_options_pb2.Steering, _Mapping]] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ...) -> None: ...

class TextInput(_message.Message):
    __slots__ = ("text", "replace")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    text: str
    replace: int
    def __init__(self, text: _Optional[str] = ..., replace: _Optional[int] = ...) -> None: ...

class LiveResponse(_message.Message):
    __slots__ = ("language", "transcript", "settled", "hypotheses", "covered", "start", "end", "words", "sentence_ended", "warnings", "checkpoint", "source_language")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    COVERED_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_ENDED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    language: str
    transcript: bool
    settled: str
    hypotheses: _containers.RepeatedCompositeFieldContainer[_decoding_pb2.Hypothesis]
    covered: float
    start: float
    end: float
    words: _containers.RepeatedCompositeFieldContainer[_decoding_pb2.Word]
    sentence_ended: bool
    warnings: _containers.RepeatedCompositeFieldContainer[_decoding_pb2.ResultWarning]
    checkpoint: Checkpoint
    source_language: str
    def __init__(self, language: _Optional[str] = ..., transcript: _Optional[bool] = ..., settled: _Optional[str] = ..., hypotheses: _Optional[_Iterable[_Union[_decoding_pb2.Hypothesis, _Mapping]]] = ..., covered: _Optional[float] = ..., start: _Optional[float] = ..., end: _Optional[float] = ..., words: _Optional[_Iterable[_Union[_decoding_pb2.Word, _Mapping]]] = ..., sentence_ended: _Optional[bool] = ..., warnings: _Optional[_Iterable[_Union[_decoding_pb2.ResultWarning, _Mapping]]] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ..., source_language: _Optional[str] = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("position", "revisions", "state")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    position: float
    revisions: int
    state: bytes
    def __init__(self, position: _Optional[float] = ..., revisions: _Optional[int] = ..., state: _Optional[bytes] = ...) -> None: ...
