"""The blocking client."""

import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import grpc

from livebeam.sdk import requests as _requests
from livebeam.sdk.channel import DEFAULT_ADDRESS, DEFAULT_RETRIES, Endpoint
from livebeam.sdk.errors import LivebeamError
from livebeam.sdk.options import LikelihoodOptions, LiveOptions, StreamOptions, TranslateOptions
from livebeam.sdk.ordering import DEFAULT_CONCURRENCY, check_concurrency, in_order
from livebeam.sdk.private_server import PrivateServer
from livebeam.sdk.requests import Pair
from livebeam.sdk.results import Translation, only_likelihood, only_translation
from livebeam.sdk.retrying import Attempts, RetriedCall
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
from livebeam.sdk.sessions import Session
from livebeam.sdk.streams import Stream
from livebeam.sdk.tls import TLS
from livebeam.v1.decoding_pb2 import PairLikelihood
from livebeam.v1.service_pb2 import DescribeRequest, DescribeResponse, DetectResponse
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub

_CLOSING_SECONDS = 2.0
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Client:
    """A connection to a livebeam server, which threads may share.

    `timeout`, in seconds, is for each call that gives none. `metadata` goes with every call, under
    the call's own. A call that finds the server busy or gone is tried up to `retries` more times,
    within its timeout. `token` is a bearer token, which leaves this machine only with `tls` or
    `allow_unencrypted_token`. A failed call raises a LivebeamError.
    """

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
        self._channel = self._endpoint.channel()
        self._stub = LivebeamServiceStub(self._channel)  # type: ignore[no-untyped-call]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection, and cancels the calls in progress."""
        self._endpoint.closed.set()
        # gRPC would wait for ever for a call whose start was cut short by Ctrl-C.
        closer = threading.Thread(target=self._channel.close, daemon=True)
        closer.start()
        closer.join(_CLOSING_SECONDS)

    def translate(
        self,
        text: str,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Translation:
        """Translates one text, of any number of sentences and lines."""
        request = _requests.translate_request(_requests.translate_template(options), text)
        return only_translation(*self._call("Translate", request, timeout, metadata))

    def generate(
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
        return self.translate(prompt, timeout=timeout, metadata=metadata, **options)

    def stream(
        self,
        text: str | None = None,
        *,
        audio: bytes | None = None,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[StreamOptions],
    ) -> Stream:
        """Translates one text, step by step. Use it in `with`: leaving cancels the search.

        With `audio` it transcribes instead: a sound file's bytes, or 16 kHz mono 16-bit samples, of
        up to 30 seconds.
        """
        request = _requests.decode_request(text, options, audio)
        return Stream(self._stub.Decode, request, Attempts(self._endpoint, timeout, metadata))

    def live(
        self,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LiveOptions],
    ) -> Session:
        """Captions a growing text, or speech. Use it in `with`: leaving ends the session."""
        start = _requests.session_start(options)
        return Session(self._stub.Live, start, Attempts(self._endpoint, timeout, metadata))

    @overload
    def translate_many(
        self,
        texts: Iterable[str],
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Generator[Translation, None, None]: ...

    @overload
    def translate_many(
        self,
        texts: Iterable[str],
        *,
        return_exceptions: bool,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Generator[Translation | LivebeamError, None, None]: ...

    def translate_many(
        self,
        texts: Iterable[str],
        *,
        return_exceptions: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Generator[Translation | LivebeamError, None, None]:
        """Translates `concurrency` texts at a time, and yields their translations in order.

        `texts` is read lazily, and `timeout` is for each text. With `return_exceptions`, a text
        that fails yields its error and the rest go on. Closing the generator cancels the rest.
        """
        _requests.require_several("texts", texts)
        check_concurrency(concurrency)
        build = partial(_requests.translate_request, _requests.translate_template(options))
        start = self._starter("Translate", build, timeout, metadata)
        futures = in_order(start, texts, concurrency)
        return self._outcomes(futures, only_translation, return_exceptions)

    def likelihood(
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
        return only_likelihood(*self._call("Likelihood", request, timeout, metadata))

    @overload
    def likelihood_many(
        self,
        pairs: Iterable[Pair],
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> Generator[PairLikelihood, None, None]: ...

    @overload
    def likelihood_many(
        self,
        pairs: Iterable[Pair],
        *,
        return_exceptions: bool,
        concurrency: int = ...,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> Generator[PairLikelihood | LivebeamError, None, None]: ...

    def likelihood_many(
        self,
        pairs: Iterable[Pair],
        *,
        return_exceptions: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[LikelihoodOptions],
    ) -> Generator[PairLikelihood | LivebeamError, None, None]:
        """`likelihood` of each (source, translation) pair, in the manner of `translate_many`."""
        _requests.require_several("pairs", pairs)
        check_concurrency(concurrency)
        build = partial(_requests.likelihood_request, _requests.likelihood_template(options))
        start = self._starter("Likelihood", build, timeout, metadata)
        futures = in_order(start, pairs, concurrency)
        return self._outcomes(futures, only_likelihood, return_exceptions)

    def score(
        self,
        candidates: Candidates,
        references: References,
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
        **options: Unpack[ScoreOptions],
    ) -> Scores:
        """Scores one candidate for each segment against that segment's list of references.

        >>> client.score(["the cat sat down"], [["the cat sat down", "a cat sat"]]).bleu.score
        100.0
        """
        request = score_request([("", candidates)], references, options)
        return scores_in(self._unary("Score", request, timeout, metadata))[0]

    def compare(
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
        return scores_in(self._unary("Score", request, timeout, metadata))

    def detect(
        self,
        texts: Iterable[str],
        *,
        timeout: float | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> DetectResponse:
        """Each text's likeliest language and its probability, in `detections`."""
        request = _requests.detect_request(texts)
        response: DetectResponse = self._unary("Detect", request, timeout, metadata)
        return response

    def describe(
        self, *, timeout: float | None = None, metadata: Mapping[str, str] | None = None
    ) -> DescribeResponse:
        """The server's models, languages, defaults, presets and limits."""
        response: DescribeResponse = self._unary("Describe", DescribeRequest(), timeout, metadata)
        return response

    def _unary(
        self, method: str, request: Any, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> Any:
        return self._call(method, request, timeout, metadata)[0]

    def _call(
        self, method: str, request: Any, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> tuple[Any, str]:
        """The response, and the request's id."""
        attempts = Attempts(self._endpoint, timeout, metadata)
        while True:
            try:
                response = attempts.start(getattr(self._stub, method), request)
                return response, attempts.request_id
            except grpc.RpcError as failure:
                self._endpoint.closed.wait(attempts.delay_after(failure))

    def _starter(
        self,
        method: str,
        build: Callable[[_Item], Any],
        timeout: float | None,
        metadata: Mapping[str, str] | None,
    ) -> Callable[[_Item], Any]:
        """A function that starts one item's call and returns its future."""
        self._endpoint.call_settings(timeout, metadata)  # bad ones fail now, not for each item

        def start(item: _Item) -> Any:
            try:
                attempts = Attempts(self._endpoint, timeout, metadata)
                return RetriedCall(getattr(self._stub, method), build(item), attempts)
            except LivebeamError as error:  # an item that cannot be sent fails in its turn
                failed: Future[None] = Future()
                failed.set_exception(error)
                return failed

        return start

    def _outcomes(
        self,
        futures: Generator[Any, None, None],
        unpack: Callable[[Any, str], _Value],
        return_exceptions: bool,
    ) -> Generator[_Value | LivebeamError, None, None]:
        with closing(futures):
            for future in futures:
                outcome: _Value | LivebeamError
                try:
                    outcome = unpack(future.result(), future.request_id)
                except LivebeamError as error:
                    outcome = error
                if isinstance(outcome, LivebeamError) and not return_exceptions:
                    raise outcome
                yield outcome


def load(
    *models: str | os.PathLike[str],
    precision: Literal["int8", "float32", "float16", "bfloat16"] | None = None,
    device: str | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> Client:
    """Starts a private server with these models, or the default one, and returns its client.

    The server stops when the client is closed or forgotten, or when the program ends.
    """
    if not all(isinstance(model, str | os.PathLike) for model in models):
        raise TypeError("give each model as an argument of its own: a hub id, or a folder")
    names = [os.fspath(model) for model in models]
    server = PrivateServer(names or None, precision=precision, device=device, threads=threads)
    try:
        return _OwningClient(server, timeout)
    except BaseException:
        server.close()
        raise


class _OwningClient(Client):
    def __init__(self, server: PrivateServer, timeout: float | None) -> None:
        super().__init__(server.address, timeout=timeout)
        # A stream or a session holds the endpoint, and may outlive the client.
        self._stop_server = weakref.finalize(self._endpoint, PrivateServer.close, server)

    def close(self) -> None:
        super().close()
        self._stop_server()
