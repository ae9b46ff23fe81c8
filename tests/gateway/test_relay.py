"""How a stream starts and ends, in front of a server that the test steps."""

import json
import signal
import subprocess

import pytest

from tests.gateway.bridges import PATIENCE, running_bridge


@pytest.fixture
def bridge(scripted):
    with running_bridge(scripted.address, stderr=subprocess.PIPE) as bridge:
        yield bridge
        bridge.process.terminate()
        assert bridge.process.stderr.read() == ""


def first_update(connection, scripted):
    """Returns the response, read up to the end of its first line."""
    scripted.send("Das", " Haus")
    response = connection.getresponse()
    assert json.loads(response.readline())["settled"] == "Das"
    return response


def test_leaving_cancels_the_call_before_or_after_its_first_update(bridge, scripted):
    with bridge.sending("POST", "/v1/decode", {"text": "queued"}):
        scripted.wait_for_call("queued")
    scripted.wait_for_end("queued")

    with bridge.sending("POST", "/v1/decode", {"text": "running"}) as connection:
        first_update(connection, scripted).close()
    scripted.wait_for_end("running")


def test_a_lost_server_is_a_last_line_and_then_a_status(bridge, scripted):
    with bridge.sending("POST", "/v1/decode", {"text": "The house"}) as connection:
        response = first_update(connection, scripted)
        scripted.stop()
        assert json.loads(response.read())["error"]["reason"] == "UNAVAILABLE"
    assert bridge.call("POST", "/v1/decode", {"text": "The house"}).status == 503


def test_ctrl_c_ends_open_streams_with_an_error(bridge, scripted):
    with bridge.sending("POST", "/v1/decode", {"text": "The house"}) as connection:
        response = first_update(connection, scripted)
        bridge.process.send_signal(signal.SIGINT)
        assert json.loads(response.read())["error"]["message"] == "the bridge is stopping"
    assert bridge.process.wait(PATIENCE) == 130
