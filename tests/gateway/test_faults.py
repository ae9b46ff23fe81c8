"""The bridge serves on, whatever its callers and its server do."""

import json
import socket
import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest
import uvicorn
from uvicorn.server import ServerState
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from livebeam import ScoreOptions, StreamOptions
from livebeam.gateway import connections, settings
from tests.gateway.bridges import PATIENCE, running_bridge
from tests.models import tiny
from tests.servers import wait_until

HALF_SENT = [
    b"",
    b"GET /v1/desc",
    b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n{",
]
SCORE = {"candidates": ["a"], "references": [["a"]]}


def test_half_sent_requests_cannot_use_up_the_file_descriptors(server_address):
    with running_bridge(server_address, stderr=subprocess.PIPE) as bridge, ExitStack() as stack:
        process = psutil.Process(bridge.process.pid)
        process.rlimit(psutil.RLIMIT_NOFILE, (256, 256))
        host, port = bridge.address.split(":")
        for number in range(400):
            idle = stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
            idle.sendall(HALF_SENT[number % 3])
        assert bridge.call("GET", "/v1/describe").status == 200
        assert bridge.call("GET", "/").status == 200
        assert process.num_fds() < 200
        stack.close()
        bridge.process.terminate()
        assert bridge.process.stderr.read() == ""


def test_large_bodies_in_flight_are_bounded_and_keep_out_no_small_one(server_address):
    large, length = json.dumps(SCORE).ljust(1 << 20), {"Content-Length": 1 << 20}
    with running_bridge(server_address, "--max-body-mb=1") as bridge:
        with ExitStack() as stack:
            statuses = []
            while 429 not in statuses and len(statuses) < 4 * settings.BODIES_AT_ONCE:
                stack.enter_context(bridge.sending("POST", "/v1/score", large[:-1], length))
                statuses.append(bridge.call("POST", "/v1/score", large).status)
            assert statuses[-1] == 429 and len(statuses) >= settings.BODIES_AT_ONCE
            assert bridge.call("POST", "/v1/score", SCORE).status == 200
        wait_until(lambda: bridge.call("POST", "/v1/score", large).status == 200)


def test_large_frames_in_flight_are_bounded(server_address):
    size, most = 1 << 20, 2 * settings.BODIES_AT_ONCE
    unfinished = Frame(Opcode.BINARY, bytes(size)).serialize(mask=True)[:-1]
    with running_bridge(server_address, "--max-body-mb=1") as bridge, ExitStack() as stack:
        url = f"ws://{bridge.address}/v1/live"
        sockets = [stack.enter_context(connect(url, proxy=None)) for _ in range(most + 4)]
        for live in sockets:
            with suppress(OSError):
                live.socket.sendall(unfinished)
        # Those that are kept get an error frame in the end, and a code that blames the caller.
        wait_until(lambda: sum(live.close_code == 1006 for live in sockets) >= 4)
        assert sum(live.close_code == 1006 for live in sockets) < most
        assert bridge.call("POST", "/v1/score", SCORE).status == 200


@pytest.fixture
async def connection(monkeypatch):
    """One whose application never gets a turn, with a clock that the test moves."""

    async def app(scope, receive, send):
        pass

    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(connections, "monotonic", lambda: clock.now)
    made = connections.Connection(uvicorn.Config(app, log_config=None), ServerState(), {})
    unset = {"is_closing": False, "get_write_buffer_size": 0, "get_extra_info": None}
    made.connection_made(Mock(**{f"{name}.return_value": value for name, value in unset.items()}))

    def is_dropped_at(seconds):
        clock.now = seconds
        made.drop_if_overdue()
        return made.transport.abort.called

    made.is_dropped_at = is_dropped_at
    yield made
    for task in made.tasks:
        task.cancel()


@pytest.mark.parametrize("start", HALF_SENT)
async def test_a_request_that_drips_is_dropped(connection, start):
    connection.data_received(start or b"G")
    assert not connection.is_dropped_at(9)
    connection.data_received(b"a")
    assert connection.is_dropped_at(11)


async def test_a_large_body_gets_more_time(connection):
    connection.data_received(HALF_SENT[2] + b" " * 20 * connections.BYTES_A_SECOND)
    assert not connection.is_dropped_at(29) and connection.is_dropped_at(31)


async def test_a_call_may_take_long_but_its_answer_must_be_read(connection):
    connection.data_received(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert not connection.is_dropped_at(1000)
    for seconds, unread in [(1001, 500), (1050, 400), (1100, 400)]:
        connection.transport.get_write_buffer_size.return_value = unread
        assert not connection.is_dropped_at(seconds)
    assert connection.is_dropped_at(1111)


@pytest.mark.parametrize(
    ("call", "body", "keywords"),
    [
        ("score", SCORE, ScoreOptions),
        ("decode", {"text": "", "target_language": "de"}, StreamOptions),
    ],
)
def test_no_value_of_any_field_is_a_fault(bridge, call, body, keywords):
    awkward = ["9" * 400, f"[{'9' * 400}]", "1e999", '"\\ud800"', "[[{}]]", "[" * 900 + "]" * 900]
    for name in [*body, *keywords.__optional_keys__]:
        for value in awkward:
            text = json.dumps(body | {name: "VALUE"}).replace('"VALUE"', value)
            response = bridge.call("POST", f"/v1/{call}", text)
            assert response.status == 400, (name, value[:20], response.text)
            assert len(json.loads(response.text)["error"]["message"]) < 300


def test_a_private_server_that_dies_is_replaced_until_none_can_start(tmp_path):
    folder = tiny.save_marian(tmp_path)
    flags = ["--model", str(folder), "--threads=1"]
    with running_bridge(None, *flags, stderr=subprocess.PIPE) as bridge:

        def kill_server():
            (server,) = psutil.Process(bridge.process.pid).children()
            server.kill()
            wait_until(lambda: server not in psutil.Process(bridge.process.pid).children())

        assert bridge.call("GET", "/v1/describe").status == 200
        kill_server()
        assert bridge.call("POST", "/v1/score", SCORE).status == 200

        (folder / "config.json").unlink()
        kill_server()
        assert bridge.process.wait(PATIENCE) == 3
        messages = bridge.process.stderr.read()
    assert messages.count("another is starting") == 2 and "config.json" in messages
    assert "Traceback" not in messages
