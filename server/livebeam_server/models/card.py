"""What a model needs around its text, and what a server tells its clients of it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Prompt:
    text: str = ""  # goes before the source
    tokens_before: tuple[int, ...] = ()
    tokens_after: tuple[int, ...] = ()
    forced_start: tuple[int, ...] = ()  # the output's first tokens


@dataclass(frozen=True)
class Card:
    architecture: str
    start_token: int
    end_tokens: tuple[int, ...]
    max_source_tokens: int
    max_output_tokens: int
    raw_prompt: Prompt
    prompts: dict[tuple[str, str], Prompt]  # by source and target language
    defaults: dict[str, Any] = field(default_factory=dict)  # search options, by name
    forced_end: int | None = None  # the token at max_tokens
    banned_sequences: tuple[tuple[int, ...], ...] = ()

    def prompt(self, languages: tuple[str, str] | None) -> Prompt:
        return self.prompts[languages] if languages else self.raw_prompt
