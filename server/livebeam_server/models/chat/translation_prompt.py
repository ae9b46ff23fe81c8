"""An operator's prompt, which makes a language model a translator."""

import re
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.models.card import Card, Pair, Prompt
from livebeam_server.models.chat.sandbox import Chat, Sandbox
from livebeam_server.models.chat.templates import Blank, LanguageModel, Part, Template
from livebeam_server.text.languages.tags import language_tag

_LANGUAGE = re.compile(r"\{(source|target)(_code)?\}")
_PLACEHOLDER = "\ufdd1Some 'text' & <b>é</b>\ufdd1"  # which shows a template that rewrites texts


@dataclass(frozen=True)
class TranslationPrompt:
    text: str  # with {text}, and any of {source}, {target}, {source_code} and {target_code}
    pairs: tuple[Pair, ...]  # as the operator spelled them
    raw: bool = False  # it does not go through the model's chat template

    def added_to(self, card: Card, name: str) -> Card:
        model = card.language_model
        if not model:
            raise StartupError(f"{name} is not a language model, so it takes no translation prompt")
        try:
            with closing(Sandbox()) as sandbox:
                prompts = {
                    (language_tag(pair[0]), language_tag(pair[1])): Prompt(
                        template=self._template(pair, model, sandbox)
                    )
                    for pair in self.pairs
                }
        except RequestError as error:
            raise StartupError(f"{name} needs --raw-translation-prompt, as {error}") from None
        return replace(card, prompts=prompts)

    def _template(self, pair: Pair, model: LanguageModel, sandbox: Sandbox) -> Template:
        """A sentence is data, which should switch nothing. So the chat is rendered without it."""
        codes = {"source": pair[0], "target": pair[1]}
        text = _LANGUAGE.sub(lambda f: codes[f[1]] if f[2] else _name(codes[f[1]]), self.text)
        text = text.replace("{text}", _PLACEHOLDER)
        rendered: Template = (*model.raw_start, *model.controls.parsed(text))
        if model.chat and not self.raw:
            chat = Chat((("user", text),), thinking=False, is_trusted=True)
            rendered = sandbox.render(model.chat, chat)
        parts: list[Part] = []
        for part in rendered:
            if isinstance(part, str) and _PLACEHOLDER in part:
                before, _, after = part.partition(_PLACEHOLDER)
                parts += [before, Blank(), after]
            else:
                parts.append(part)
        if parts.count(Blank()) != 1 or any(isinstance(p, str) and "\ufdd1" in p for p in parts):
            raise RequestError(Reason.INVALID_FIELD, "its chat template rewrites the text")
        return tuple(parts)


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
