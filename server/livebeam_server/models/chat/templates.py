"""What a language model reads around a user's text. The front fills these in, without Jinja."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

from livebeam_server.tokenizers import SavedTokenizer, Tokenizer


class Blank(NamedTuple):
    """The place of a user's text."""

    name: str  # "text" or "system"
    trims_start: bool = False
    trims_end: bool = False


class Today(NamedTuple):
    format: str  # for strftime


class Start(NamedTuple):
    """What a tokenizer puts before a raw text. That text still counts as the very start."""

    tokens: tuple[int, ...]


Part: TypeAlias = str | int | Blank | Today | Start  # an int is a control token
Template: TypeAlias = tuple[Part, ...]


@dataclass(frozen=True)
class LanguageModel:
    """What a card says of a model that has no encoder."""

    context: int  # the most tokens in a prompt and its output together
    controls: Mapping[str, int]  # by name
    raw_start: tuple[Start]  # goes before a raw prompt
    # For a text alone, and for one with a system text: the template, or why there is none.
    chat: Template | str
    chat_with_system: Template | str
    chat_without_thinking: Template | str  # for a text alone
    is_chatty: bool  # it came with a chat template, so a request must ask for raw text

    def parsed(self, text: str) -> Template:
        """Reads the names of control tokens as those tokens."""
        parts = self._names.split(text) if self.controls else [text]
        return tuple(self.controls[one] if at % 2 else one for at, one in enumerate(parts) if one)

    def prompt_tokens(
        self, template: Template, text: str, system: str, tokenizer: Tokenizer
    ) -> list[int]:
        saved = cast(SavedTokenizer, tokenizer)  # as every language model's is
        tokens: list[int] = []
        start = sum(len(part.tokens) for part in template if isinstance(part, Start))
        for at, run in enumerate(filled(template, {"text": text, "system": system})):
            if isinstance(run, int):
                tokens.append(run)
            else:
                encode = saved.encode_target if at == start else saved.encode_continuation
                tokens += self._without_controls(encode(run), saved)
        return tokens

    def _without_controls(self, tokens: list[int], tokenizer: SavedTokenizer) -> Iterator[int]:
        """A tokenizer finds those that are not marked special in any text. This spells them out."""
        for token in tokens:
            if (name := self._names_by_token.get(token)) and tokenizer.pieces[token]:
                for half in (name[:1], name[1:]):
                    spelled = tokenizer.encode_continuation(half)
                    yield from self._without_controls(spelled, tokenizer)
            else:
                yield token

    @cached_property
    def _names_by_token(self) -> dict[int, str]:
        return {token: name for name, token in self.controls.items()}

    @cached_property
    def _names(self) -> re.Pattern[str]:
        longest_first = sorted(self.controls, key=len, reverse=True)
        return re.compile(f"({'|'.join(map(re.escape, longest_first))})")


def filled(template: Template, texts: Mapping[str, str]) -> list[str | int]:
    """Control tokens, and the runs of plain text between them."""
    runs: list[str | int] = []
    for part in template:
        if isinstance(part, Blank):
            part = _trimmed(texts[part.name], part)
        elif isinstance(part, Today):
            part = time.strftime(part.format)
        if isinstance(part, Start):
            runs += part.tokens
        elif isinstance(part, str) and runs and isinstance(runs[-1], str):
            runs[-1] += part
        elif part != "":
            runs.append(part)
    return runs


def nested(outer: Template, inner: Template) -> Template:
    """The inner template as the outer one's text."""

    def trimmed_parts(blank: Blank) -> Iterator[Part]:
        for at, part in enumerate(inner):
            ends = blank.trims_start and at == 0, blank.trims_end and at == len(inner) - 1
            yield _trimmed(part, Blank("", *ends)) if isinstance(part, str) else part

    groups: Iterable[Iterable[Part]] = (
        trimmed_parts(part) if isinstance(part, Blank) else [part] for part in outer
    )
    return tuple(part for group in groups for part in group)


def _trimmed(text: str, blank: Blank) -> str:
    text = text.lstrip() if blank.trims_start else text
    return text.rstrip() if blank.trims_end else text
