"""Puts a model together with its tokenizer."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache
from pathlib import Path

from livebeam_server.backends.choice import choose_backend
from livebeam_server.backends.network import Cues
from livebeam_server.common.errors import RequestError, StartupError
from livebeam_server.common.model import Model
from livebeam_server.common.model_files import first_line
from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.messages import EngineSettings, Ready
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.hub import find_checkpoint
from livebeam_server.models.cues import cues_of
from livebeam_server.models.custom.adapter import (
    CharacterTokenizer,
    CustomAdapter,
    make_custom_model,
    names_a_factory,
)
from livebeam_server.models.custom.table import load_table
from livebeam_server.models.custom.table_file import names_a_table
from livebeam_server.models.families import architecture_of, network_of
from livebeam_server.models.families.embeddings import vocabulary_sizes
from livebeam_server.search.options import resolve_options
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.tokenizers import UNKNOWN_PIECE, SavedTokenizer, Tokenizer
from livebeam_server.tokenizers.sentencepiece import (
    read_llama,
    read_m2m100,
    read_marian,
    read_spiece,
)
from livebeam_server.tokenizers.tokenizer_json import read_byte_level, read_tokenizer_json

# By Checkpoint.tokenizer_kind.
_TOKENIZERS: dict[str, Callable[[Path], SavedTokenizer]] = {
    "marian": read_marian,
    "json": read_tokenizer_json,
    "m2m100": read_m2m100,
    "byte-level": read_byte_level,
    "sentencepiece": read_spiece,
    "llama": read_llama,
}


Share = Callable[[Tokenizer], None]


class LoadedModel:
    def __init__(self, model: Model, tokenizer: Tokenizer, ready: Ready) -> None:
        self.model, self.tokenizer, self.ready = model, tokenizer, ready
        self.card: Card = ready.card
        self.cache = CacheManager(ready.cache_slots, model.slot_bytes)
        # A model may have more logits than its tokenizer has tokens, or fewer.
        pieces = (tokenizer.pieces + [b""] * model.vocabulary_size)[: model.vocabulary_size]
        if tokenizer.unknown_token is not None and tokenizer.unknown_token < len(pieces):
            pieces[tokenizer.unknown_token] = UNKNOWN_PIECE
        suppressed = [tokens[0] for tokens in self.card.banned_sequences if len(tokens) == 1]
        self.vocabulary = Vocabulary(pieces, self.card.end_tokens, suppressed)


def load(settings: EngineSettings, share: Share = lambda _: None) -> LoadedModel:
    """share: is given the front's tokenizer, as soon as that is read."""
    try:
        if names_a_factory(settings.location):
            return _load_custom(
                CustomAdapter(make_custom_model(settings.location)), settings, share
            )
        if names_a_table(settings.location):
            return _load_custom(load_table(settings.location), settings, share)
        return _load_checkpoint(settings, share)
    except RequestError as error:
        raise StartupError(f"{settings.location}, in its generation config: {error}") from None
    except MemoryError:
        raise StartupError(f"{settings.location} and its cache do not fit in memory") from None
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        # Its files can hold a value of the wrong kind in more places than are worth checking.
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise StartupError(f"cannot make sense of {settings.location}: {cause}") from error


def _load_checkpoint(settings: EngineSettings, share: Share) -> LoadedModel:
    def read_tokenizer() -> SavedTokenizer:
        tokenizer = _TOKENIZERS[checkpoint.tokenizer_kind()](checkpoint.folder)
        share(tokenizer)
        return tokenizer

    def encode_once(text: str) -> list[int]:
        """With a copy, since a tokenizer keeps what it builds at first use, and that is large."""
        return copy(reading.result()).encode_source(text)[0]

    @cache
    def describe() -> Card:
        # A tokenizer may have control tokens past the end of the embedding table.
        controls = reading.result().controls.items()
        return architecture.describe(checkpoint, {n: t for n, t in controls if t < source_size})

    backend = choose_backend(
        settings.precision, settings.threads, settings.device, settings.kernels, settings.screens
    )
    checkpoint = find_checkpoint(settings.location)
    files, architecture = checkpoint.files(), architecture_of(checkpoint)
    checkpoint.tokenizer_kind()  # fails before the weights are read
    source_size = vocabulary_sizes(checkpoint)[0]
    with ThreadPoolExecutor(1) as side:
        reading = side.submit(read_tokenizer)
        model = backend.compile(
            network_of(checkpoint),
            settings.cache_bytes,
            Cues(lambda: cues_of(describe()), encode_once, files),
        )
    tokenizer, card = reading.result(), describe()
    checkpoint.readers.clear()  # a pickle's would keep its whole file mapped
    resolve_options({}, card.defaults, card.max_output_tokens)
    ready = Ready(
        card=card,
        revision=checkpoint.revision,
        backend=backend.name,
        precision=backend.precision,
        cache_slots=settings.cache_bytes // model.slot_bytes,
        source_vocabulary_size=source_size,
    )
    return LoadedModel(model, tokenizer, ready)


def _load_custom(adapter: CustomAdapter, settings: EngineSettings, share: Share) -> LoadedModel:
    share(CharacterTokenizer(adapter.pieces))
    ready = Ready(
        card=adapter.card,
        revision="",
        backend="python",
        precision="float32",
        cache_slots=settings.cache_bytes // adapter.slot_bytes,
        source_vocabulary_size=sys.maxunicode + 1,
    )
    return LoadedModel(adapter, adapter, ready)
