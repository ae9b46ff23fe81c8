import signal
import socket
import subprocess

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import livebeam
from tests.production.operating import PATIENCE, SERVE, health_at, operated
from tests.production.traffic import GERMAN
from tests.servers import wait_until

HOUSE = "The house is small."


@pytest.mark.parametrize("fault", ["dies", "hangs"])
def test_a_lost_engine_ends_its_calls_and_the_server(fault):
    timeout = "--engine-timeout=" + ("2" if fault == "hangs" else "off")
    with (
        operated("--threads=1", timeout) as server,
        livebeam.Client(server.address, retries=0) as client,
        server.frozen(),
    ):
        (engine,) = server.children()
        stream = client.stream(HOUSE, **GERMAN)
        if fault == "dies":
            server.wait_for_calls(1)
            engine.kill()
        with pytest.raises(livebeam.UnavailableError) as raised:
            list(stream)
        assert raised.value.reason == "UNAVAILABLE"
        assert server.process.wait(PATIENCE) == 1
        assert not psutil.pid_exists(engine.pid)


def test_sigterm_fails_health_then_lets_streams_finish_and_leaves_no_process():
    with (
        operated("--threads=1", "--drain-delay=2", "--grace-period=600") as server,
        livebeam.Client(server.address, retries=0) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        client.score(["a b c d"], [["a b c d"]])
        children = server.children()
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        with server.frozen():
            stream = client.stream(HOUSE, **GERMAN)
            server.wait_for_calls(1)
            for process in (server.process, *children):  # as systemd does
                process.send_signal(signal.SIGTERM)
            assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
            assert client.describe().models, "it serves on through the delay"
            assert (server.get("/readyz")[0], server.get("/livez")[0]) == (503, 200)
            wait_until(lambda: _refuses(client))
        assert list(stream)[-1].text == "Das Haus ist klein."
        assert server.process.wait(PATIENCE) == 0, "though its health is still watched"
    assert len(children) == 2 and not any(psutil.pid_exists(child.pid) for child in children)


def _refuses(client):
    try:
        client.describe()
    except livebeam.UnavailableError:
        return True
    return False


def test_calls_that_outlast_the_grace_period_end_as_unavailable():
    with (
        operated("--threads=1", "--grace-period=0.1") as server,
        livebeam.Client(server.address, retries=0) as client,
        server.frozen(),
    ):
        stream = client.stream(HOUSE, **GERMAN)
        server.wait_for_calls(1)
        server.process.terminate()
        with pytest.raises(livebeam.UnavailableError, match="the server is stopping"):
            list(stream)
        assert server.process.wait(PATIENCE) == 0


def test_a_dead_scoring_worker_is_replaced(running):
    with livebeam.Client(running.address) as client:
        client.score(["a b c d"], [["a b c d"]])
        for worker in running.children("score_worker"):
            worker.kill()
        assert client.score(["a b c d"], [["a b c d"]]).bleu.score == pytest.approx(100)
    assert health_at(running.address) == "SERVING"


@pytest.mark.parametrize("kind", ["port", "admin port", "socket"])
def test_an_address_in_use_is_one_clear_line(kind, tmp_path_factory):
    with socket.socket(socket.AF_UNIX if kind == "socket" else socket.AF_INET) as taken:
        path = str(tmp_path_factory.mktemp("s") / "s")
        taken.bind(path if kind == "socket" else ("127.0.0.1", 0))
        taken.listen()
        address = f"unix:{path}" if kind == "socket" else f"127.0.0.1:{taken.getsockname()[1]}"
        flag = "--admin-listen" if kind == "admin port" else "--listen"
        arguments = ["--no-model", "--listen=127.0.0.1:0", flag, address]
        ran = subprocess.run([*SERVE, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    (line,) = ran.stderr.splitlines()
    assert ran.returncode == 1 and f"cannot listen on {address}" in line and "in use" in line


def test_running_out_of_file_descriptors_is_retryable():
    with (
        operated("--no-model") as server,
        livebeam.Client(server.address, retries=0) as client,
    ):
        client.describe()
        process = psutil.Process(server.process.pid)
        limits = process.rlimit(psutil.RLIMIT_NOFILE)
        process.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
        with pytest.raises(livebeam.BusyError, match="out of file descriptors"):
            client.score(["a b c d"], [["a b c d"]])
        process.rlimit(psutil.RLIMIT_NOFILE, limits)
        assert client.score(["a b c d"], [["a b c d"]]).bleu.score == 100
        assert "Traceback" not in server.log_path.read_text()
