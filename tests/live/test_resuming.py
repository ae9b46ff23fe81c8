"""A session goes on from any checkpoint, with no settled text lost or repeated."""

import json

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import livebeam
from livebeam.sdk.session_input import SessionInput
from livebeam.v1 import live_pb2 as pb
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub
from livebeam_server.common.errors import RequestError
from livebeam_server.pipelines.live.state import decoded
from livebeam_server.pipelines.live.updates import TextInput
from tests.live.talking import LONG, TALK, TOYS, rig_of, say, texts_of, words_of
from tests.live.toy import translated
from tests.production.operating import SMALL_WINDOW, operated


async def test_a_text_goes_on_from_every_checkpoint(toy):
    text = f"We left.{' ' * 1200}\n{TALK}"
    async with rig_of(toy) as rig:
        sent = await rig.run(map(TextInput, words_of(text)))
        whole, positions = texts_of(sent)["it"], set()
        for count, (_, checkpoint) in enumerate(sent, 1):
            if checkpoint:
                positions.add(checkpoint.position)
                again = decoded(checkpoint.encoded(), 0, ["it"])
                rest = await rig.run([TextInput(text[again.position :])], checkpoint=again)
                assert texts_of(sent[:count] + rest)["it"] == whole
    assert whole == translated(f"We left.\n{TALK}")
    assert len(positions) > 3


def test_the_sdk_carries_a_talk_over_a_drained_server_and_an_idle_spell():
    flags = (TOYS[0], "--threads=1", "--grace-period=0", "--default=beam_width=1")
    first, second = f"We left.{' ' * 1200}{LONG[:-8]}", " spring. She sold it."
    with operated(*flags) as old, livebeam.Client(old.address, retries=20) as client:
        session = client.live(target_languages=["it"])
        session.write(first.replace("river", "city"))
        session.write("river in", replace=7)
        say(session, " a", len(first))
        session.write("", replace=2)
        old.process.terminate()
        assert old.process.wait(60) == 0
        assert old.logged_call(session.request_id)["outcome"] == "UNAVAILABLE"
        session.write(second[:8])
        session.flush()
        impatient = ("--idle-timeout=0.2", "--stall-timeout=0.2", f"--listen={old.address}")
        with operated(*flags, *impatient) as new:
            assert new.logged_call(session.request_id)["outcome"] == "SESSION_IDLE"
            session.write(second[8:])
            session.finish()
            list(session)
            check_idle_and_stalled_calls_are_dropped(new)
    whole = f"We left. {LONG} She sold it."
    assert session.texts == {"it": translated(whole)}


def check_idle_and_stalled_calls_are_dropped(server):
    with livebeam.Client(server.address, retries=0) as client:
        session = client.live(target_languages=["it"])
        with pytest.raises(livebeam.SessionIdleError):
            next(session)

    start = {"session": {"target_languages": ["it"], "realtime": False}}
    requests = [pb.LiveRequest(start=start), pb.LiveRequest(text={"text": "We left. " * 2000})]
    with grpc.insecure_channel(server.address, SMALL_WINDOW) as channel:
        named = [("x-request-id", "unread")]
        call = LivebeamServiceStub(channel).Live(iter(requests), metadata=named)
        assert server.logged_call("unread")["outcome"] == "READER_STALLED"
        call.cancel()
    server.wait_until_idle()


def unsent(held):
    held.rewind()
    requests = []
    while held.has_unsent:
        requests.append(held.take())
    return requests


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 6), st.text("ab", max_size=6)), min_size=1), st.data())
def test_the_sdk_sends_again_only_the_text_since_the_checkpoint(writes, data):
    held, versions, revisions = SessionInput(pb.SessionStart()), [""], [0]
    for back, text in writes:
        replace = min(back, len(versions[-1]))
        held.write(text, replace)
        versions.append(versions[-1][: len(versions[-1]) - replace] + text)
        revisions.append(revisions[-1] + bool(replace))
    read = data.draw(st.integers(0, len(writes)))
    position = data.draw(st.integers(0, len(versions[read])))
    held.forget_before(pb.Checkpoint(position=position, revisions=revisions[read]))

    start, *requests = unsent(held)
    text = versions[read][: int(start.start.checkpoint.position)]
    for request in requests:
        text = text[: len(text) - request.text.replace] + request.text.text
    assert text == versions[-1]
    assert sum(bool(r.text.replace) for r in requests) == revisions[-1] - revisions[read]


def test_the_sdk_sends_again_only_the_audio_since_the_checkpoint_with_its_flushes():
    held, audio = SessionInput(pb.SessionStart()), bytes(range(250)) * 400
    for piece in (audio[:5001], audio[5001:70000], audio[70000:]):
        held.write_audio(piece)
        held.flush()
    held.forget_before(pb.Checkpoint(position=20001 / 16000))
    pieces = [request.audio or b"|flush|" for request in unsent(held)[1:]]
    assert b"".join(pieces) == audio[40002:70000] + b"|flush|" + audio[70000:] + b"|flush|"
    held.forget_before(pb.Checkpoint(position=35000 / 16000))
    assert [request.flush for request in unsent(held)[1:]] == [False, True]


VALID = [3, 5, {"it": [9, " ", True, "weo", 2, 4]}, None, [], [], None]


@pytest.mark.parametrize(
    "state",
    [
        b"",
        b"[" * 100_000,
        [2, *VALID[1:]],
        [3, 10, *VALID[2:]],
        [3, 5.5, *VALID[2:]],
        [3, 5, {"ro": VALID[2]["it"]}, *VALID[3:]],
        [3, 5, {"it": [9, "text", True, "weo", 2, 4]}, *VALID[3:]],
        [3, 5, {"it": [9, " ", True, "\ud800", 2, 4]}, *VALID[3:]],
        [3, 5, {"it": [9, " ", True, "weo", 2, 10**6]}, *VALID[3:]],
        [*VALID[:4], [["a", float("nan"), 1, 1, "en"]], [], None],
        [*VALID[:5], [7], None],
        [*VALID[:6], 16000],
    ],
    ids=lambda state: repr(state)[:50],
)
def test_a_damaged_checkpoint_is_refused(state):
    assert decoded(json.dumps(VALID).encode(), 0, ["it"]).tracks["it"].settled == "weo"
    with pytest.raises(RequestError, match="checkpoint is"):
        decoded(state if isinstance(state, bytes) else json.dumps(state).encode(), 0, ["it"])
