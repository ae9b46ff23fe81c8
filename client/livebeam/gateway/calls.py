"""The bridge's calls. Each takes a request's body, and yields the server's messages."""

import asyncio
import math
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import Message

from livebeam import (
    AsyncClient,
    LikelihoodOptions,
    LivebeamError,
    ScoreOptions,
    StreamOptions,
    TranslateOptions,
)
from livebeam.gateway.body import invalid_field, keywords_of
from livebeam.gateway.supervisor import Supervisor
from livebeam.sdk import requests as _requests
from livebeam.sdk.protobuf import is_repeated
from livebeam.sdk.retrying import Attempts
from livebeam.v1.decoding_pb2 import DecodeRequest, LikelihoodRequest, TranslateRequest

Body = dict[str, Any]
Metadata = dict[str, str]
Messages = AsyncGenerator[Message, None]

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_SERVING = b"\x08\x01"  # a HealthCheckResponse, whose package is not worth installing for this
_HEALTH_SECONDS = 5
_ITEMS_A_SLICE = 256
_FIELDS: dict[str, Any] = {
    field.name: field
    for group in DecodeRequest.DESCRIPTOR.fields
    for field in (group.message_type.fields if group.message_type else [group])
}


class Calls:
    def __init__(self, client: AsyncClient, model: str | None, supervisor: Supervisor) -> None:
        self._client = client
        self._model = model
        self._supervisor = supervisor

    async def describe(self, body: Body, metadata: Metadata) -> Messages:
        await self._supervisor.ready()
        server = await self._client.describe(metadata=metadata)
        # Models are listed in the order in which requests are routed to them.
        server.models.sort(key=lambda model: model.name != self._model)
        yield server

    async def decode(self, body: Body, metadata: Metadata) -> Messages:
        options = self._keywords(body, "text", StreamOptions.__optional_keys__)
        await self._supervisor.ready()
        with _blaming_the_body():
            stream = self._client.stream(metadata=metadata, **options)
        async with stream:
            async for update in stream:
                yield update.message

    async def translate(self, body: Body, metadata: Metadata) -> Messages:
        options: Any = self._keywords(body, "texts", TranslateOptions.__optional_keys__)
        texts = _list_of("texts", options.pop("texts"))
        with _blaming_the_body():
            request = _requests.translate_template(options)
            async for text in _in_slices(texts):
                request.MergeFrom(_requests.translate_request(TranslateRequest(), text))
        await self._supervisor.ready()
        yield await self._client._unary("Translate", request, None, metadata)

    async def likelihood(self, body: Body, metadata: Metadata) -> Messages:
        options: Any = self._keywords(body, "pairs", LikelihoodOptions.__optional_keys__)
        pairs = _list_of("pairs", options.pop("pairs"))
        with _blaming_the_body():
            request = _requests.likelihood_template(options)
            async for pair in _in_slices(pairs):
                request.pairs.extend(
                    _requests.likelihood_request(LikelihoodRequest(), _pair_of(pair)).pairs
                )
        await self._supervisor.ready()
        yield await self._client._unary("Likelihood", request, None, metadata)

    async def score(self, body: Body, metadata: Metadata) -> Messages:
        options = keywords_of(body, ["candidates", "references"], ScoreOptions.__optional_keys__)
        await self._supervisor.ready()
        with _blaming_the_body():
            scores = await self._client.score(metadata=metadata, **options)
        yield scores.message

    async def live(self, metadata: Metadata) -> tuple[Any, Attempts]:
        """The bare call: its caller keeps the checkpoints. No timeout cuts a talk short."""
        await self._supervisor.ready()
        attempts = Attempts(self._client._endpoint, math.inf, metadata)
        return attempts.start(self._client._stub.Live, None), attempts

    async def is_serving(self) -> bool:
        check: Any = self._client._channel.unary_unary(_HEALTH_CHECK)
        try:
            return bool(await check(b"", timeout=_HEALTH_SECONDS) == _SERVING)
        except grpc.RpcError:
            return False

    def _keywords(self, body: Body, required: str, optional: Collection[str]) -> Body:
        options = keywords_of(body, [required], optional)
        for name, value in options.items():
            options[name] = _as_the_sdk_takes(name, value)
        if options.get("model") in (None, ""):
            options["model"] = self._model
        return options


def _as_the_sdk_takes(name: str, value: Any) -> Any:
    field = _FIELDS.get(name)
    if field is None:
        return value
    if is_repeated(field) and isinstance(value, int | float):  # the SDK would not say which
        raise invalid_field(f"{name} must be a list, not {value!r:.60}", name)
    if field.enum_type and value in [member.name for member in field.enum_type.values]:
        # As an answer spells it, so that a result's options can be sent back.
        prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
        return None if value.endswith("UNSPECIFIED") else value.removeprefix(prefix).lower()
    return value


def _list_of(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise invalid_field(f"{name} must be a list, not {value!r:.60}", name)
    return value


async def _in_slices(items: list[Any]) -> AsyncGenerator[Any, None]:
    """A body can hold millions, and must not hold up the other requests."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _ITEMS_A_SLICE == 0:
            await asyncio.sleep(0)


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


@contextmanager
def _blaming_the_body() -> Iterator[None]:
    """The SDK takes a wrong type for a programmer's slip. Here it is the caller's."""
    try:
        yield
    except LivebeamError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid_field(str(error)) from None
