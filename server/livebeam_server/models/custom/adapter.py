"""Serves an operator's own Python object. Experimental: the protocol may change in any release."""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from livebeam_server.backends.prediction import predict
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Ints, Prediction, Query
from livebeam_server.common.model_files import first_line
from livebeam_server.common.source import Source, TokenSource
from livebeam_server.models.card import Card, Prompt
from livebeam_server.text.languages.tags import language_tag

Tokens = tuple[int, ...]

_FACTORY = re.compile(r"(\w+(?:\.\w+)*):(\w+)")
_MAX_TOKENS = 1024
# The front counts a source in characters, since only the engine's process has the model.
_MAX_CHARACTERS, _COMFORTABLE_CHARACTERS = 8192, 1024


class CustomModel(Protocol):
    """It may also have `languages`: its source language's tag, and its target language's."""

    vocabulary: Sequence[str]  # the text that each token adds, with any space before it
    end_token: int

    def tokenize(self, text: str) -> Sequence[int]: ...

    def next_logits(self, source: Tokens, outputs: Sequence[Tokens]) -> ArrayLike:
        """[outputs, vocabulary]: what may follow each output so far. -inf rules a token out."""


def names_a_factory(location: str) -> bool:
    return bool(_FACTORY.fullmatch(location)) and not Path(location).is_dir()


def make_custom_model(location: str) -> CustomModel:
    module, _, factory = location.partition(":")
    sys.path.append(str(Path.cwd()))  # last, so that no file there stands in for one of our imports
    try:
        model: CustomModel = getattr(import_module(module), factory)()
    except Exception as error:
        raise StartupError(f"{location}: {type(error).__name__}: {first_line(error)}") from error
    needed = ("vocabulary", "end_token", "tokenize", "next_logits")
    if lacking := [name for name in needed if not hasattr(model, name)]:
        raise StartupError(f"{location} made an object without {', '.join(lacking)}")
    if not all(isinstance(piece, str) for piece in model.vocabulary):
        raise StartupError(f"{location}: vocabulary must hold a str for each token")
    if model.end_token not in range(len(model.vocabulary)):
        raise StartupError(f"{location}: end_token must be an index into vocabulary")
    languages = getattr(model, "languages", ("", ""))
    if isinstance(languages, str) or [type(tag) for tag in languages] != [str, str]:
        raise StartupError(f'{location}: languages must be two tags, such as ("en", "de")')
    return model


class CharacterTokenizer:
    """Stands in for the model's in the front. A source's tokens are its code points."""

    unknown_token: int | None = None

    def __init__(self, pieces: list[bytes]) -> None:
        self.pieces = pieces

    def encode_source(self, text: str) -> tuple[list[int], str]:
        return list(map(ord, text)), ""

    def encode_target(self, text: str) -> list[int]:
        """Only the model itself can."""
        return []


class CustomAdapter(CharacterTokenizer):
    """A CustomModel as the engine's model, tokenizer and card.

    One more token, which the custom model never sees, starts each output and ends each source.
    """

    slot_bytes = 1024  # about what a state takes

    def __init__(self, custom: CustomModel) -> None:
        super().__init__([piece.encode() for piece in custom.vocabulary])
        self.pieces[custom.end_token] = b""
        self._custom = custom
        self._marker = len(custom.vocabulary)
        self.vocabulary_size = self._marker + 1
        self._tokens: dict[int, Tokens] = {}  # by slot: a root's source, or the output so far

        prompt = Prompt(tokens_after=(0,))
        prompts = {}
        if languages := getattr(custom, "languages", None):
            prompts[language_tag(languages[0]), language_tag(languages[1])] = prompt
        self.card = Card(
            architecture="custom",
            start_token=self._marker,
            end_tokens=(int(custom.end_token),),
            max_source_tokens=_MAX_CHARACTERS,
            max_output_tokens=_MAX_TOKENS,
            raw_prompt=prompt,
            prompts=prompts,
            comfortable_source_tokens=_COMFORTABLE_CHARACTERS,
        )

    def encode_target(self, text: str) -> list[int]:
        return [int(token) for token in self._custom.tokenize(text)]

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> None:
        for root, source in zip(dict.fromkeys(context.last.tolist()), sources, strict=True):
            assert isinstance(source, TokenSource)
            self._tokens[root] = tuple(self.encode_target("".join(map(chr, source.tokens[:-1]))))

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        rows: dict[int, list[int]] = {}  # by root
        columns = (tokens, own.last, own.links[own.last], source.last)
        for row, (token, slot, before, root) in enumerate(np.stack(columns, axis=1).tolist()):
            self._tokens[slot] = () if before == root else (*self._tokens[before], token)
            rows.setdefault(root, []).append(row)

        logits = np.full((len(tokens), self.vocabulary_size), -np.inf, np.float32)
        for root, sharing in rows.items():
            outputs = [self._tokens[slot] for slot in own.last[sharing].tolist()]
            given = np.asarray(self._custom.next_logits(self._tokens[root], outputs))
            if given.shape != (shape := (len(sharing), self._marker)):
                raise ValueError(f"next_logits must give the shape {shape}, not {given.shape}")
            logits[sharing, :-1] = given
        if not np.isfinite(logits.max(axis=1)).all():
            raise ValueError("next_logits must give each row a finite logit, and no NaN or +inf")
        return predict(logits, query)
