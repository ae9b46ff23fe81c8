"""The WebSocket's frames, guards and flow, in front of a server that the test steps."""

import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from livebeam.v1 import service_pb2_grpc
from livebeam.v1.live_pb2 import LiveResponse
from tests.gateway.bridges import PATIENCE, running_bridge
from tests.servers import wait_until

CHUNK = 1 << 18
# Far more than the sockets and gRPC hold between them.
FLOOD = 1200


class Echo(service_pb2_grpc.LivebeamServiceServicer):
    """The session's source language says how it behaves."""

    def __init__(self):
        self.ended, self.written = threading.Event(), 0

    def Live(self, requests, context):
        self.ended = ended = threading.Event()
        context.add_callback(ended.set)
        session = next(requests).start.session
        yield LiveResponse(language=",".join(session.target_languages))
        if session.source_language == "deaf":
            ended.wait()
        if session.source_language == "talkative":
            for self.written in range(1, FLOOD + 1):
                yield LiveResponse(settled="a" * CHUNK)
        for count, request in enumerate(requests):
            if session.source_language == "failing" and count == 20:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "as scripted")
            if request.finish:
                return
            yield LiveResponse(settled=request.text.text, covered=len(request.audio))


@pytest.fixture(scope="module")
def echo():
    echo, server = Echo(), grpc.server(ThreadPoolExecutor(8))
    service_pb2_grpc.add_LivebeamServiceServicer_to_server(echo, server)
    echo.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield echo
    server.stop(0)


@pytest.fixture(scope="module")
def bridge(echo):
    with running_bridge(echo.address, "--max-body-mb=1", stderr=subprocess.PIPE) as bridge:
        yield bridge
        bridge.process.terminate()
        assert bridge.process.stderr.read() == ""


def opened(bridge, path="v1/live", **settings):
    return connect(f"ws://{bridge.address}/{path}", proxy=None, close_timeout=0.1, **settings)


def start(socket, behaviour="en"):
    session = {"source_language": behaviour, "targetLanguages": ["de", "fr"]}
    socket.send(json.dumps({"start": {"session": session}}))
    assert json.loads(socket.recv(PATIENCE))["language"] == "de,fr"


def last_error(socket):
    frames = []
    with pytest.raises(ConnectionClosed):
        while True:
            frames.append(json.loads(socket.recv(PATIENCE)))
    return frames[-1]["error"]


def when_still(count):
    """Its value, once it has stayed the same over many looks."""
    seen = []
    wait_until(lambda: seen.append(count()) or seen[-25:] == [seen[-1]] * 25)
    return seen[-1]


def test_text_frames_are_messages_and_binary_ones_audio(bridge):
    with opened(bridge, origin=f"http://{bridge.address}", subprotocols=["livebeam"]) as socket:
        start(socket)
        for frame in ('{"text": {"text": "Grüße"}}', b"\0" * 6, '{"finish": true}'):
            socket.send(frame)
        updates = [json.loads(frame) for frame in socket]
    assert [(one["settled"], one["covered"]) for one in updates] == [("Grüße", 0), ("", 6)]
    assert (socket.subprotocol, socket.close_code) == ("livebeam", 1000)


@pytest.mark.parametrize(
    ("frame", "reason", "words"),
    [
        ("{", "INVALID_BODY", "frame is not JSON"),
        ("[]", "INVALID_BODY", "JSON object"),
        ('{"txet": 1}', "INVALID_FIELD", "txet"),
        ('{"text": "plain"}', "INVALID_FIELD", "not a LiveRequest"),
        ('{"text": 5}', "INVALID_FIELD", "not a LiveRequest"),
        ('{"text": {"text": "\\ud800"}}', "INVALID_FIELD", "surrogate"),
        ('{"\\ud800": 1}', "INVALID_FIELD", "not a LiveRequest"),
        ('{"text": {"replace": %s}}' % ("9" * 400), "INVALID_FIELD", "not a LiveRequest"),
        ('{"flush": true, "finish": true}', "INVALID_FIELD", "multiple"),
        ('{"audio": 1}', "INVALID_FIELD", "not a LiveRequest"),
        (b"\0" * (2**20 + 1), "TOO_LARGE", "--max-body-mb"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_frame_is_told_why_and_ends_the_call(bridge, echo, frame, reason, words):
    with opened(bridge) as socket:
        start(socket)
        socket.send(frame)
        error = last_error(socket)
    assert (error["reason"], socket.close_code) == (reason, 1008)
    assert words in error["message"] and len(error["message"]) < 300
    assert echo.ended.wait(PATIENCE)


def test_the_servers_error_arrives_though_input_is_still_being_written(bridge):
    for _ in range(20):
        with opened(bridge, max_queue=None) as socket:
            start(socket, "failing")
            with suppress(ConnectionClosed):
                for _ in range(300):
                    socket.send(b"\0" * 3200)
            assert "as scripted" in last_error(socket)["message"]


def test_other_origins_and_paths_are_refused(bridge):
    for settings, status in [
        ({"origin": "https://other.example"}, 403),
        ({"path": "v1/absent"}, 403),
        ({"path": "page/index.html"}, 403),
    ]:
        with pytest.raises(InvalidStatus) as raised:
            opened(bridge, **settings)
        assert raised.value.response.status_code == status


def test_leaving_cancels_the_call(bridge, echo):
    with opened(bridge) as socket:
        start(socket)
        assert not echo.ended.is_set()
    assert echo.ended.wait(PATIENCE)


def test_a_server_that_takes_no_input_holds_the_caller_back(bridge, echo):
    sent = []

    def flood():
        with suppress(ConnectionClosed):
            while len(sent) < FLOOD:
                sent.append(socket.send(b"\0" * CHUNK))

    with opened(bridge) as socket:
        start(socket, "deaf")
        (sender := threading.Thread(target=flood)).start()
        assert when_still(lambda: len(sent)) < FLOOD / 4
        socket.socket.shutdown(2)
        sender.join()
    echo.ended.set()


def test_a_caller_that_reads_nothing_holds_the_server_back(bridge, echo):
    with opened(bridge, max_queue=1) as socket:
        start(socket, "talkative")
        assert 0 < when_still(lambda: echo.written) < FLOOD / 4
    assert echo.ended.wait(PATIENCE)


def test_ctrl_c_ends_a_session_with_an_error(echo):
    with running_bridge(echo.address) as bridge, opened(bridge) as socket:
        start(socket)
        bridge.process.send_signal(signal.SIGINT)
        assert last_error(socket)["message"] == "the bridge is stopping"
        assert bridge.process.wait(PATIENCE) == 130
