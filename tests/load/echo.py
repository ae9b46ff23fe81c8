"""A gRPC server that needs no model, so that a test knows every count in advance.

Decode sends an update with nothing settled, one for each word, and one with the result. A text that
starts with "busy" or "down" is refused, "meet" waits at `barrier`, and "hold" waits to be left.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.rpc import error_details_pb2, status_pb2

from livebeam.v1 import decoding_pb2 as pb
from livebeam.v1 import service_pb2_grpc
from tests.client.scripted import PATIENCE

REFUSALS = {
    "busy": (grpc.StatusCode.RESOURCE_EXHAUSTED, "BUSY"),
    "down": (grpc.StatusCode.UNAVAILABLE, "UNAVAILABLE"),
}


class EchoServer(service_pb2_grpc.LivebeamServiceServicer):
    def __init__(self):
        self.requests = []
        self.held = []
        self.barrier = None
        self.grpc = grpc.server(ThreadPoolExecutor(16))
        service_pb2_grpc.add_LivebeamServiceServicer_to_server(self, self.grpc)
        port = self.grpc.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"
        self.grpc.start()

    @property
    def texts(self):
        return [request.text for request in self.requests]

    def Decode(self, request, context):
        if words := request.text.split():
            self.requests.append(request)
            if words[0] in REFUSALS:
                refuse(context, *REFUSALS[words[0]])
            if words[0] == "meet":
                self.barrier.wait(PATIENCE)
            # Before the first update, since gRPC may not resume this once its client has gone.
            gone = threading.Event()
            if not context.add_callback(gone.set):  # it has already gone
                gone.set()
            if words[0] == "hold":
                self.held.append(gone)
            for settled in ["", *words]:
                yield pb.DecodeResponse(settled=settled)
            if words[0] == "hold":
                gone.wait(PATIENCE)
        yield pb.DecodeResponse(result=pb.Result(output_token_count=len(words)))


def refuse(context, code, reason, field=""):
    status = status_pb2.Status(code=code.value[0], message="as scripted")
    info = error_details_pb2.ErrorInfo(domain="livebeam", reason=reason, metadata={"field": field})
    status.details.add().Pack(info)
    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
    context.abort(code, status.message)
