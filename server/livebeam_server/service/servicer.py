"""The calls of livebeam.v1.LivebeamService."""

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
from livebeam_server.pipelines.worker import Worker
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.planning.plans import Plan, plan_audio, plan_likelihoods, plan_texts
from livebeam_server.planning.registry import ServedModel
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
_QUEUED = ("Decode", "Translate", "Likelihood", "Live")
_UNARY, _STREAM = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
_BOTH = grpc.stream_stream_rpc_method_handler
_SHORT_BYTES, _SHORT_BEAM_TOKENS, _SHORT_RESULT_TOKENS = 1200, 4096, 2048


class Servicer(grpc.GenericRpcHandler):
    """Requests arrive as bytes, since gRPC would answer a malformed one with UNKNOWN."""

    def __init__(
        self, models: Sequence[ServedModel], limits: Limits, access: Access, *, log_text: bool
    ) -> None:
        self._access = access
        self._models = models
        self._limits = limits
        self._admission = admission = Admission([model.engine for model in models], limits)
        self._engines = {model.name: model.engine for model in models}
        self._worker = Worker(self._engines, limits.max_requests)
        self._scorer = ScorePool(limits)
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
        if asked.HasField("audio"):
            plan = plan_audio(self._models, self._limits, options, asked.audio, call.text)
        else:
            plan = plan_texts(self._models, self._limits, options)
        plan.check_text(call.text)
        size = len(serialized) - len(asked.audio)
        async with aclosing(self._replies(responses.decode, plan, asked, size, call)) as replies:
            async for reply in replies:
                if not call.updates:
                    call.first_update_seconds = time.monotonic() - call.started
                await call.write(reply.serialized)

    async def live(self, requests: AsyncIterator[bytes], call: Call) -> None:
        # Imported only now, so that a server starts without it.
        from livebeam_server.service.sessions import serve_session

        call.requests = requests
        await serve_session(call, self._models, self._limits, self._admission)

    async def translate(self, serialized: bytes, call: Call) -> bytes:
        asked = parsed(decoding_pb2.TranslateRequest, serialized)
        self._check_items("texts", len(asked.texts), map(len, asked.texts))
        call.text = asked.texts[0] if asked.texts else ""
        plan = plan_texts(self._models, self._limits, asked_in(asked, call))
        return await _only(
            self._replies(responses.translate, plan, asked, len(serialized), call), call
        )

    async def likelihood(self, serialized: bytes, call: Call) -> bytes:
        asked = parsed(decoding_pb2.LikelihoodRequest, serialized)
        lengths = (len(pair.source) + len(pair.translation) for pair in asked.pairs)
        self._check_items("pairs", len(asked.pairs), lengths)
        call.text = asked.pairs[0].source if asked.pairs else ""
        plan = plan_likelihoods(self._models, self._limits, asked_in(asked, call))
        return await _only(
            self._replies(responses.likelihood, plan, asked, len(serialized), call), call
        )

    async def score(self, serialized: bytes, call: Call) -> bytes:
        return await self._scorer.score(serialized)

    async def describe(self, serialized: bytes, call: Call) -> service_pb2.DescribeResponse:
        parsed(service_pb2.DescribeRequest, serialized)
        names = service_pb2.Limits.DESCRIPTOR.fields_by_name
        return service_pb2.DescribeResponse(
            version=_version(),
            models=[responses.model_message(model) for model in self._models],
            limits=service_pb2.Limits(**{name: getattr(self._limits, name) for name in names}),
            presets={name: options_pb2.SearchOptions(**sets) for name, sets in PRESETS.items()},
        )

    def _check_items(self, field: str, count: int, lengths: Iterable[int]) -> None:
        check_size(field, count, self._limits.max_texts, field)
        check_size(field, sum(lengths), self._limits.max_total_length, "characters in all")

    async def _replies(
        self, respond: Callable[..., Any], plan: Plan, asked: Message, size: int, call: Call
    ) -> AsyncGenerator[responses.Reply, None]:
        """Admits the call, and carries it out. size: the bytes of its texts and options."""
        request, lanes = plan.request, {}
        call.model = name = request.text_options.model
        with ExitStack() as held:
            held.enter_context(self._admission.place(self._engines[name], request.options))
            widths = {name: request.options.beam_width}
            if pivot := request.pivot:
                held.enter_context(self._admission.rows(self._engines[pivot.model], pivot.options))
                widths.setdefault(pivot.model, pivot.options.beam_width)
            for name, width in widths.items():
                lanes[name] = held.enter_context(Lane(self._engines[name], width))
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
