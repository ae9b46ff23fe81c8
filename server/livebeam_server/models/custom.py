"""Serves an operator's own Python object. Experimental: the protocol may change in any release."""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from livebeam_server.backends.reference import predict
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Ints, Prediction, Query
from livebeam_server.common.model_files import first_line
from livebeam_server.models.card import Card, Prompt
from livebeam_server.models.languages import language_tag

Tokens = tuple[int, ...]

_FACTORY = re.compile(r"(\w+(?:\.\w+)*):(\w+)")
_MAX_TOKENS = 1024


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


class CustomAdapter:
    """A CustomModel as the engine's Model, tokenizer and card.

    One more token, which the custom model never sees, starts each output and ends each source.
    """

    slot_bytes = 1024  # about what a state takes
    unknown_token: int | None = None

    def __init__(self, custom: CustomModel) -> None:
        self._custom = custom
        self._marker = len(custom.vocabulary)
        self.vocabulary_size = self._marker + 1
        self.pieces = [piece.encode() for piece in custom.vocabulary]
        self.pieces[custom.end_token] = b""
        self._numbers = count()
        self._states: dict[int, tuple[int, Tokens]] = {}  # each one's root and output
        self._sources: dict[int, tuple[Tokens, list[int]]] = {}  # by root, with its states

        prompt = Prompt(tokens_after=(self._marker,))
        prompts = {}
        if languages := getattr(custom, "languages", None):
            prompts[language_tag(languages[0]), language_tag(languages[1])] = prompt
        ends = (int(custom.end_token),)
        self.card = Card("custom", self._marker, ends, _MAX_TOKENS, _MAX_TOKENS, prompt, prompts)

    def encode_source(self, text: str) -> tuple[list[int], str]:
        return self.encode_target(text), ""

    def encode_target(self, text: str) -> list[int]:
        return [int(token) for token in self._custom.tokenize(text)]

    def encode(self, sources: Sequence[Sequence[int]]) -> Ints:
        roots = [self._new_number() for _ in sources]
        for root, source in zip(roots, sources, strict=True):
            self._sources[root] = (tuple(source[:-1]), [root])
            self._states[root] = (root, ())
        return np.array(roots, np.int32)

    def step(self, states: Ints, tokens: Ints, query: Query) -> tuple[Ints, Prediction]:
        grown = [self._new_number() for _ in states]
        rows: dict[int, list[int]] = {}  # by root
        for row, (state, token) in enumerate(zip(states.tolist(), tokens.tolist(), strict=True)):
            root, output = self._states[state]
            self._states[grown[row]] = (root, () if state == root else (*output, token))
            self._sources[root][1].append(grown[row])
            rows.setdefault(root, []).append(row)

        logits = np.full((len(states), self.vocabulary_size), -np.inf, np.float32)
        for root, own in rows.items():
            outputs = [self._states[grown[row]][1] for row in own]
            given = np.asarray(self._custom.next_logits(self._sources[root][0], outputs))
            if given.shape != (shape := (len(own), self._marker)):
                raise ValueError(f"next_logits must give the shape {shape}, not {given.shape}")
            logits[own, :-1] = given
        if not np.isfinite(logits.max(axis=1)).all():
            raise ValueError("next_logits must give each row a finite logit, and no NaN or +inf")
        return np.array(grown, np.int32), predict(logits, query)

    def release(self, root: int) -> None:
        for state in self._sources.pop(root)[1]:
            del self._states[state]

    def _new_number(self) -> int:
        return next(self._numbers) % 2**31
