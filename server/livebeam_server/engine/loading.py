"""Reads a model's card, and puts a model together with its tokenizer."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import cache
from itertools import islice
from pathlib import Path

from livebeam_server.backends.choice import choose_backend
from livebeam_server.backends.network import Calibration, CalibrationPrompt, Transducer
from livebeam_server.common.errors import RequestError, StartupError
from livebeam_server.common.model import Model
from livebeam_server.common.model_files import first_line
from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.messages import EngineSettings, Ready, memory_needed
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.firefox import read_vocabularies
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.hub import find_checkpoint
from livebeam_server.models.custom.adapter import (
    CharacterTokenizer,
    CustomAdapter,
    make_custom_model,
    names_a_factory,
)
from livebeam_server.models.custom.table import load_table, names_a_table
from livebeam_server.models.families import architecture_of, check_runnable, network_of
from livebeam_server.models.families.embeddings import vocabulary_sizes
from livebeam_server.search.options import resolve_options
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.tokenizers import UNKNOWN_PIECE, SavedTokenizer, Tokenizer
from livebeam_server.tokenizers.sentencepiece import (
    LlamaTokenizer,
    read_m2m100,
    read_marian,
    read_spiece,
)
from livebeam_server.tokenizers.tokenizer_json import read_byte_level, read_tokenizer_json

# By ModelFolder.tokenizer_kind.
_TOKENIZERS: dict[str, Callable[[Path], SavedTokenizer]] = {
    "marian": read_marian,
    "json": read_tokenizer_json,
    "m2m100": read_m2m100,
    "byte-level": read_byte_level,
    "sentencepiece": read_spiece,
    "llama": LlamaTokenizer,
    "firefox": read_vocabularies,
}


Share = Callable[[Tokenizer], None]
_MOST_PROMPTS = 200  # of the 40,000 that a model of many languages may have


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


def read_card(settings: EngineSettings, share: Share = lambda _: None) -> Ready:
    """Reads no weights, and loads neither the kernels nor PyTorch. The model is downloaded."""
    with _blaming(settings.location):
        if adapter := _custom_model(settings.location):
            return _load_custom(adapter, settings, share).ready
        checkpoint = find_checkpoint(settings.location, settings.catalog)
        share(tokenizer := _tokenizer_of(checkpoint))
        memory = memory_needed(checkpoint.parameter_count(), settings)
        return Ready(_card_of(checkpoint, tokenizer), checkpoint.revision, "", "", 0, 0, memory)


def load(settings: EngineSettings, share: Share = lambda _: None) -> LoadedModel:
    """share: is given the front's tokenizer, as soon as that is read."""
    with _blaming(settings.location):
        if adapter := _custom_model(settings.location):
            return _load_custom(adapter, settings, share)
        return _load_checkpoint(settings, share)


@contextmanager
def _blaming(location: str) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        raise StartupError(f"{location}, in its generation config: {error}") from None
    except MemoryError:
        raise StartupError(f"{location} and its cache do not fit in memory") from None
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        # Its files can hold a value of the wrong kind in more places than are worth checking.
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise StartupError(f"cannot make sense of {location}: {cause}") from error


def _custom_model(location: str) -> CustomAdapter | None:
    if names_a_factory(location):
        return CustomAdapter(make_custom_model(location))
    return load_table(location) if names_a_table(location) else None


def _tokenizer_of(checkpoint: ModelFolder) -> SavedTokenizer:
    return _TOKENIZERS[checkpoint.tokenizer_kind()](checkpoint.folder)


def _card_of(checkpoint: ModelFolder, tokenizer: SavedTokenizer) -> Card:
    architecture, size = architecture_of(checkpoint), vocabulary_sizes(checkpoint)[0]
    # A tokenizer may have control tokens past the end of the embedding table.
    controls = {name: token for name, token in tokenizer.controls.items() if token < size}
    card = architecture.describe(checkpoint, controls)
    resolve_options({}, card.defaults, card.max_output_tokens)
    return card


def _load_checkpoint(settings: EngineSettings, share: Share) -> LoadedModel:
    def read_tokenizer() -> SavedTokenizer:
        share(tokenizer := _tokenizer_of(checkpoint))
        return tokenizer

    def encode_once(text: str) -> list[int]:
        """With a copy, since a tokenizer keeps what it builds at first use, and that is large."""
        return copy(reading.result()).encode_source(text)[0]

    describe = cache(lambda: _card_of(checkpoint, reading.result()))
    backend = choose_backend(
        settings.precision, settings.threads, settings.device, settings.kernels, settings.screens
    )
    checkpoint = find_checkpoint(settings.location, settings.catalog)
    files = checkpoint.files()
    check_runnable(checkpoint)  # before the weights are read
    with ThreadPoolExecutor(1) as side:
        reading = side.submit(read_tokenizer)
        if isinstance(network := network_of(checkpoint), Transducer):
            model = backend.compile_transducer(network, settings.cache_bytes)
        else:
            calibration = Calibration(lambda: _prompts_of(describe()), encode_once, files)
            model = backend.compile(network, settings.cache_bytes, calibration)
    tokenizer, card = reading.result(), describe()
    checkpoint.readers.clear()  # a pickle's would keep its whole file mapped
    ready = Ready(
        card=card,
        revision=checkpoint.revision,
        backend=backend.name,
        precision=backend.precision,
        cache_slots=settings.cache_bytes // model.slot_bytes,
        source_vocabulary_size=vocabulary_sizes(checkpoint)[0],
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


def _prompts_of(card: Card) -> list[CalibrationPrompt]:
    """For a back end to calibrate with."""
    if model := card.language_model:
        # After the first token of its chat template, a model goes on to write a whole chat.
        return [
            CalibrationPrompt(output_start=model.raw_start[0].tokens),
            CalibrationPrompt(output_start=model.chat_start or card.end_tokens[:1]),
        ]
    pairs = islice(card.prompts, 0, None, 1 + len(card.prompts) // _MOST_PROMPTS)
    return [
        CalibrationPrompt(
            prompt.tokens_before,
            prompt.text.rstrip(),
            prompt.tokens_after,
            (card.start_token, *prompt.forced_start),
        )
        for prompt in (*map(card.prompt, pairs), card.raw_prompt)
    ]
