"""Sessions are checked, admitted, limited, logged and counted like other calls."""

from contextlib import ExitStack, suppress

import grpc
import pytest

import livebeam
from livebeam.v1 import live_pb2 as pb
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub
from tests.live.talking import say

ITALIAN = {"target_languages": ["it"]}
START = pb.LiveRequest(start={"session": ITALIAN})
HELLO = pb.LiveRequest(text={"text": "We left"})


@pytest.mark.parametrize(
    ("options", "reason", "field"),
    [
        ({}, "INVALID_FIELD", "target_languages"),
        ({"target_languages": ["it", "IT"]}, "INVALID_FIELD", "target_languages"),
        ({"target_languages": [""]}, "INVALID_FIELD", "target_languages"),
        ({"target_languages": ["it", "ro", "de"]}, "TOO_LARGE", "target_languages"),
        ({"target_languages": ["de"]}, "UNKNOWN_LANGUAGE", "target_languages"),
        (ITALIAN | {"source_language": "fr"}, "UNKNOWN_LANGUAGE", "source_language"),
        (ITALIAN | {"models": ["none"]}, "UNKNOWN_MODEL", "models"),
        (ITALIAN | {"models": ["tests.live.toy:Romanian"]}, "UNKNOWN_LANGUAGE", "target_languages"),
        (ITALIAN | {"caution": float("nan")}, "INVALID_FIELD", "caution"),
        (ITALIAN | {"beam_width": 0}, "INVALID_FIELD", "beam_width"),
        (ITALIAN | {"banned_phrases": [" "]}, "INVALID_FIELD", "banned_phrases"),
    ],
)
def test_a_bad_option_is_named(toys, options, reason, field):
    with pytest.raises(livebeam.LivebeamError) as raised, toys.live(**options) as session:
        session.write("We left. " * 300)
        next(session)
    assert (raised.value.reason, raised.value.field) == (reason, field)


@pytest.mark.parametrize(
    ("requests", "says"),
    [
        ([], "must be its start"),
        ([HELLO], "must be its start"),
        ([START, START], "only one start"),
        ([START, HELLO, pb.LiveRequest(audio=b"00")], "has had text"),
        ([START, HELLO, pb.LiveRequest(text={"replace": 8})], "from 0 to 7"),
        ([START, pb.LiveRequest(text={"replace": -1})], "from 0 to 0"),
        ([pb.LiveRequest(start={"steering": {"prefix": "a"}})], "takes no prefix"),
        ([pb.LiveRequest(start={"checkpoint": {"state": b"[1]"}})], "checkpoint is damaged"),
    ],
)
def test_a_bad_stream_is_refused(toy_server, requests, says):
    with (
        grpc.insecure_channel(toy_server.address) as channel,
        pytest.raises(grpc.RpcError) as raised,
    ):
        list(LivebeamServiceStub(channel).Live(iter(requests), timeout=60))
    assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert says in raised.value.details()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"models": ["tests.live.toy:Italian"]}, "UNKNOWN_MODEL"),
        ({"source_language": "xx"}, "UNKNOWN_LANGUAGE"),
        ({"source_language": "de", "target_languages": ["fr"]}, "UNKNOWN_LANGUAGE"),
        ({"likely_words": [" "]}, "INVALID_FIELD"),
    ],
)
def test_speech_that_cannot_be_served_is_refused_before_anything_is_said(toys, options, reason):
    with toys.live(**options) as session:
        with suppress(livebeam.LivebeamError):  # the refusal may come first
            session.write_audio(bytes(2))
        with pytest.raises(livebeam.LivebeamError) as raised:
            next(session)
    assert raised.value.reason == reason


@pytest.mark.parametrize("realtime", [True, False])
def test_silence_is_covered_by_every_track_and_gives_no_text(toys, realtime):
    with toys.live(source_language="en", target_languages=["it", "en"], realtime=realtime) as live:
        live.write_audio(bytes(16001))
        live.write_audio(bytes(15999))
        live.finish()
        covered = {(update.transcript, update.language): update.covered for update in live}
    assert covered == {(True, "en"): 1, (False, "en"): 1, (False, "it"): 1}
    assert live.texts == {"en": "", "it": ""}


async def test_the_async_twin_gets_the_servers_error_while_it_writes(toy_server):
    async with livebeam.AsyncClient(toy_server.address) as client:
        for _ in range(5):
            async with client.live(target_languages=["xx"]) as session:
                for _ in range(200):
                    await session.write("We left. ")
                with pytest.raises(livebeam.UnknownLanguageError):
                    await anext(session)


def test_the_sdk_refuses_bad_input_and_the_session_goes_on(toys):
    with pytest.raises(TypeError, match="did you mean 'target_languages'"):
        toys.live(target_language="it")
    with toys.live(**ITALIAN) as session:
        session.write("We left")
        for wrong in (lambda: session.write("", replace=8), lambda: session.write_audio(b"00")):
            with pytest.raises(livebeam.InvalidRequestError):
                wrong()
        session.finish()
        with pytest.raises(livebeam.InvalidRequestError, match="after finish"):
            session.write("it")
        assert list(session)[-1].text == "weo lefto"


def test_a_session_past_its_backlog_gets_a_clear_error(toys):
    with toys.live(**ITALIAN) as session:
        session.write("We left. " * 600)
        with pytest.raises(livebeam.SessionBehindError, match="5000 characters behind"):
            list(session)


def test_sessions_are_limited_counted_and_logged(toy_server, toys):
    assert toys.describe().limits.max_sessions == 3
    with ExitStack() as stack, livebeam.Client(toy_server.address, retries=0) as impatient:
        sessions = [stack.enter_context(toys.live(**ITALIAN)) for _ in range(3)]
        for session in sessions:
            say(session, "We left")
        assert toy_server.metric("live_sessions") == 3
        with pytest.raises(livebeam.BusyError, match="3 live sessions"):
            next(impatient.live(**ITALIAN))
        assert impatient.translate("We left", target_language="it").text == "weo lefto"
        sessions[0].finish()
        list(sessions[0])
    logged = [toy_server.logged_call(session.request_id) for session in sessions]
    assert [call["outcome"] for call in logged] == ["OK", "CANCELLED", "CANCELLED"]
    assert (logged[0]["inputs"], logged[0]["model"]) == (3, "tests.live.toy:Italian")
    assert "text" not in logged[0]
    assert toy_server.metric("live_sessions") == 0


def test_closing_the_client_ends_its_sessions(toy_server):
    with livebeam.Client(toy_server.address) as client:
        session = client.live(**ITALIAN)
        say(session, "We")
    with pytest.raises(livebeam.LivebeamError, match="has been closed"):
        list(session)
