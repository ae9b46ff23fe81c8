"""An operator's prompt, which makes a language model a translator."""

import re
from dataclasses import dataclass, replace
from functools import cache

from livebeam_server.common.errors import StartupError
from livebeam_server.models.card import Card, Pair, Prompt
from livebeam_server.models.chat.templates import Blank, Template, nested
from livebeam_server.text.languages.tags import language_tag

_LANGUAGE = re.compile(r"\{(source|target)(_code)?\}")


@dataclass(frozen=True)
class TranslationPrompt:
    text: str  # with {text}, and any of {source}, {target}, {source_code} and {target_code}
    pairs: tuple[Pair, ...]  # as the operator spelled them
    raw: bool = False  # it does not go through the model's chat template

    def added_to(self, card: Card, name: str) -> Card:
        model = card.language_model
        if not model:
            raise StartupError(f"{name} is not a language model, so it takes no translation prompt")
        plain: Template = (*model.raw_start, Blank("text"))
        outer = plain if self.raw or not model.is_chatty else model.chat_without_thinking
        if isinstance(outer, str):
            raise StartupError(f"{name} needs --raw-translation-prompt, as {outer}")

        def template(pair: Pair) -> Template:
            codes = {"source": pair[0], "target": pair[1]}
            text = _LANGUAGE.sub(lambda f: codes[f[1]] if f[2] else _name(codes[f[1]]), self.text)
            before, _, after = text.partition("{text}")
            return nested(outer, (*model.parsed(before), Blank("text"), *model.parsed(after)))

        prompts = {
            (language_tag(source), language_tag(target)): Prompt(
                template=template((source, target))
            )
            for source, target in self.pairs
        }
        return replace(card, prompts=prompts)


def _name(code: str) -> str:
    """In English: German for de, and Portuguese (Brazil) for pt-BR."""
    language, *details = (_names().get(part) for part in language_tag(code).split("-"))
    if not language:
        raise StartupError(f"--translation-languages: {code!r} is not a language's BCP 47 tag")
    return f"{language} ({', '.join(filter(None, details))})" if any(details) else language


@cache
def _names() -> dict[str, str]:
    """By subtag, from the IANA registry that langcodes carries."""
    from langcodes.registry_parser import parse_registry

    def plain(description: str) -> str:
        script = re.fullmatch(r"Han \((\w+) variant\)", description)
        return script[1] if script else description.partition(" (")[0]

    return {
        entry["Subtag"]: plain(entry["Description"][0])
        for entry in parse_registry()  # type: ignore[no-untyped-call]
        if entry.get("Type") in ("language", "script", "region")
    }
