"""Marian (Junczys-Dowmunt et al., 2018), as OPUS-MT publishes it."""

import re
from collections.abc import Mapping

from livebeam_server.backends.network import Network
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families.classic import classic_network, sinusoids
from livebeam_server.text.languages.tags import ANY_LANGUAGE, language_tag, tokens_by_tag


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    config = checkpoint.config
    generation = Generation(checkpoint, start=config.get("pad_token_id", 58100), end=0)
    # A model with several targets is told which by a token such as >>fra<< before the source.
    tagged = tokens_by_tag(controls, re.compile(r">>(\w+)<<"))
    targets = {tag: generation.prompt(before=(token,)) for tag, token in tagged.items()}
    for tag in _declared(checkpoint, "target_lang"):
        # Beside such tokens, a longer code names their family, which is not a target.
        if not tagged or (len(tag) == 2 and not any(t.split("-")[0] == tag for t in tagged)):
            targets[tag] = generation.prompt()
    sources = _declared(checkpoint, "source_lang") or [ANY_LANGUAGE]
    return generation.card(
        generation.prompt(),
        {(source, tag): prompt for source in sources for tag, prompt in targets.items()},
        max_source_tokens=config["max_position_embeddings"],
        max_output_tokens=_max_output_tokens(checkpoint),
    )


def _declared(checkpoint: ModelFolder, name: str) -> list[str]:
    # The field was cut from a folder's name, so it may read "tc-big-en" or "da+sv".
    codes = str(checkpoint.tokenizer_config.get(name, "")).rpartition("-")[2]
    return [language_tag(code) for code in codes.split("+") if code]


def _max_output_tokens(checkpoint: ModelFolder) -> int:
    """Its default max_tokens takes every trained position, which would leave none for a prefix."""
    return 2 * int(checkpoint.config["max_position_embeddings"])


def network(checkpoint: ModelFolder) -> Network:
    width = checkpoint.config["d_model"]
    table = sinusoids(0, _max_output_tokens(checkpoint), width, width // 2)
    return classic_network(checkpoint, lambda _side: table)
