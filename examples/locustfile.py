"""Load-tests a livebeam server with Locust. Each user streams one translation after another.

    pip install locust
    locust -f examples/locustfile.py --host localhost:50051 --sources news.en --to de

It calls the generated stub, so no layer between Locust and the server retries a request.
"""

import argparse
import random
from collections.abc import Sequence
from time import perf_counter
from typing import Any, ClassVar

import grpc
from grpc.experimental import gevent as grpc_gevent
from locust import User, events, task
from locust.env import Environment

from livebeam.files import FileError, read_lines
from livebeam.v1.decoding_pb2 import DecodeRequest
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub

# Without this, one user's wait for an update blocks all of the others.
grpc_gevent.init_gevent()

# A retry would hide a failure, and $https_proxy would put a proxy in the measurement.
CHANNEL_OPTIONS = [("grpc.enable_retries", 0), ("grpc.enable_http_proxy", 0)]


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sources", default="", help="a file with a source on each line")
    parser.add_argument("--to", default="", help="the target language, such as de")
    parser.add_argument("--beam-width", type=int, default=0, help="0: the server's default")
    parser.add_argument("--max-tokens", type=int, default=0, help="0: the server's default")


@events.init.add_listener  # type: ignore[untyped-decorator]
def read_sources(environment: Environment, **_: Any) -> None:
    assert environment.parsed_options is not None
    if not (path := environment.parsed_options.sources):
        raise SystemExit("error: give --sources FILE, with a source on each line")
    try:
        Translator.sources = [line for line in read_lines(path) if line.strip()]
    except FileError as error:
        raise SystemExit(f"error: {error}") from None
    if not Translator.sources:
        raise SystemExit(f"error: {path} has no text to send")


class Translator(User):
    host = "127.0.0.1:50051"
    sources: ClassVar[Sequence[str]]

    def on_start(self) -> None:
        self.channel = grpc.insecure_channel(self.host, CHANNEL_OPTIONS)
        self.stub = LivebeamServiceStub(self.channel)  # type: ignore[no-untyped-call]

    def on_stop(self) -> None:
        self.channel.close()

    @task
    def decode(self) -> None:
        options = self.environment.parsed_options
        request = DecodeRequest(
            text=random.choice(self.sources),
            text_options={"target_language": options.to},
            search={
                "beam_width": options.beam_width or None,
                "max_tokens": options.max_tokens or None,
            },
        )
        start = perf_counter()
        previous = None
        has_settled = False
        try:
            for update in self.stub.Decode(request):
                if previous is None:
                    previous = self.record("first update", start)
                else:
                    previous = self.record("between updates", previous)
                if update.settled and not has_settled:
                    has_settled = True
                    self.record("first settled", start)
        except grpc.RpcError as error:
            self.record("end", start, RuntimeError(f"{error.code().name}: {error.details()}"))
        else:
            self.record("end", start)

    def record(self, name: str, since: float, failure: Exception | None = None) -> float:
        """Adds the time since `since` to Locust's row of this name, and returns the time now."""
        now = perf_counter()
        self.environment.events.request.fire(
            request_type="Decode",
            name=name,
            response_time=1000 * (now - since),
            response_length=0,
            exception=failure,
        )
        return now
