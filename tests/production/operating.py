"""A server as an operator runs it, and watches it: by its log, its admin port and its processes."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.mirror import CATALOG_VARIABLE
from tests.servers import wait_until

SERVE = [sys.executable, "-m", "livebeam", "serve"]
SERVICE = "/livebeam.v1.LivebeamService"
PATIENCE = 60  # only a failing test waits this long
# gRPC would otherwise take in megabytes for a client that does not read.
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]


class Operated:
    def __init__(self, process, log_path):
        self.process = process
        self.log_path = log_path

    def wait_until_ready(self):
        self.address = self._announced("listening")
        self.admin = self._announced("admin listening")
        return self

    def events(self, message):
        lines = self.log_path.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if record["message"] == message]

    def logged_call(self, request_id):
        def found():
            return [call for call in self.events("call") if call["request_id"] == request_id]

        return wait_until(found)[-1]

    def get(self, path):
        connection = http.client.HTTPConnection(self.admin, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"livebeam_{name}" and labels.items() <= sample.labels.items()
        )

    def wait_for_calls(self, count):
        wait_until(lambda: self.metric("requests_in_progress") == count)

    def wait_until_idle(self):
        """No call, segment, row or cache is held."""
        held = ("queued_segments", "running_segments", "reserved_rows", "reserved_cache_bytes")
        wait_until(lambda: not any(map(self.metric, ("requests_in_progress", *held))))

    def children(self, module=""):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if module in " ".join(child.cmdline())]

    def megabytes(self):
        server, total = psutil.Process(self.process.pid), 0
        for process in (server, *server.children()):
            with suppress(psutil.NoSuchProcess):  # a scoring worker whose call was cancelled
                total += process.memory_info().rss
        return total / 2**20

    @contextmanager
    def frozen(self):
        """Holds the engine still, so that calls stay in progress for as long as a test needs."""
        (engine,) = self.children("engine.worker")
        engine.suspend()
        try:
            wait_until(lambda: engine.status() == psutil.STATUS_STOPPED)
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                engine.resume()

    def _announced(self, message):
        def found():
            assert self.process.poll() is None, self.log_path.read_text()
            return self.events(message)

        return wait_until(found)[0]["address"]


@contextmanager
def starting(*arguments, environment=None):
    own = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--log-format=json"]
    kept = (name for name in os.environ if "LIVEBEAM" not in name or name == CATALOG_VARIABLE)
    plain = {name: os.environ[name] for name in kept}
    with tempfile.NamedTemporaryFile() as log:
        command = [*SERVE, *own, *map(str, arguments)]
        with subprocess.Popen(command, stderr=log, env=plain | (environment or {})) as process:
            try:
                yield Operated(process, Path(log.name))
            finally:
                process.kill()


@contextmanager
def operated(*arguments, environment=None):
    with starting(*arguments, environment=environment) as server:
        yield server.wait_until_ready()


def health(channel):
    """The name of the status that gRPC's health service gives."""
    reply = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(), timeout=PATIENCE
    )
    return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def health_at(address):
    with grpc.insecure_channel(address) as channel:
        return health(channel)
