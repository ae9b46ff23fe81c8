"""What a language model reads: control tokens and plain text, and how these become its prompt."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

from livebeam_server.tokenizers import SavedTokenizer, Tokenizer


@dataclass(frozen=True)
class Blank:
    """The place of a sentence in a translation prompt."""


class Start(NamedTuple):
    """What a tokenizer puts before a raw text. That text still counts as the very start."""

    tokens: tuple[int, ...]


Part: TypeAlias = str | int | Blank | Start  # an int is a control token
Template: TypeAlias = tuple[Part, ...]


@dataclass(frozen=True)
class Controls:
    """A model's control tokens."""

    tokens: Mapping[str, int]  # by name
    # The names of those that take up the white space before them, and after them.
    strip_left: frozenset[str] = frozenset()
    strip_right: frozenset[str] = frozenset()

    def parsed(self, text: str) -> tuple[str | int, ...]:
        """Reads their names as those tokens."""
        parts = self.pattern.split(text)
        for at in range(1, len(parts), 2):
            if parts[at] in self.strip_left:
                parts[at - 1] = parts[at - 1].rstrip()
            if parts[at] in self.strip_right:
                parts[at + 1] = parts[at + 1].lstrip()
        return tuple(self.tokens[one] if at % 2 else one for at, one in enumerate(parts) if one)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.tokens, key=len, reverse=True)
        return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    @cached_property
    def names(self) -> dict[int, str]:
        return {token: name for name, token in self.tokens.items()}


class ChatTemplate(NamedTuple):
    """All that it takes to render a chat."""

    source: str  # Jinja
    special_tokens: Mapping[str, str]  # their names, by their roles, such as bos_token
    controls: Controls


@dataclass(frozen=True)
class LanguageModel:
    """What a card says of a model that has no encoder."""

    context: int  # the most tokens in a prompt and its output together
    controls: Controls
    raw_start: tuple[Start]  # goes before a raw prompt
    chat: ChatTemplate | None = None
    chat_start: tuple[int, ...] = ()  # the control token that a chat starts with, if any does

    def prompt_tokens(self, template: Template, text: str, tokenizer: Tokenizer) -> list[int]:
        """text: for its blank."""
        saved = cast(SavedTokenizer, tokenizer)  # as every language model's is
        tokens: list[int] = []
        start = sum(len(part.tokens) for part in template if isinstance(part, Start))
        for at, run in enumerate(_filled(template, text)):
            if isinstance(run, int):
                tokens.append(run)
            else:
                encode = saved.encode_target if at == start else saved.encode_continuation
                tokens += self._without_controls(encode(run), saved)
        return tokens

    def _without_controls(self, tokens: list[int], tokenizer: SavedTokenizer) -> Iterator[int]:
        """A tokenizer finds those that are not marked special in any text. This spells them out."""
        for token in tokens:
            if (name := self.controls.names.get(token)) and tokenizer.pieces[token]:
                for half in (name[:1], name[1:]):
                    spelled = tokenizer.encode_continuation(half)
                    yield from self._without_controls(spelled, tokenizer)
            else:
                yield token


def _filled(template: Template, text: str) -> list[str | int]:
    """Control tokens, and the runs of plain text between them."""
    runs: list[str | int] = []
    for part in template:
        if isinstance(part, Blank):
            part = text
        if isinstance(part, Start):
            runs += part.tokens
        elif isinstance(part, str) and runs and isinstance(runs[-1], str):
            runs[-1] += part
        elif part != "":
            runs.append(part)
    return runs
