"""What a model needs around its text, and what a server tells its clients of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from livebeam_server.common.source import NO_PADDING, SAMPLE_RATE, Padding
from livebeam_server.models.chat.templates import LanguageModel, Template

Pair = tuple[str, str]  # BCP 47 tags: the source language, and the target language


@dataclass(frozen=True)
class Prompt:
    text: str = ""  # goes before the source
    tokens_before: tuple[int, ...] = ()
    tokens_after: tuple[int, ...] = ()
    forced_start: tuple[int, ...] = ()  # the output's first tokens
    template: Template = ()  # a language model's, in place of the above


@dataclass(frozen=True)
class PromptGrid(Mapping[Pair, Prompt]):
    """Any source language with any target language, without storing NLLB's 40,000 pairs."""

    sources: dict[str, Prompt]
    targets: dict[str, int]  # the token that the output starts with

    def __getitem__(self, pair: Pair) -> Prompt:
        return replace(self.sources[pair[0]], forced_start=(self.targets[pair[1]],))

    def __iter__(self) -> Iterator[Pair]:
        return product(self.sources, self.targets)

    def __len__(self) -> int:
        return len(self.sources) * len(self.targets)


@dataclass(frozen=True)
class Speech:
    """What a model that transcribes needs around its audio."""

    mel_bins: int
    row_samples: int  # of audio, for each row that its encoder gives
    window_rows: int  # the most that its encoder takes
    languages: Mapping[str, int | None]  # each one's token, if the model has any
    durations: tuple[int, ...] = ()  # in rows. Only a transducer has any, and it has no prompt.
    # The rest is Whisper's.
    padding: Padding = NO_PADDING
    positions: int = 0  # its decoder's, which the prompt and the output share
    task: tuple[int, ...] = ()  # the prompt's last tokens, which follow the language
    previous_token: int = -1  # comes before earlier text
    no_speech_token: int = -1
    never_first: tuple[int, ...] = ()
    translation: tuple[int, ...] = ()  # the task of translating into English, if it can
    language: str = ""  # the one that it was tuned for

    @property
    def always_translates(self) -> bool:
        return bool(self.translation) and self.task == self.translation

    @property
    def is_transducer(self) -> bool:
        return bool(self.durations)

    @property
    def row_seconds(self) -> float:
        return self.row_samples / SAMPLE_RATE


@dataclass(frozen=True)
class Card:
    architecture: str
    start_token: int
    end_tokens: tuple[int, ...]
    max_source_tokens: int
    max_output_tokens: int
    raw_prompt: Prompt
    prompts: Mapping[Pair, Prompt]
    defaults: dict[str, Any] = field(default_factory=dict)  # search options, by name
    forced_end: int | None = None  # the token at max_tokens
    banned_sequences: tuple[tuple[int, ...], ...] = ()
    # A longer sentence is divided where that is allowed: models drop whole clauses from such
    # sources, and the translation may not fit the default max_tokens.
    comfortable_source_tokens: int = 160
    # If not 0, the default beam_width of a call that requires or bans words, as greedy search is
    # poor at placing them.
    steered_width: int = 0
    language_model: LanguageModel | None = None  # if it has no encoder
    speech: Speech | None = None  # a model that has it takes audio, and no text

    @property
    def is_transducer(self) -> bool:
        return bool(self.speech and self.speech.is_transducer)

    def prompt(self, languages: Pair | None) -> Prompt:
        return self.prompts[languages] if languages else self.raw_prompt

    @cached_property
    def language_groups(self) -> list[tuple[list[str], list[str]]]:
        """Sorted sources and targets, where each source can be translated into each target."""
        targets: dict[str, list[str]] = {}
        for source, target in sorted(self.prompts):
            targets.setdefault(source, []).append(target)
        sources: dict[tuple[str, ...], list[str]] = {}
        for source, own in targets.items():
            sources.setdefault(tuple(own), []).append(source)
        return [(sharing, list(own)) for own, sharing in sources.items()]
