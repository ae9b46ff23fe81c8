"""A gRPC server whose every step the test decides, for what a real one does too fast to catch.

Translate gives a text back in capitals. "hold ..." waits for `release`, and "fail REASON" fails
its item. Decode sends what the test passes to `send`.
"""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from livebeam.v1 import decoding_pb2 as pb
from livebeam.v1 import service_pb2_grpc

# Only a failing test ever waits this long.
PATIENCE = 30


class ScriptedServer(service_pb2_grpc.LivebeamServiceServicer):
    def __init__(self) -> None:
        self.requests = []
        self.metadata = {}
        self.release = threading.Event()
        self._ended = set()
        self._changed = threading.Condition()
        self._script = queue.SimpleQueue()
        self._server = grpc.server(ThreadPoolExecutor(80))
        service_pb2_grpc.add_LivebeamServiceServicer_to_server(self, self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def stop(self) -> None:
        self._server.stop(0).wait()
        self.release.set()

    def send(self, settled: str, *tails: str) -> None:
        beam = [pb.Hypothesis(tail=tail, score=-0.25 * rank) for rank, tail in enumerate(tails, 1)]
        self._script.put(pb.DecodeResponse(settled=settled, hypotheses=beam))

    def finish(self, settled: str = "") -> None:
        result = pb.Result(hypotheses=[pb.FinishedHypothesis()])
        self._script.put(pb.DecodeResponse(settled=settled, result=result))

    def wait_for_call(self, text: str) -> None:
        with self._changed:
            assert self._changed.wait_for(lambda: text in map(_text, self.requests), PATIENCE)

    def wait_for_end(self, text: str) -> None:
        """Returns once the call for this text has ended, by an answer or by cancelling."""
        with self._changed:
            assert self._changed.wait_for(lambda: text in self._ended, PATIENCE)

    def Translate(self, request, context):
        self._record(request, context)
        response = pb.TranslateResponse()
        item = response.translations.add()
        verb, _, rest = _text(request).partition(" ")
        if verb == "hold":
            self.release.wait()
        if verb == "fail":
            item.error.reason, item.error.message = rest, "as scripted"
        else:
            item.text = _text(request).upper()
        return response

    def Decode(self, request, context):
        self._record(request, context)
        if not request.text:
            yield pb.DecodeResponse(result=pb.Result(text_options={"model": "scripted"}))
            return
        script = self._script
        if not context.add_callback(lambda: script.put(None)):
            return  # the call has already ended, so nothing would wake this thread
        while (update := script.get()) is not None:
            yield update
            if update.HasField("result"):
                return

    def _record(self, request, context) -> None:
        def end() -> None:
            with self._changed:
                if isinstance(request, pb.DecodeRequest) and request.text:
                    self._script = queue.SimpleQueue()
                self._ended.add(_text(request))
                self._changed.notify_all()

        if not context.add_callback(end):
            end()
        with self._changed:
            self.requests.append(request)
            self.metadata = dict(context.invocation_metadata())
            self._changed.notify_all()


def _text(request) -> str:
    return request.text if isinstance(request, pb.DecodeRequest) else request.texts[0]
