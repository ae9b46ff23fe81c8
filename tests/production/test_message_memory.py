"""Large messages, however many, take bounded memory, and leave small ones alone."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

import livebeam
from livebeam.v1.live_pb2 import LiveRequest
from tests.live.talking import TOYS, say
from tests.production.operating import PATIENCE, SERVICE, health_at, operated
from tests.scoring.support import request_for
from tests.scoring.test_workers import ENDLESS
from tests.servers import wait_until

START = LiveRequest(start={"session": {"target_languages": ["it"]}}).SerializeToString()
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]


@pytest.fixture(scope="module")
def server():
    with operated(TOYS[0], "--threads=1", "--message-memory-mb=1") as server:
        yield server


def failure_of(server, path, messages):
    with grpc.insecure_channel(server.address, OWN_CONNECTION) as channel:
        call = channel.stream_stream(path)(iter(messages), timeout=PATIENCE)
        with pytest.raises(grpc.RpcError):
            list(call)
        return dict(call.trailing_metadata()).get("x-error-reason")


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


@pytest.mark.parametrize("path", [f"{SERVICE}/Live", "/grpc.health.v1.Health/Check"])
def test_messages_that_are_still_arriving_are_bounded(server, path):
    messages = [START] * path.endswith("Live") + [bytes(200 << 20)]
    with ThreadPoolExecutor(4) as threads:
        reasons = set(threads.map(lambda _: failure_of(server, path, messages), range(4)))
    assert reasons == {"BUSY"}
    assert peak_megabytes(server) < 400
    assert health_at(server.address) == "SERVING"
    assert '"level": "error"' not in server.log_path.read_text()


def test_a_talk_goes_on_beside_them(server):
    with livebeam.Client(server.address, retries=0) as client:
        session = client.live(target_languages=["it"])
        say(session, "We left")
        assert failure_of(server, f"{SERVICE}/Live", [START, bytes(200 << 20)]) == "BUSY"
        session.finish()
        assert list(session) and session.texts["it"]


def test_a_sessions_message_has_a_limit_of_its_own(server):
    assert failure_of(server, f"{SERVICE}/Live", [START, bytes(33 << 20)]) == "TOO_LARGE"


def test_a_held_request_keeps_out_large_requests_and_answers_but_no_small_one(server):
    large = request_for([["a " * 400_000]], [["a"]]).SerializeToString()
    wordy = [[" ".join(map(str, range(200)))] * 120, [["1 2"]] * 120]
    with (
        livebeam.Client(server.address, retries=0) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        server.wait_for_calls(0)
        score = channel.unary_unary(f"{SERVICE}/Score")
        endless = score.future(ENDLESS)
        server.wait_for_calls(1)
        assert failure_of(server, f"{SERVICE}/Score", [large]) == "BUSY"
        explained = request_for([wordy[0]], wordy[1], per_segment=True, explain=True)
        assert failure_of(server, f"{SERVICE}/Score", [explained.SerializeToString()]) == "BUSY"
        assert client.translate("We left.").text
        endless.cancel()
        server.wait_for_calls(0)
        assert len(score(explained.SerializeToString())) > 1 << 20
        wait_until(lambda: score.future(large).code() == grpc.StatusCode.OK)


def test_a_server_without_models_is_never_full_and_keeps_its_limit_on_answers():
    text = " ".join(map(str, range(200)))
    with (
        operated("--no-model", "--max-message-mb=1") as server,
        livebeam.Client(server.address, retries=0) as client,
    ):
        for _ in range(2):
            with pytest.raises(livebeam.UnknownModelError), client.live() as session:
                next(session)
        with pytest.raises(livebeam.UnknownModelError):
            client.translate("a")
        with pytest.raises(livebeam.TooLargeError, match="1 MiB for a response; ask for fewer"):
            client.score([text] * 100, [[text]] * 100, per_segment=True, explain=True)
