"""The flags of a live session, their way into the SDK's keywords, and its private server."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from livebeam.commands.connection import TRANSLATION_MODEL, base_language, default_translators
from livebeam.commands.glossary import read_glossaries
from livebeam.commands.options import add_option
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import FLAGS, SESSION_FLAGS, LiveOptions

SPEECH_MODEL = "openai/whisper-base"


def add_session_option(group: argparse._ArgumentGroup, name: str) -> None:
    flag = SESSION_FLAGS[name]
    how: dict[str, Any] = {"type": flag.kind, "metavar": flag.metavar or "X"}
    if flag.kind is list:
        how |= {"type": str, "nargs": "+", "action": "extend", "default": []}
    group.add_argument(flag.spelling, dest=name, help=flag.help, **how)


def add_search_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """The flags that a session shares with a request, apart from its languages."""
    group = parser.add_argument_group("search and steering, for every track")
    for name in FLAGS:
        if name in LiveOptions.__optional_keys__ and name != "source_language":
            add_option(group, name)
    return group


def session_options(args: argparse.Namespace) -> LiveOptions:
    names = LiveOptions.__optional_keys__
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    if args.server is None:
        given.pop("models", None)  # the private server has only those
    if args.glossary is not None:
        if not args.target_languages:
            raise InvalidRequestError("--glossary is for translations: give --to as well")
        given["glossary"] = read_glossaries(
            args.glossary, args.encoding, args.source_language, args.target_languages
        )
    return cast(LiveOptions, given)


def private_models(args: argparse.Namespace, *, speech: bool) -> list[str]:
    """Those that --model names, and the default for each job that they leave undone."""
    models = list(args.models or ())
    listeners = list(filter(None, map(_speech_family, models)))
    if not args.target_languages:
        return models or [SPEECH_MODEL if speech else TRANSLATION_MODEL]
    # Whisper translates speech into English itself.
    into_english = set(map(base_language, args.target_languages)) == {"en"}
    has_translator = len(models) > len(listeners) or (
        speech and into_english and "parakeet" not in listeners
    )
    return (
        models
        + [SPEECH_MODEL] * (speech and not listeners)
        + default_translators(args) * (not has_translator)
    )


def _speech_family(model: str) -> str:
    """A hub model's config is not here before the server has fetched it, so its name must do."""
    with suppress(OSError, ValueError, AttributeError):
        config = json.loads(Path(model.rpartition("=")[2], "config.json").read_bytes())
        model = str(config.get("model_type"))
    return next((family for family in ("whisper", "parakeet") if family in model.lower()), "")
