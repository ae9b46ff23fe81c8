"""The calls of livebeam.v1.LivebeamService."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, aclosing
from functools import cache
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from livebeam.v1 import decoding_pb2, errors_pb2, options_pb2, service_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import Result
from livebeam_server.front.decoding import Decoding
from livebeam_server.search.options import PRESETS
from livebeam_server.service import requests, responses
from livebeam_server.service.admission import Admission, BusyGate
from livebeam_server.service.calls import Call, Calls
from livebeam_server.service.limits import Limits
from livebeam_server.service.routing import ServedModel
from livebeam_server.service.scoring import ScoreHandler
from livebeam_server.service.status import error_message

_DESCRIPTOR = service_pb2.DESCRIPTOR.services_by_name["LivebeamService"]
SERVICE = _DESCRIPTOR.full_name
METHODS = {f"/{SERVICE}/{method.name}": method.name for method in _DESCRIPTOR.methods}
_QUEUED = ("Decode", "Translate", "Likelihood")
# Of one Translate or Likelihood call: enough to fill a batch.
_ITEMS_AT_ONCE = 64

Item = TypeVar("Item")
Reply = TypeVar("Reply")
Request = TypeVar("Request", bound=Message)


class Servicer:
    """Requests arrive as bytes, since gRPC would answer a malformed one with UNKNOWN."""

    def __init__(self, models: Sequence[ServedModel], limits: Limits, *, log_text: bool) -> None:
        self._models = models
        self._limits = limits
        self._admission = admission = Admission([model.engine for model in models], limits)
        self._scorer = ScoreHandler(limits.score_workers, limits.max_score_segments)
        self.calls = Calls(lambda: admission.retry_seconds, log_text=log_text)

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        stream, unary = grpc.unary_stream_rpc_method_handler, grpc.unary_unary_rpc_method_handler
        answers: dict[str, Any] = {
            "Decode": (stream, self.decode, decoding_pb2.DecodeResponse.SerializeToString),
            "Translate": (unary, self.translate, decoding_pb2.TranslateResponse.SerializeToString),
            "Likelihood": (
                unary,
                self.likelihood,
                decoding_pb2.LikelihoodResponse.SerializeToString,
            ),
            "Describe": (unary, self.describe, service_pb2.DescribeResponse.SerializeToString),
            "Score": (unary, self.score, None),  # its messages are too large for the loop
        }
        methods = {
            name: kind(self.calls.behavior(name, answer), response_serializer=serializer)
            for name, (kind, answer, serializer) in answers.items()
        }
        queued = {path: name for path, name in METHODS.items() if name in _QUEUED}
        gate = BusyGate(self._admission, self.calls, queued)
        return [gate, grpc.method_handlers_generic_handler(SERVICE, methods)]

    async def close(self) -> None:
        self.calls.account_for_refusals()
        await self._scorer.close()

    async def decode(self, serialized: bytes, call: Call) -> None:
        request = _parsed(decoding_pb2.DecodeRequest, serialized)
        call.text = request.text
        plan = requests.plan_stream(self._models, self._limits, request)
        engine, write = plan.model.engine, call.context.write
        with_beam = request.detail != decoding_pb2.DETAIL_SETTLED
        place = self._place(call, plan)
        decoding = Decoding(engine, engine.new_call(), plan.for_text(call.text))
        with place:
            async with aclosing(decoding.updates()) as updates:
                async for update in updates:
                    if not (with_beam or update.settled or update.result):
                        continue
                    message = responses.update_message(update, plan, with_beam=with_beam)
                    if not call.updates:
                        call.first_update_seconds = time.monotonic() - call.started
                    call.updates += 1
                    call.writing = True
                    try:
                        await write(message)
                    except Exception:  # of several kinds, when the client has gone
                        call.abandon()
                        return
                    call.writing = False

    async def translate(self, serialized: bytes, call: Call) -> decoding_pb2.TranslateResponse:
        async def translation_of(text: str) -> decoding_pb2.Translation:
            translation, settled = decoding_pb2.Translation(), []
            try:
                async with aclosing(Decoding(engine, turn, plan.for_text(text)).updates()) as ends:
                    async for update in ends:
                        settled.append(update.settled)
                        responses.fill_result(translation.results.add(), update, plan)
            except RequestError as error:
                return decoding_pb2.Translation(error=_of_one_item(error, call))
            translation.text = "".join(settled)
            return translation

        request = _parsed(decoding_pb2.TranslateRequest, serialized)
        self._check_items("texts", len(request.texts), map(len, request.texts))
        call.text = request.texts[0] if request.texts else ""
        plan = requests.plan_texts(
            self._models, self._limits, request.text_options, request.search, request.steering
        )
        engine = plan.model.engine
        turn = engine.new_call()
        with self._place(call, plan):
            translations = await _side_by_side(translation_of, request.texts)
        return decoding_pb2.TranslateResponse(translations=translations)

    async def likelihood(self, serialized: bytes, call: Call) -> decoding_pb2.LikelihoodResponse:
        async def likelihood_of(pair: decoding_pb2.LikelihoodPair) -> decoding_pb2.PairLikelihood:
            try:
                mailbox = engine.submit(turn, plan.for_pair(pair))
                try:
                    outcome = await mailbox.closed()
                finally:
                    engine.cancel(mailbox)
                if isinstance(outcome, RequestError):
                    raise outcome
            except RequestError as error:
                return decoding_pb2.PairLikelihood(error=_of_one_item(error, call))
            assert isinstance(outcome, Result)
            return responses.likelihood_message(outcome)

        request = _parsed(decoding_pb2.LikelihoodRequest, serialized)
        lengths = (len(pair.source) + len(pair.translation) for pair in request.pairs)
        self._check_items("pairs", len(request.pairs), lengths)
        call.text = request.pairs[0].source if request.pairs else ""
        plan = requests.plan_likelihoods(self._models, self._limits, request.text_options)
        engine = plan.model.engine
        turn = engine.new_call()
        with self._place(call, plan):
            likelihoods = await _side_by_side(likelihood_of, request.pairs)
        return decoding_pb2.LikelihoodResponse(likelihoods=likelihoods)

    async def score(self, serialized: bytes, call: Call) -> bytes:
        return await self._scorer.score(serialized)

    async def describe(self, serialized: bytes, call: Call) -> service_pb2.DescribeResponse:
        _parsed(service_pb2.DescribeRequest, serialized)
        names = service_pb2.Limits.DESCRIPTOR.fields_by_name
        return service_pb2.DescribeResponse(
            version=_version(),
            models=[responses.model_message(model) for model in self._models],
            limits=service_pb2.Limits(**{name: getattr(self._limits, name) for name in names}),
            presets={name: options_pb2.SearchOptions(**sets) for name, sets in PRESETS.items()},
        )

    def _check_items(self, field: str, count: int, lengths: Iterable[int]) -> None:
        requests.check_size(field, count, self._limits.max_texts, field)
        requests.check_size(field, sum(lengths), self._limits.max_total_length, "characters in all")

    def _place(self, call: Call, plan: requests.Plan) -> AbstractContextManager[None]:
        call.model, plan.template.deadline = plan.model.name, call.deadline
        return self._admission.place(plan.model.engine, plan.template.options)


@cache
def _version() -> str:
    from importlib.metadata import version  # slow to import

    return version("livebeam")


def _parsed(kind: type[Request], serialized: bytes) -> Request:
    try:
        return kind.FromString(serialized)
    except DecodeError:
        message = f"the message is not a {kind.DESCRIPTOR.name}, or has text that is not UTF-8"
        raise RequestError(Reason.INVALID_FIELD, message) from None


def _of_one_item(error: RequestError, call: Call) -> errors_pb2.Error:
    if error.reason in (Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED):
        raise error  # the whole call's
    call.failed_items += 1
    return error_message(error)


async def _side_by_side(
    answer: Callable[[Item], Awaitable[Reply]], items: Sequence[Item]
) -> list[Reply]:
    replies: dict[int, Reply] = {}
    waiting = enumerate(items)

    async def work() -> None:
        for index, item in waiting:
            replies[index] = await answer(item)

    workers = [asyncio.create_task(work()) for _ in range(min(len(items), _ITEMS_AT_ONCE))]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return [replies[index] for index in range(len(items))]
