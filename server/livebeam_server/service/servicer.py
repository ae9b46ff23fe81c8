"""The calls of livebeam.v1.LivebeamService."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import ExitStack, aclosing
from functools import cache, partial
from typing import Any

import grpc
from google.protobuf.message import Message

from livebeam.v1 import decoding_pb2, live_pb2, options_pb2, service_pb2
from livebeam_server.common.errors import Reason
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.worker import Answer, Reply, Worker
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.planning.planner import Planner
from livebeam_server.planning.plans import Plan
from livebeam_server.planning.pool import ModelPool
from livebeam_server.search.options import PRESETS
from livebeam_server.service import responses
from livebeam_server.service.access import Access
from livebeam_server.service.admission import Admission
from livebeam_server.service.calls import Call, Calls
from livebeam_server.service.requests import asked_in, parsed
from livebeam_server.service.score_pool import ScorePool

_DESCRIPTOR = service_pb2.DESCRIPTOR.services_by_name["LivebeamService"]
SERVICE = _DESCRIPTOR.full_name
_METHODS = {f"/{SERVICE}/{method.name}": method.name for method in _DESCRIPTOR.methods}
_QUEUED = ("Decode", "Translate", "Likelihood", "Live", "Detect")
_UNARY, _STREAM = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
_BOTH = grpc.stream_stream_rpc_method_handler
_SHORT_BYTES, _SHORT_BEAM_TOKENS, _SHORT_RESULT_TOKENS = 640, 4096, 2048
_LARGE_BYTES, _LARGE_BYTES_A_SECOND = 1 << 20, 24 << 20


class Servicer(grpc.GenericRpcHandler):
    """Requests arrive as bytes, since gRPC would answer a malformed one with UNKNOWN."""

    def __init__(self, pool: ModelPool, limits: Limits, access: Access, *, log_text: bool) -> None:
        self._access = access
        self._pool, self._planner = pool, Planner(pool, limits)
        self._limits = limits
        self._admission = admission = Admission(pool.registry.models, limits)
        self._worker = Worker(lambda: [one.engine for one in pool.loaded], limits.max_requests)
        self._scorer = ScorePool(limits)
        self._turn_of_large = asyncio.Lock()
        self.calls = calls = Calls(
            lambda: admission.retry_seconds, access.cache_scope, log_text=log_text
        )
        self._refusal = cache(lambda kind, *why: kind(calls.refusal(*why)))
        # The others serialize their own replies, since a worker may make them.
        answers: dict[str, Any] = {
            "Decode": (_STREAM, self.decode, None),
            "Live": (_BOTH, self.live, live_pb2.LiveResponse.SerializeToString),
            "Translate": (_UNARY, self.translate, None),
            "Likelihood": (_UNARY, self.likelihood, None),
            "Detect": (_UNARY, self.detect, None),
            "Describe": (_UNARY, self.describe, service_pb2.DescribeResponse.SerializeToString),
            "Score": (_UNARY, self.score, None),
        }
        self._handlers = {
            name: kind(calls.behavior(name, answer), response_serializer=serializer)
            for name, (kind, answer, serializer) in answers.items()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        """A flood's refusals take time from the model, so they parse nothing and raise nothing."""
        if not (method := _METHODS.get(handler_call_details.method)):
            return None
        if not self._access.lets_in(handler_call_details.invocation_metadata):
            # As a stream, so that a stranger's message is never read into memory.
            return self._refusal(
                _BOTH, method, Reason.UNAUTHENTICATED, "the server needs a valid bearer token"
            )
        if (why := self._admission.refusal) and method in _QUEUED:
            # This waits for the message: HAProxy loses a status that overtakes the request.
            return self._refusal(_STREAM, method, Reason.BUSY, why)
        return self._handlers[method]

    async def close(self) -> None:
        self.calls.account_for_refusals()
        self._worker.close()
        await self._scorer.close()

    async def decode(self, serialized: bytes, call: Call) -> None:
        asked = parsed(decoding_pb2.DecodeRequest, serialized)
        call.text, options = asked.text, asked_in(asked, call)
        size = len(serialized) - len(asked.audio)
        with self._admission.call(), ExitStack() as held:
            await self._take_turn(size)
            if asked.HasField("audio"):
                plan = await self._planner.audio(options, asked.audio, call.text, held)
            else:
                survey = partial(self._survey, [call.text], size)
                plan = await self._planner.texts(options, survey, held)
            plan.check_text(call.text)
            replies = self._replies(responses.decode, plan, asked, size, call)
            async with aclosing(replies):
                async for reply in replies:
                    if not call.updates:
                        call.first_update_seconds = time.monotonic() - call.started
                    await call.write(reply.serialized)

    async def live(self, requests: AsyncIterator[bytes], call: Call) -> None:
        # Imported only now, so that a server starts without it.
        from livebeam_server.service.sessions import serve_session

        call.requests = requests
        await serve_session(call, self._pool, self._limits, self._admission)

    async def translate(self, serialized: bytes, call: Call) -> bytes:
        asked = parsed(decoding_pb2.TranslateRequest, serialized)
        self._check_items("texts", len(asked.texts), map(len, asked.texts))
        call.text = asked.texts[0] if asked.texts else ""
        with self._admission.call(), ExitStack() as held:
            await self._take_turn(size := len(serialized))
            survey = partial(self._survey, asked.texts, size)
            plan = await self._planner.texts(asked_in(asked, call), survey, held)
            return await _only(self._replies(responses.translate, plan, asked, size, call), call)

    async def likelihood(self, serialized: bytes, call: Call) -> bytes:
        asked = parsed(decoding_pb2.LikelihoodRequest, serialized)
        lengths = (len(pair.source) + len(pair.translation) for pair in asked.pairs)
        self._check_items("pairs", len(asked.pairs), lengths)
        call.text = asked.pairs[0].source if asked.pairs else ""
        with self._admission.call(), ExitStack() as held:
            plan = await self._planner.likelihoods(asked_in(asked, call), held)
            replies = self._replies(responses.likelihood, plan, asked, len(serialized), call)
            return await _only(replies, call)

    async def detect(self, serialized: bytes, call: Call) -> bytes:
        texts = parsed(service_pb2.DetectRequest, serialized).texts
        self._check_items("texts", len(texts), map(len, texts))
        with self._admission.call():
            return await self._without_models(partial(responses.detect, [*texts]), len(serialized))

    async def score(self, serialized: bytes, call: Call) -> bytes:
        return await self._scorer.score(serialized)

    async def describe(self, serialized: bytes, call: Call) -> service_pb2.DescribeResponse:
        parsed(service_pb2.DescribeRequest, serialized)
        await self._pool.registry.widen()
        names = service_pb2.Limits.DESCRIPTOR.fields_by_name
        return service_pb2.DescribeResponse(
            version=_version(),
            models=[responses.model_message(model) for model in self._pool.registry.models],
            limits=service_pb2.Limits(**{name: getattr(self._limits, name) for name in names}),
            presets={name: options_pb2.SearchOptions(**sets) for name, sets in PRESETS.items()},
        )

    async def _take_turn(self, size: int) -> None:
        """Planning a large call holds the loop for a while, so others get time between any two."""
        if size > _LARGE_BYTES:
            await self._turn_of_large.acquire()
            seconds = min(size / _LARGE_BYTES_A_SECOND, 1)
            asyncio.get_running_loop().call_later(seconds, self._turn_of_large.release)

    def _check_items(self, field: str, count: int, lengths: Iterable[int]) -> None:
        check_size(field, count, self._limits.max_texts, field)
        check_size(field, sum(lengths), self._limits.max_total_length, "characters in all")

    async def _survey(self, texts: Sequence[str], size: int, plan: Plan) -> list[str]:
        return await self._without_models(partial(responses.survey, plan, [*texts]), size)

    async def _without_models(self, answer: Answer[Reply], size: int) -> Reply:
        replies = answer({}) if size <= _SHORT_BYTES else self._worker.run(answer, {})
        async with aclosing(replies):
            (reply,) = [reply async for reply in replies]
        return reply

    async def _replies(
        self, respond: Callable[..., Any], plan: Plan, asked: Message, size: int, call: Call
    ) -> AsyncGenerator[responses.Reply, None]:
        """Admits the call, and carries it out. size: the bytes of its texts and options."""
        request = plan.request
        lanes: dict[str, Lane] = {}
        call.model = next(iter(legs := request.legs), "")
        with ExitStack() as held:
            for name, options in legs.items():
                engine = self._pool.registry.named(name).engine
                admit = self._admission.rows if lanes else self._admission.place
                held.enter_context(admit(engine, options))
                width = max(options.beam_width, request.least_lane_width)
                lanes[name] = held.enter_context(Lane(engine, width))
            answer = partial(respond, plan, asked)
            replies = answer(lanes) if _is_short(request, size) else self._worker.run(answer, lanes)
            async with aclosing(replies):
                async for reply in replies:
                    yield reply


def _is_short(request: Request, size: int) -> bool:
    """Whether no step of it can keep the event loop from other calls for long."""
    options = request.options
    return (
        size <= _SHORT_BYTES
        and options.beam_width * options.max_tokens <= _SHORT_BEAM_TOKENS
        and options.n_best * options.max_tokens <= _SHORT_RESULT_TOKENS
        and not request.traced
    )


async def _only(replies: AsyncGenerator[responses.Reply, None], call: Call) -> bytes:
    ((serialized, call.failed_items),) = [reply async for reply in replies]
    return serialized


@cache
def _version() -> str:
    from importlib.metadata import version  # slow to import

    return version("livebeam")
