"""Puts a model together with its tokenizer."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from livebeam_server.backends.choice import choose_backend
from livebeam_server.engine.messages import EngineSettings, Ready
from livebeam_server.errors import StartupError
from livebeam_server.models import t5
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint import find_checkpoint
from livebeam_server.models.transformer import Transformer
from livebeam_server.protocol import Model
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.text.tokenizer import JsonTokenizer, Tokenizer

_ARCHITECTURES = {"t5": t5}


@dataclass
class LoadedModel:
    model: Model
    tokenizer: Tokenizer
    card: Card
    slots: int  # the states that the model can hold at once, source tokens included
    slot_bytes: int

    def __post_init__(self) -> None:
        # A model may have more logits than its tokenizer has tokens, or fewer.
        size, card = self.model.vocabulary_size, self.card
        pieces = (self.tokenizer.pieces + [b""] * size)[:size]
        suppressed = [tokens[0] for tokens in card.banned_sequences if len(tokens) == 1]
        self.vocabulary = Vocabulary(pieces, card.start_token, card.end_tokens, suppressed)


def load(settings: EngineSettings) -> tuple[LoadedModel, Ready]:
    checkpoint = find_checkpoint(settings.location)
    kind = checkpoint.json("config.json").get("model_type")
    if kind not in _ARCHITECTURES:
        known = ", ".join(_ARCHITECTURES)
        raise StartupError(f"{settings.location} is a {kind!r} model; livebeam runs {known}")
    architecture = _ARCHITECTURES[kind]
    backend = choose_backend(settings.precision, settings.threads)
    with ThreadPoolExecutor(1) as side:
        tokenizer = side.submit(JsonTokenizer, checkpoint.folder / "tokenizer.json")
        model = Transformer(architecture.build(checkpoint, backend), backend, settings.cache_bytes)
    card = architecture.describe(checkpoint)
    loaded = LoadedModel(model, tokenizer.result(), card, model.slots.capacity, model.slot_bytes)
    return loaded, Ready(card, checkpoint.revision, backend.name, backend.precision)
