"""The calls of livebeam.v1.LivebeamService."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, aclosing, contextmanager
from functools import cache
from typing import Any

import grpc

from livebeam.v1 import decoding_pb2, errors_pb2, live_pb2, options_pb2, service_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.decoding import Decoding
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.likelihood import likelihood_of
from livebeam_server.planning.checks import check_size, parsed
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import ServedModel
from livebeam_server.search.options import PRESETS
from livebeam_server.service import requests, responses
from livebeam_server.service.admission import Admission, BusyGate
from livebeam_server.service.calls import Call, Calls
from livebeam_server.service.replies import Overflow, Replies
from livebeam_server.service.score.handler import ScoreHandler
from livebeam_server.service.status import error_message

_DESCRIPTOR = service_pb2.DESCRIPTOR.services_by_name["LivebeamService"]
SERVICE = _DESCRIPTOR.full_name
METHODS = {f"/{SERVICE}/{method.name}": method.name for method in _DESCRIPTOR.methods}
_QUEUED = ("Decode", "Translate", "Likelihood", "Live")
_OF_WHOLE_CALL = (Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED)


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
        both = grpc.stream_stream_rpc_method_handler
        # The others serialize their own replies, piece by piece or in a worker.
        answers: dict[str, Any] = {
            "Decode": (stream, self.decode, decoding_pb2.DecodeResponse.SerializeToString),
            "Live": (both, self.live, live_pb2.LiveResponse.SerializeToString),
            "Translate": (unary, self.translate, None),
            "Likelihood": (unary, self.likelihood, None),
            "Describe": (unary, self.describe, service_pb2.DescribeResponse.SerializeToString),
            "Score": (unary, self.score, None),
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
        asked = parsed(decoding_pb2.DecodeRequest, serialized)
        call.text = asked.text
        plan = await requests.plan_stream(self._models, self._limits, asked, call.deadline)
        with_beam = asked.detail != decoding_pb2.DETAIL_SETTLED
        with self._lane(call, plan) as lane:
            async with aclosing(Decoding(call.text, plan.request, lane).updates()) as updates:
                async for update in updates:
                    if not (with_beam or update.settled or update.result):
                        continue
                    if not call.updates:
                        call.first_update_seconds = time.monotonic() - call.started
                    message = await responses.update_message(
                        update, plan, lane, with_beam=with_beam
                    )
                    await call.write(message)

    async def live(self, _: object, call: Call) -> None:
        # Imported only now, so that a server starts without it.
        from livebeam_server.service.sessions import serve_session

        await serve_session(call, self._models, self._limits, self._admission)

    async def translate(self, serialized: bytes, call: Call) -> bytes:
        async def translation_of(text: str) -> bytes:
            results, settled = [], []
            try:
                await lane.pause()
                plan.check_text(text)
                async with aclosing(Decoding(text, plan.request, lane).updates()) as ends:
                    async for update in ends:
                        part = decoding_pb2.Translation()
                        await responses.fill_result(part.results.add(), update, plan, lane)
                        results.append(replies.counted(part))
                        settled.append(update.settled)
            except RequestError as error:
                return replies.counted(decoding_pb2.Translation(error=_of_one_item(error, call)))
            return b"".join(
                [replies.counted(decoding_pb2.Translation(text="".join(settled))), *results]
            )

        asked = parsed(decoding_pb2.TranslateRequest, serialized)
        self._check_items("texts", len(asked.texts), map(len, asked.texts))
        call.text = asked.texts[0] if asked.texts else ""
        plan = await requests.plan_texts(self._models, self._limits, asked, call.deadline)
        replies = Replies(self._limits.max_message_bytes)
        with self._lane(call, plan) as lane:
            return await replies.gather(translation_of, asked.texts)

    async def likelihood(self, serialized: bytes, call: Call) -> bytes:
        async def reply_to(pair: decoding_pb2.LikelihoodPair) -> bytes:
            try:
                await lane.pause()
                plan.check_pair(pair)
                output = tuple(pair.token_ids) or pair.translation
                result = await likelihood_of(pair.source, output, plan.request, lane)
            except RequestError as error:
                return replies.counted(decoding_pb2.PairLikelihood(error=_of_one_item(error, call)))
            await lane.pause()
            return replies.counted(responses.likelihood_message(result))

        asked = parsed(decoding_pb2.LikelihoodRequest, serialized)
        lengths = (len(pair.source) + len(pair.translation) for pair in asked.pairs)
        self._check_items("pairs", len(asked.pairs), lengths)
        call.text = asked.pairs[0].source if asked.pairs else ""
        plan = await requests.plan_likelihoods(
            self._models, self._limits, asked.text_options, call.deadline
        )
        replies = Replies(self._limits.max_message_bytes)
        with self._lane(call, plan) as lane:
            return await replies.gather(reply_to, asked.pairs)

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

    @contextmanager
    def _lane(self, call: Call, plan: requests.Plan) -> Iterator[Lane]:
        call.model, engine, options = plan.model.name, plan.model.engine, plan.request.options
        with ExitStack() as held:
            held.enter_context(self._admission.place(engine, options))
            if pivot := plan.request.pivot:
                held.enter_context(self._admission.rows(pivot.engine, pivot.options))
            yield held.enter_context(Lane(engine, options.beam_width))


@cache
def _version() -> str:
    from importlib.metadata import version  # slow to import

    return version("livebeam")


def _of_one_item(error: RequestError, call: Call) -> errors_pb2.Error:
    if error.reason in _OF_WHOLE_CALL or isinstance(error, Overflow):
        raise error
    call.failed_items += 1
    return error_message(error)
