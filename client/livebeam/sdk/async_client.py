"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, Unpack, overload

import grpc

from livebeam.sdk import requests as _requests
from livebeam.sdk.channel import DEFAULT_ADDRESS, DEFAULT_RETRIES, Endpoint
from livebeam.sdk.errors import LivebeamError
from livebeam.sdk.options import LikelihoodOptions, LiveOptions, StreamOptions, TranslateOptions
from livebeam.sdk.ordering import DEFAULT_CONCURRENCY, check_concurrency, in_order_async
from livebeam.sdk.requests import Pair
from livebeam.sdk.results import Translation, only_likelihood, only_translation
from livebeam.sdk.retrying import Attempts
from livebeam.sdk.scoring import (
    Candidates,
    References,
    ScoreOptions,
    Scores,
    Systems,
    named_systems,
    score_request,
    scores_in,
)
from livebeam.sdk.sessions import AsyncSession
from livebeam.sdk.streams import AsyncStream
from livebeam.sdk.tls import TLS
from livebeam.v1.decoding_pb2 import PairLikelihood
from livebeam.v1.service_pb2 import DescribeRequest, DescribeResponse, DetectResponse
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub


class AsyncClient:
    """`Client` for asyncio. It belongs to the event loop in which it makes its first call."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        retries: int = DEFAULT_RETRIES,
        tls: TLS | bool = False,
        token: str | None = None,
        allow_unencrypted_token: bool = False,
    ) -> None:
        self._endpoint = Endpoint(
            address, timeout, metadata, retries, tls, token, allow_unencrypted_token
        )

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        # A channel binds to the current loop, and a client may be made before its loop runs.
        return self._endpoint.async_channel()

    @cached_property
    def _stub(self) -> LivebeamServiceStub:
        return LivebeamServiceStub(self._channel)  # type: ignore[no-untyped-call]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection, and cancels the calls in progress."""
        self._endpoint.closed.set()
        await self._channel.close()

    async def translate(
        self,
        text: str,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Translation:
        """Translates one text, of any number of sentences and lines."""
        request = _requests.translate_request(_requests.translate_template(options), text)
        return only_translation(*await self._call("Translate", request, timeout, metadata))

    async def generate(
        self,
        prompt: str | None = None,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Translation:
        """A language model's answer to a prompt, to `messages`, or to a prompt that follows those.

        To stream one, call `stream` with generate=True.
        """
        options["generate"], prompt = True, _requests.prompt_of(prompt, options)
        return await self.translate(prompt, timeout=timeout, metadata=metadata, **options)

    def stream(
        self,
        text: str | None = None,
        *,
        audio: bytes | None = None,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[StreamOptions],
    ) -> AsyncStream:
        """Translates one text, step by step. Use it in `async with`: leaving cancels the search.

        With `audio` it transcribes instead: a sound file's bytes, or 16 kHz mono 16-bit samples, of
        up to 30 seconds.
        """
        request = _requests.decode_request(text, options, audio)
        return AsyncStream(self._stub.Decode, request, Attempts(self._endpoint, timeout, metadata))

    def live(
        self,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LiveOptions],
    ) -> AsyncSession:
        """Captions a growing text, or speech. Use it in `async with`: leaving ends the session."""
        start = _requests.session_start(options)
        return AsyncSession(self._stub.Live, start, Attempts(self._endpoint, timeout, metadata))

    @overload
    def translate_many(
        self,
        texts: Iterable[str] | AsyncIterable[str],
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> AsyncGenerator[Translation, None]: ...

    @overload
    def translate_many(
        self,
        texts: Iterable[str] | AsyncIterable[str],
        *,
        return_exceptions: bool,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> AsyncGenerator[Translation | LivebeamError, None]: ...

    def translate_many(
        self,
        texts: Iterable[str] | AsyncIterable[str],
        *,
        return_exceptions: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> AsyncGenerator[Translation | LivebeamError, None]:
        """As `Client.translate_many`, for `async for`. `texts` may be asynchronous too."""
        _requests.require_several("texts", texts)
        check_concurrency(concurrency)
        template = _requests.translate_template(options)

        async def translate(text: str) -> Translation:
            request = _requests.translate_request(template, text)
            return only_translation(*await self._call("Translate", request, timeout, metadata))

        return in_order_async(translate, texts, concurrency, return_exceptions)

    async def likelihood(
        self,
        source: str,
        translation: str | Sequence[int],
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> PairLikelihood:
        """The model's log-probability of a translation, given as text or as exact token ids."""
        template = _requests.likelihood_template(options)
        request = _requests.likelihood_request(template, (source, translation))
        return only_likelihood(*await self._call("Likelihood", request, timeout, metadata))

    @overload
    def likelihood_many(
        self,
        pairs: Iterable[Pair] | AsyncIterable[Pair],
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> AsyncGenerator[PairLikelihood, None]: ...

    @overload
    def likelihood_many(
        self,
        pairs: Iterable[Pair] | AsyncIterable[Pair],
        *,
        return_exceptions: bool,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> AsyncGenerator[PairLikelihood | LivebeamError, None]: ...

    def likelihood_many(
        self,
        pairs: Iterable[Pair] | AsyncIterable[Pair],
        *,
        return_exceptions: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> AsyncGenerator[PairLikelihood | LivebeamError, None]:
        """`likelihood` of each (source, translation) pair, in the manner of `translate_many`."""
        _requests.require_several("pairs", pairs)
        check_concurrency(concurrency)
        template = _requests.likelihood_template(options)

        async def weigh(pair: Pair) -> PairLikelihood:
            request = _requests.likelihood_request(template, pair)
            return only_likelihood(*await self._call("Likelihood", request, timeout, metadata))

        return in_order_async(weigh, pairs, concurrency, return_exceptions)

    async def score(
        self,
        candidates: Candidates,
        references: References,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[ScoreOptions],
    ) -> Scores:
        """Scores one candidate for each segment against that segment's list of references."""
        request = score_request([("", candidates)], references, options)
        return scores_in(await self._unary("Score", request, timeout, metadata))[0]

    async def compare(
        self,
        systems: Systems,
        references: References,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[ScoreOptions],
    ) -> list[Scores]:
        """Scores several systems, with confidence intervals and p-values against the first.

        `systems` maps names to lists of candidates, or is a list of such lists.
        """
        request = score_request(named_systems(systems), references, options)
        return scores_in(await self._unary("Score", request, timeout, metadata))

    async def detect(
        self,
        texts: Iterable[str],
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> DetectResponse:
        """Each text's likeliest language and its probability, in `detections`."""
        request = _requests.detect_request(texts)
        response: DetectResponse = await self._unary("Detect", request, timeout, metadata)
        return response

    async def describe(
        self, *, timeout: float | None = None, metadata: Mapping[str, str] | None = None
    ) -> DescribeResponse:
        """The server's models, languages, defaults, presets and limits."""
        request = DescribeRequest()
        response: DescribeResponse = await self._unary("Describe", request, timeout, metadata)
        return response

    async def _unary(
        self, method: str, request: Any, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> Any:
        return (await self._call(method, request, timeout, metadata))[0]

    async def _call(
        self, method: str, request: Any, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> tuple[Any, str]:
        """The response, and the request's id."""
        attempts = Attempts(self._endpoint, timeout, metadata)
        while True:
            try:
                response = await attempts.start(getattr(self._stub, method), request)
                return response, attempts.request_id
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.delay_after(failure))
