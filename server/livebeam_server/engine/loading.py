"""Puts a model together with its tokenizer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from livebeam_server.backends.choice import choose_backend
from livebeam_server.common.errors import RequestError, StartupError
from livebeam_server.common.model import Model
from livebeam_server.common.model_files import first_line
from livebeam_server.engine.messages import EngineSettings, Ready
from livebeam_server.models.architectures import architecture_of
from livebeam_server.models.card import Card
from livebeam_server.models.custom import CustomAdapter, make_custom_model, names_a_factory
from livebeam_server.models.embeddings import vocabulary_sizes
from livebeam_server.models.hub import find_checkpoint
from livebeam_server.models.transformer import Transformer
from livebeam_server.search.options import resolve_options
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.text.tokenizer import SavedTokenizer, Tokenizer
from livebeam_server.text.tokenizer_json import read_byte_level, read_tokenizer_json
from livebeam_server.text.tokenizer_sentencepiece import read_m2m100, read_marian, read_spiece

# By Checkpoint.tokenizer_kind.
_TOKENIZERS: dict[str, Callable[[Path], SavedTokenizer]] = {
    "marian": read_marian,
    "json": read_tokenizer_json,
    "m2m100": read_m2m100,
    "byte-level": read_byte_level,
    "sentencepiece": read_spiece,
}


@dataclass
class LoadedModel:
    model: Model
    tokenizer: Tokenizer
    card: Card
    slots: int  # the states that the model can hold at once, source tokens included
    slot_bytes: int
    source_size: int = 0  # of the source's vocabulary; 0 if it is the output's

    def __post_init__(self) -> None:
        # A model may have more logits than its tokenizer has tokens, or fewer.
        size, card = self.model.vocabulary_size, self.card
        pieces = (self.tokenizer.pieces + [b""] * size)[:size]
        suppressed = [tokens[0] for tokens in card.banned_sequences if len(tokens) == 1]
        self.vocabulary = Vocabulary(pieces, card.start_token, card.end_tokens, suppressed)


def load(settings: EngineSettings) -> tuple[LoadedModel, Ready]:
    try:
        return (_load_custom if names_a_factory(settings.location) else _load_checkpoint)(settings)
    except RequestError as error:
        raise StartupError(f"{settings.location}, in its generation config: {error}") from None
    except MemoryError:
        raise StartupError(f"{settings.location} and its cache do not fit in memory") from None
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        # Its files can hold a value of the wrong kind in more places than are worth checking.
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise StartupError(f"cannot make sense of {settings.location}: {cause}") from error


def _load_checkpoint(settings: EngineSettings) -> tuple[LoadedModel, Ready]:
    backend = choose_backend(settings.precision, settings.threads, settings.device)
    checkpoint = find_checkpoint(settings.location)
    architecture = architecture_of(checkpoint)
    with ThreadPoolExecutor(1) as side:
        reading = side.submit(_TOKENIZERS[checkpoint.tokenizer_kind()], checkpoint.folder)
        network = backend.compile(architecture.network(checkpoint), settings.cache_bytes)
        model = Transformer(network, settings.cache_bytes)
    tokenizer, source_size = reading.result(), vocabulary_sizes(checkpoint)[0]
    # A tokenizer may have control tokens past the end of the embedding table.
    controls = {name: token for name, token in tokenizer.controls.items() if token < source_size}
    card = architecture.describe(checkpoint, controls)
    resolve_options({}, card.defaults, card.max_output_tokens)
    loaded = LoadedModel(
        model, tokenizer, card, model.slots.capacity, model.slot_bytes, source_size
    )
    return loaded, Ready(card, checkpoint.revision, backend.name, backend.precision)


def _load_custom(settings: EngineSettings) -> tuple[LoadedModel, Ready]:
    adapter = CustomAdapter(make_custom_model(settings.location))
    slots = settings.cache_bytes // adapter.slot_bytes
    loaded = LoadedModel(adapter, adapter, adapter.card, slots, adapter.slot_bytes)
    return loaded, Ready(adapter.card, "", "python", "float32")
