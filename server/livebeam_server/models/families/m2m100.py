"""M2M100 (Fan et al., 2021), and NLLB, which differs only in its tokenizer and language codes."""

import re
from collections.abc import Mapping

from livebeam_server.backends.network import Network
from livebeam_server.models.card import Card, Prompt, PromptGrid
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families.classic import classic_network, sinusoids
from livebeam_server.text.languages.tags import tokens_by_tag

_CODE = re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})")  # __de__ or deu_Latn


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    generation, settings = Generation(checkpoint, start=2, end=2), checkpoint.tokenizer_config

    def prompt(code: int | None) -> Prompt:
        if code is None:
            return generation.prompt()
        if settings.get("legacy_behaviour"):  # NLLB models that were tuned with the code last
            return Prompt("", (), (*generation.source_end, code), generation.forced_start)
        return generation.prompt(before=(code,))

    languages = tokens_by_tag(controls, _CODE)
    saved = settings.get("src_lang", "")
    usual = (saved, f"__{saved}__", "eng_Latn", "__en__")
    limit = checkpoint.config["max_position_embeddings"]
    return generation.card(
        prompt(next((controls[name] for name in usual if name in controls), None)),
        PromptGrid({tag: prompt(code) for tag, code in languages.items()}, languages),
        max_source_tokens=limit,
        max_output_tokens=limit,
    )


def network(checkpoint: ModelFolder) -> Network:
    config = checkpoint.config
    width, first = config["d_model"], config.get("pad_token_id", 1) + 1
    table = sinusoids(first, config["max_position_embeddings"], width, width // 2 - 1)
    return classic_network(checkpoint, lambda _side: table, norm_first=True)
