"""Finds the model, and the language pair, that a request means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from livebeam.v1 import options_pb2
from livebeam_server.engine.handle import Engine
from livebeam_server.errors import Reason, RequestError, quoted

Pair = tuple[str, str]


@dataclass(eq=False)
class ServedModel:
    name: str
    engine: Engine
    defaults: dict[str, Any]  # the operator's, over the model's own


def route(
    models: Sequence[ServedModel], asked: options_pb2.TextOptions
) -> tuple[ServedModel, Pair | None]:
    """The pair is None for raw text."""
    named = [model for model in models if asked.model in ("", model.name)]
    if not named:
        names = ", ".join(model.name for model in models)
        message = f"model must be one of {names}, not {quoted(asked.model)}"
        raise RequestError(
            Reason.UNKNOWN_MODEL, message if names else "no model is loaded", "model"
        )
    source, target = asked.source_language, asked.target_language
    unprompted = not (source or target or named[0].engine.ready.card.prompts)
    if asked.raw or (unprompted and not asked.HasField("raw")):
        return named[0], None

    offers = [(model, pair) for model in named for pair in model.engine.ready.card.prompts]
    if not offers:
        message = f"{named[0].name} has no language pairs: name no language, and send raw text"
        raise RequestError(Reason.UNKNOWN_LANGUAGE, message, "target_language")
    for side, field, tag in ((0, "source_language", source), (1, "target_language", target)):
        known = sorted({pair[side] for _, pair in offers})
        if tag and not (tag := _lookup(tag, known)):
            message = (
                f"{field} must be one of {', '.join(known)}, not {quoted(getattr(asked, field))}"
            )
            raise RequestError(Reason.UNKNOWN_LANGUAGE, message, field)
        offers = [(model, pair) for model, pair in offers if tag in ("", pair[side])]
    for side, field in ((1, "target_language"), (0, "source_language")):
        if len(known := sorted({pair[side] for _, pair in offers})) > 1:
            message = f"{field} is needed: one of {', '.join(known)}"
            raise RequestError(Reason.UNKNOWN_LANGUAGE, message, field)
    return offers[0]


def _lookup(tag: str, known: list[str]) -> str:
    """The known tag that fits best, as in RFC 4647: de-CH falls back to de."""
    by_lower_case = {name.lower(): name for name in known}
    tag = tag[:64].lower().replace("_", "-")
    while tag and tag not in by_lower_case:
        tag = tag.rpartition("-")[0]
    return by_lower_case.get(tag, "")
