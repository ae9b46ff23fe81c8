"""The bridge's calls. Each takes a request's body, and yields the server's messages."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import Message

from livebeam import AsyncClient, LivebeamError, ScoreOptions, StreamOptions
from livebeam.web.body import check_fields, invalid_field
from livebeam.web.supervisor import Supervisor

Messages = AsyncGenerator[Message, None]


class Calls:
    def __init__(self, client: AsyncClient, model: str | None, supervisor: Supervisor) -> None:
        self._client = client
        self._model = model
        self._supervisor = supervisor

    async def describe(self, body: dict[str, Any]) -> Messages:
        await self._supervisor.ready()
        server = await self._client.describe()
        # Models are listed in the order in which requests are routed to them.
        server.models.sort(key=lambda model: model.name != self._model)
        yield server

    async def decode(self, body: dict[str, Any]) -> Messages:
        check_fields(body, ["text"], StreamOptions.__optional_keys__)
        for name in ("glossary", "required_phrases", "banned_phrases"):
            if isinstance(body.get(name), int | float):  # the SDK's error would not say which
                raise invalid_field(f"{name} must be a list, not {body[name]!r:.60}", name)
        if body.get("model") in (None, ""):
            body["model"] = self._model
        await self._supervisor.ready()
        with _blaming_the_body():
            stream = self._client.stream(**body)
        async with stream:
            async for update in stream:
                yield update.message

    async def score(self, body: dict[str, Any]) -> Messages:
        check_fields(body, ["candidates", "references"], ScoreOptions.__optional_keys__)
        await self._supervisor.ready()
        with _blaming_the_body():
            scores = await self._client.score(**body)
        yield scores.message


@contextmanager
def _blaming_the_body() -> Iterator[None]:
    """The SDK takes a wrong type for a programmer's slip. Here it is the caller's."""
    try:
        yield
    except LivebeamError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid_field(str(error)) from None
