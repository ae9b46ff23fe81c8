"""What the families without an encoder share: their card, and their token tables."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from livebeam_server.backends.network import Reader
from livebeam_server.common.errors import RequestError
from livebeam_server.common.model_files import read_json
from livebeam_server.models.card import Card, Prompt
from livebeam_server.models.chat.reading import chat_source, special_tokens, turn_tokens
from livebeam_server.models.chat.sandbox import Chat, Sandbox
from livebeam_server.models.chat.templates import ChatTemplate, Controls, LanguageModel, Start
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.tokenizers import added_tokens

log = logging.getLogger(__name__)


def language_model_card(
    checkpoint: ModelFolder, controls: Mapping[str, int], context: int, *, end: int
) -> Card:
    """end: the family's usual end token."""
    older = read_json(checkpoint.folder / "special_tokens_map.json", required=False)
    tokens, source = special_tokens(older | checkpoint.tokenizer_config), chat_source(checkpoint)
    start, added = _tokenizer_facts(checkpoint, controls.get(tokens.get("bos_token", "<s>")))
    if source:
        tokens_by_name = {name: one["id"] for name, one in added.items()}
        turns = turn_tokens(" ".join([source, *tokens.values()]), tokens_by_name).items()
        controls = {**controls, **{n: t for n, t in turns if t < checkpoint.config["vocab_size"]}}
    strips = (
        frozenset(n for n, one in added.items() if one.get(side)) for side in ("lstrip", "rstrip")
    )
    model = LanguageModel(context, Controls(controls, *strips), (Start(start),))
    if source:
        chat = ChatTemplate(source, tokens, model.controls)
        model = replace(model, chat=chat, chat_start=_chat_start(chat, checkpoint))
    generation = Generation(checkpoint, start=end, end=end, has_prompt=True)
    card = generation.card(
        Prompt(), {}, max_source_tokens=context - 1, max_output_tokens=context - 1
    )
    return replace(card, language_model=model)


def tables(checkpoint: ModelFolder, name: str, width: int, *, tied: bool) -> tuple[Reader, Reader]:
    """The embedding's and the output layer's. tied: the family's default."""
    shape, head = (checkpoint.config["vocab_size"], width), "lm_head.weight"
    if not checkpoint.config.get("tie_word_embeddings", tied):
        return checkpoint.reader([name], *shape), checkpoint.reader([head], *shape)
    is_under_head = name not in checkpoint.readers and head in checkpoint.readers
    both = checkpoint.reader([head if is_under_head else name], *shape)
    return both, both


def _chat_start(template: ChatTemplate, checkpoint: ModelFolder) -> tuple[int, ...]:
    try:
        with closing(Sandbox()) as sandbox:
            rendered = sandbox.render(template, Chat((("user", "Hello"),)))
    except RequestError as error:
        log.warning("%s may take only raw text, as %s", checkpoint.folder, error)
        return ()
    return tuple(part for part in rendered[:1] if isinstance(part, int))


def _tokenizer_facts(
    checkpoint: ModelFolder, begin: int | None
) -> tuple[tuple[int, ...], dict[str, dict[str, Any]]]:
    """The tokens that the model's tokenizer puts before a text, and its added tokens by name."""
    kind = checkpoint.tokenizer_kind()
    if kind != "json":
        adds = checkpoint.tokenizer_config.get("add_bos_token", kind == "llama")
        described = checkpoint.tokenizer_config.get("added_tokens_decoder", {})
        added = {
            name: described.get(str(token), {}) | {"id": token}
            for name, token in added_tokens(checkpoint.folder)[0].items()
        }
        return (begin,) if adds and begin is not None else (), added
    settings = read_json(checkpoint.folder / "tokenizer.json")
    processor = settings.get("post_processor", {})
    start: list[int] = []
    for step in processor.get("processors", [processor]):
        for part in step.get("single", []):
            if "SpecialToken" not in part:
                break
            start += step["special_tokens"][part["SpecialToken"]["id"]]["ids"]
    return tuple(start), {one["content"]: one for one in settings["added_tokens"]}
