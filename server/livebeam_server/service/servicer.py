"""The calls of livebeam.v1.LivebeamService."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version
from typing import Any, TypeVar

import grpc

from livebeam.v1 import decoding_pb2, options_pb2, service_pb2
from livebeam_server.engine.decoding import MAX_PHRASES, Decoding
from livebeam_server.engine.messages import Result
from livebeam_server.errors import Reason, RequestError
from livebeam_server.search.options import MAX_BEAM_WIDTH, MAX_EXHAUSTIVE_BUDGET, PRESETS
from livebeam_server.service import requests, responses
from livebeam_server.service.routing import ServedModel
from livebeam_server.service.scoring import MAX_SCORE_SEGMENTS, ScoreHandler
from livebeam_server.service.status import Context, error_message, reporting_errors

SERVICE = service_pb2.DESCRIPTOR.services_by_name["LivebeamService"].full_name
MAX_MESSAGE_BYTES = 256 << 20
# Of one Translate or Likelihood call: enough to fill a batch.
_ITEMS_AT_ONCE = 64

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class Servicer:
    def __init__(self, models: Sequence[ServedModel], max_requests: int) -> None:
        self._models = models
        self._max_requests = max_requests
        self._requests = 0
        self._scorer = ScoreHandler()

    def handler(self) -> grpc.GenericRpcHandler:
        def coding(request: Any, response: Any) -> tuple[Any, Any]:
            return request.FromString, response.SerializeToString

        stream, unary = grpc.unary_stream_rpc_method_handler, grpc.unary_unary_rpc_method_handler
        d, s = decoding_pb2, service_pb2
        methods: dict[str, Any] = {
            "Decode": stream(self.decode, *coding(d.DecodeRequest, d.DecodeResponse)),
            "Translate": unary(self.translate, *coding(d.TranslateRequest, d.TranslateResponse)),
            "Likelihood": unary(
                self.likelihood, *coding(d.LikelihoodRequest, d.LikelihoodResponse)
            ),
            "Describe": unary(self.describe, *coding(s.DescribeRequest, s.DescribeResponse)),
            "Score": unary(self.score),  # as bytes, since its messages are too large for the loop
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def close(self) -> None:
        await self._scorer.close()

    async def decode(self, request: decoding_pb2.DecodeRequest, context: Context) -> None:
        async with self._admitted(context):
            plan = requests.plan_stream(self._models, request)
            engine = plan.model.engine
            decoding = Decoding(engine, engine.new_call(), plan.for_text(request.text))
            with_beam = request.detail != decoding_pb2.DETAIL_SETTLED
            async with aclosing(decoding.updates()) as updates:
                async for update in updates:
                    if not (with_beam or update.settled or update.result):
                        continue
                    message = responses.update_message(update, plan, with_beam=with_beam)
                    try:
                        await context.write(message)
                    except Exception:  # of several kinds, when the client has gone
                        return

    async def translate(
        self, request: decoding_pb2.TranslateRequest, context: Context
    ) -> decoding_pb2.TranslateResponse:
        async def translation_of(text: str) -> decoding_pb2.Translation:
            translation, settled = decoding_pb2.Translation(), []
            try:
                async with aclosing(Decoding(engine, call, plan.for_text(text)).updates()) as ends:
                    async for update in ends:
                        settled.append(update.settled)
                        responses.fill_result(translation.results.add(), update, plan)
            except RequestError as error:
                return decoding_pb2.Translation(error=error_message(_of_one_item(error)))
            translation.text = "".join(settled)
            return translation

        async with self._admitted(context):
            requests.check_size("texts", len(request.texts), requests.MAX_TEXTS, "texts")
            plan = requests.plan_texts(
                self._models, request.text_options, request.search, request.steering
            )
            engine = plan.model.engine
            call = engine.new_call()
            translations = await _side_by_side(translation_of, request.texts)
        return decoding_pb2.TranslateResponse(translations=translations)

    async def likelihood(
        self, request: decoding_pb2.LikelihoodRequest, context: Context
    ) -> decoding_pb2.LikelihoodResponse:
        async def likelihood_of(pair: decoding_pb2.LikelihoodPair) -> decoding_pb2.PairLikelihood:
            try:
                mailbox = engine.submit(call, plan.for_pair(pair))
                try:
                    outcome = await mailbox.closed()
                finally:
                    engine.cancel(mailbox)
                if isinstance(outcome, RequestError):
                    raise outcome
            except RequestError as error:
                return decoding_pb2.PairLikelihood(error=error_message(_of_one_item(error)))
            assert isinstance(outcome, Result)
            return responses.likelihood_message(outcome)

        async with self._admitted(context):
            requests.check_size("pairs", len(request.pairs), requests.MAX_TEXTS, "pairs")
            plan = requests.plan_likelihoods(self._models, request.text_options)
            engine = plan.model.engine
            call = engine.new_call()
            likelihoods = await _side_by_side(likelihood_of, request.pairs)
        return decoding_pb2.LikelihoodResponse(likelihoods=likelihoods)

    async def score(self, request: bytes, context: Context) -> bytes:
        async with reporting_errors(context):
            return await self._scorer.score(request)

    async def describe(
        self, request: service_pb2.DescribeRequest, context: Context
    ) -> service_pb2.DescribeResponse:
        return service_pb2.DescribeResponse(
            version=version("livebeam"),
            models=[responses.model_message(model) for model in self._models],
            limits=service_pb2.Limits(
                max_beam_width=MAX_BEAM_WIDTH,
                max_text_length=requests.MAX_TEXT_LENGTH,
                max_texts=requests.MAX_TEXTS,
                max_requests=self._max_requests,
                max_phrases=MAX_PHRASES,
                max_glossary_entries=requests.MAX_GLOSSARY_ENTRIES,
                max_exhaustive_budget=MAX_EXHAUSTIVE_BUDGET,
                max_score_segments=MAX_SCORE_SEGMENTS,
                max_message_bytes=MAX_MESSAGE_BYTES,
            ),
            presets={name: options_pb2.SearchOptions(**sets) for name, sets in PRESETS.items()},
        )

    @asynccontextmanager
    async def _admitted(self, context: Context) -> AsyncIterator[None]:
        """Not gRPC's maximum_concurrent_rpcs, which would turn health checks away too."""
        async with reporting_errors(context):
            if self._requests >= self._max_requests:
                message = f"the server is at its limit of {self._max_requests} requests"
                raise RequestError(Reason.BUSY, message)
            self._requests += 1
            try:
                yield
            finally:
                self._requests -= 1


def _of_one_item(error: RequestError) -> RequestError:
    if error.reason is Reason.UNAVAILABLE:
        raise error  # the whole call's
    return error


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
