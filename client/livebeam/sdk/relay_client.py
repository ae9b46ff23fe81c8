"""The client for a program that relays its own callers' requests, such as the gateway."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Unpack

import grpc
from google.protobuf.wrappers_pb2 import Int32Value

from livebeam.sdk import requests
from livebeam.sdk.async_client import AsyncClient
from livebeam.sdk.options import LikelihoodOptions, TranslateOptions
from livebeam.sdk.retrying import Attempts
from livebeam.sdk.sessions import write_request
from livebeam.sdk.status import call_error, item_error
from livebeam.v1.decoding_pb2 import LikelihoodResponse, TranslateResponse
from livebeam.v1.live_pb2 import LiveRequest, LiveResponse

_Metadata = Mapping[str, str] | None
_SLOW_TO_BUILD = 256  # items
# A HealthCheckResponse has the same one field, and its package is not worth installing for that.
_SERVING = Int32Value(value=1).SerializeToString()


class LiveCall:
    """One Live call in the contract's messages. It is not retried, and has no timeout."""

    def __init__(self, method: Any, attempts: Attempts) -> None:
        self._call, self._address = attempts.start(method, None), attempts.endpoint.address

    async def write(self, request: LiveRequest) -> bool:
        """False once the call has ended. Its iteration then says why."""
        return await write_request(self._call, request)

    async def __aiter__(self) -> AsyncIterator[LiveResponse]:
        try:
            async for response in self._call:
                yield response
        except grpc.RpcError as failure:
            raise call_error(failure, self._address) from None

    def cancel(self) -> None:
        self._call.cancel()


class RelayClient(AsyncClient):
    """An `AsyncClient` that also makes the contract's calls one for one."""

    async def translate_batch(
        self,
        texts: Sequence[str],
        *,
        metadata: _Metadata = None,
        **options: Unpack[TranslateOptions],
    ) -> TranslateResponse:
        """One call, in which each text has its own result or error."""
        request = await _built(
            requests.translate_request, requests.translate_template(options), texts
        )
        response: TranslateResponse = await self._unary("Translate", request, None, metadata)
        return response

    async def translate_all(
        self,
        texts: Sequence[str],
        *,
        metadata: _Metadata = None,
        **options: Unpack[TranslateOptions],
    ) -> TranslateResponse:
        """As `translate_batch`, but it raises the error of the first text that has one."""
        response = await self.translate_batch(texts, metadata=metadata, **options)
        for number, item in enumerate(response.translations, 1):
            if item.HasField("error"):
                if len(texts) > 1:
                    item.error.message = f"text {number} of {len(texts)}: {item.error.message}"
                raise item_error(item.error, "")
        return response

    async def likelihood_batch(
        self,
        pairs: Sequence[requests.Pair],
        *,
        metadata: _Metadata = None,
        **options: Unpack[LikelihoodOptions],
    ) -> LikelihoodResponse:
        """One call, in which each pair has its own result or error."""
        request = await _built(
            requests.likelihood_request, requests.likelihood_template(options), pairs
        )
        response: LikelihoodResponse = await self._unary("Likelihood", request, None, metadata)
        return response

    def live_call(self, *, metadata: _Metadata = None) -> LiveCall:
        return LiveCall(self._stub.Live, Attempts(self._endpoint, math.inf, metadata))

    async def is_serving(self, timeout: float) -> bool:
        """Asks the server's health service."""
        check: Any = self._channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            return bool(await check(b"", timeout=timeout) == _SERVING)
        except grpc.RpcError:
            return False


async def _built(build: Callable[..., Any], template: object, items: Sequence[object]) -> Any:
    if len(items) > _SLOW_TO_BUILD:
        return await asyncio.to_thread(build, template, *items)
    return build(template, *items)
