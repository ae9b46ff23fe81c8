"""Reads the flags that give language models their translation prompts."""

import argparse
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from livebeam_server.models.card import Pair
from livebeam_server.models.chat.translation_prompt import TranslationPrompt

_TAGS = r"[A-Za-z][\w-]*(?:,[A-Za-z][\w-]*)*"


def translation_prompts(
    args: argparse.Namespace, models: Sequence[str]
) -> dict[str, TranslationPrompt]:
    """By the model's name. Raises ValueError with a message for the operator."""
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for given in args.translation_languages:
        name, value = _named("--translation-languages", given, models)
        if not (found := re.fullmatch(f"({_TAGS}):({_TAGS})", value, re.ASCII)):
            raise ValueError(f"--translation-languages: {value!r} is not FROM:TO, as en:de,fr is")
        every = product(found[1].split(","), found[2].split(","))
        pairs[name] += [(source, target) for source, target in every if source != target]
    prompts = {}
    for raw, texts in ((False, args.translation_prompt), (True, args.raw_translation_prompt)):
        flag = "--raw-translation-prompt" if raw else "--translation-prompt"
        for name, text in (_named(flag, given, models) for given in texts):
            if text.count("{text}") != 1:
                raise ValueError(f"{flag} must have {{text}} once, where the source goes")
            if name in prompts:
                raise ValueError(f"{flag}: {name} has a translation prompt already")
            if not pairs[name]:
                raise ValueError(f"{flag} needs --translation-languages, such as en:de")
            if len({target for _, target in pairs[name]}) > 1 and not re.search(r"\{target", text):
                raise ValueError(f"{flag} must have {{target}} or {{target_code}}, to say which")
            prompts[name] = TranslationPrompt(text.replace("\\n", "\n"), tuple(pairs[name]), raw)
    if pairs.keys() - prompts.keys():
        raise ValueError("--translation-languages needs a --translation-prompt for its model")
    return prompts


def _named(flag: str, given: str, models: Sequence[str]) -> tuple[str, str]:
    for name in models:
        if given.startswith(f"{name}="):
            return name, given.removeprefix(f"{name}=")
    if len(models) != 1:
        raise ValueError(f"{flag} must start with a model's name and =, unless there is one model")
    return models[0], given
