"""livebeam's own calls in JSON. Each takes a request's body, and yields the lines of its answer."""

import asyncio
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError

from livebeam import LikelihoodOptions, LivebeamError, ScoreOptions, StreamOptions, TranslateOptions
from livebeam.gateway.body import Body, invalid_field, json_of, keywords_of
from livebeam.gateway.relay import Answer
from livebeam.gateway.upstream import Metadata, Upstream
from livebeam.subtitles import FORMATS, render
from livebeam.v1.decoding_pb2 import DecodeRequest
from livebeam.v1.live_pb2 import LiveResponse

_MOST_SECONDS = 1e9
_SLOW_TO_READ = 256  # pairs
_FIELDS: dict[str, Any] = {
    field.name: field
    for group in DecodeRequest.DESCRIPTOR.fields
    for field in (group.message_type.fields if group.message_type else [group])
}


async def describe(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    server = await upstream.client.describe(metadata=metadata)
    # Models are listed in the order in which requests are routed to them.
    server.models.sort(key=lambda model: model.name != upstream.settings.model)
    yield await json_of(server)


async def decode(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    body = {"text": ""} | body if body.get("messages") else body
    options = _options(upstream, body, "text", StreamOptions.__optional_keys__)
    with blaming_the_body():
        stream = upstream.client.stream(metadata=metadata, **options)
    async with stream:
        async for update in stream:
            yield await json_of(update.message)


async def translate(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    options = _options(upstream, body, "texts", TranslateOptions.__optional_keys__)
    texts = _list_of("texts", options.pop("texts"))
    with blaming_the_body():
        response = await upstream.client.translate_batch(texts, metadata=metadata, **options)
    yield await json_of(response)


async def likelihood(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    options = _options(upstream, body, "pairs", LikelihoodOptions.__optional_keys__)
    given = _list_of("pairs", options.pop("pairs"))
    read = map(_pair_of, given)
    pairs = await asyncio.to_thread(list, read) if len(given) > _SLOW_TO_READ else list(read)
    with blaming_the_body():
        response = await upstream.client.likelihood_batch(pairs, metadata=metadata, **options)
    yield await json_of(response)


async def detect(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    texts = _list_of("texts", keywords_of(body, ["texts"], [])["texts"])
    with blaming_the_body():
        response = await upstream.client.detect(texts, metadata=metadata)
    yield await json_of(response)


async def score(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    options = keywords_of(body, ["candidates", "references"], ScoreOptions.__optional_keys__)
    with blaming_the_body():
        scores = await upstream.client.score(metadata=metadata, **options)
    yield await json_of(scores.message)


async def subtitles(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    """Makes a file of one track's updates for the page, cut as `livebeam caption` cuts it."""
    given = keywords_of(body, ["format", "updates"], [])
    text = await asyncio.to_thread(_rendered, given["updates"], given["format"])
    yield json.dumps({"text": text})


def _options(upstream: Upstream, body: Body, required: str, optional: Collection[str]) -> Body:
    keywords = keywords_of(body, [required], optional)
    options = {name: as_the_sdk_takes(name, value) for name, value in keywords.items()}
    if options.get("model") in (None, ""):
        options["model"] = upstream.settings.model
    return options


def as_the_sdk_takes(name: str, value: Any) -> Any:
    field = _FIELDS.get(name)
    if field is None:
        return value
    if field.default_value == [] and isinstance(value, int | float):  # the SDK would not say which
        return _list_of(name, value)
    if field.enum_type and value in [member.name for member in field.enum_type.values]:
        # As an answer spells it, so that a result's options can be sent back.
        prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
        return None if value.endswith("UNSPECIFIED") else value.removeprefix(prefix).lower()
    return value


def _list_of(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise invalid_field(f"{name} must be a list, not {value!r:.60}", name)
    return value


def _pair_of(given: Any) -> Any:
    """The contract's LikelihoodPair as the SDK's pair, which a body may also hold."""
    if not isinstance(given, dict):
        return given
    pair = keywords_of(given, ["source"], ["translation", "token_ids"])
    if pair.get("translation") and pair.get("token_ids"):
        raise invalid_field("a pair must have translation or token_ids, not both", "token_ids")
    if pair.get("token_ids"):
        return pair["source"], _list_of("token_ids", pair["token_ids"])
    if not isinstance(pair.get("translation"), str):
        raise invalid_field("a pair must have a translation, as a string, or token_ids", "pairs")
    return pair["source"], pair["translation"]


def _rendered(given: Any, caption_format: Any) -> str:
    if caption_format not in FORMATS:
        raise invalid_field(f"format must be one of {', '.join(FORMATS)}", "format")
    try:
        updates = [ParseDict(one, LiveResponse()) for one in given]
    except (ParseError, TypeError, ValueError, OverflowError, SystemError):
        raise invalid_field("updates must be a list of LiveResponse", "updates") from None
    spans = [(one.start, one.end) for one in updates]
    spans += [(word.start_seconds, word.end_seconds) for one in updates for word in one.words]
    if not all(0 <= time <= _MOST_SECONDS for span in spans for time in span):
        raise invalid_field(f"times must be from 0 to {_MOST_SECONDS:.0f} seconds", "updates")
    return render(updates, caption_format)


@contextmanager
def blaming_the_body() -> Iterator[None]:
    """The SDK takes a wrong type for a programmer's slip. Here it is the caller's."""
    try:
        yield
    except LivebeamError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid_field(str(error)) from None
