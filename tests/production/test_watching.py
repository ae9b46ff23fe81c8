"""Probes, metrics, logs and settings."""

import argparse
import logging
import math
import re
import subprocess
from pathlib import Path

import grpc
import pytest

import livebeam
from livebeam.v1.decoding_pb2 import DecodeRequest
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub
from livebeam_server.service.calls import Calls
from livebeam_server.service.flags import add_flags
from livebeam_server.service.settings import parse_settings
from tests.production.operating import SERVE, SERVICE, operated, starting
from tests.production.traffic import GERMAN
from tests.servers import wait_until

MANUAL = Path(__file__).parents[2] / "docs" / "serving.md"


def test_it_is_alive_while_it_loads_and_ready_only_after_a_first_search():
    with starting("--threads=1") as server:
        wait_until(lambda: server.children("engine.worker"))
        with server.frozen():
            server.admin = wait_until(lambda: server.events("admin listening"))[0]["address"]
            assert (server.get("/livez")[0], server.get("/readyz")[0]) == (200, 503)
        wait_until(lambda: server.get("/readyz")[0] == 200)
        assert server.metric("step_rows_count") > 0
        assert server.get("/other")[0] == 404


def test_metrics_follow_the_calls_and_are_all_documented(running):
    def figures():
        running.wait_until_idle()
        return [
            running.metric("requests_total", method="Decode", outcome="OK"),
            running.metric("requests_total", method="Translate", outcome="UNKNOWN_MODEL"),
            running.metric("request_duration_seconds_count"),
            running.metric("first_update_seconds_count"),
            running.metric("step_rows_count"),
            running.metric("step_rows_sum"),
            running.metric("step_duration_seconds_sum"),
        ]

    before = figures()
    with livebeam.Client(running.address) as client:
        result = list(client.stream("Thank you.", **GERMAN))[-1].result
        with pytest.raises(livebeam.UnknownModelError):
            client.translate("a", model="none")
    *counts, seconds = (now - then for now, then in zip(figures(), before, strict=True))
    assert counts == [1, 1, 1, 1, result.step_count, result.row_count] and seconds > 0
    names = re.findall(r"# TYPE (\w+)", running.get("/metrics")[1])
    listed = {f"livebeam_{name}" for name in re.findall(r"`(\w+)`", MANUAL.read_text())}
    assert [name for name in names if name not in listed and "_created" not in name] == []


def test_a_call_is_logged_under_its_id_and_without_its_text(running):
    with livebeam.Client(running.address) as client:
        done = client.translate("Zebra.", **GERMAN)
        with pytest.raises(livebeam.UnknownLanguageError, match="Zebra") as raised:
            client.translate("a", target_language="Zebra")
    assert running.logged_call(done.request_id)["outcome"] == "OK"
    assert running.logged_call(raised.value.request_id)["field"] == "target_language"
    assert "Zebra" not in running.log_path.read_text()


@pytest.mark.parametrize("request_bytes", [b"", b"\xff"])
@pytest.mark.parametrize(("sent", "kept"), [("job-7", True), ('a" b=c', False), ("x" * 129, False)])
def test_any_client_gets_the_id_in_the_trailers(running, request_bytes, sent, kept):
    with grpc.insecure_channel(running.address) as channel:
        describe = channel.unary_unary(f"{SERVICE}/Describe")
        call = describe.future(request_bytes, metadata=[("x-request-id", sent)])
        given = dict(call.trailing_metadata())["x-request-id"]
    assert (given == sent) == kept and running.logged_call(given)


async def test_an_unexpected_error_fails_its_own_call_and_tells_the_client_nothing(caplog):
    async def answer(request, call):
        return b"fine" if request == b"ok" else {}["a user's words"]

    server = grpc.aio.server()
    behavior = Calls(lambda: 1, lambda _: None, log_text=False).behavior("Try", answer)
    handlers = {"Try": grpc.unary_unary_rpc_method_handler(behavior)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        with caplog.at_level(logging.ERROR), pytest.raises(grpc.RpcError) as raised:
            await channel.unary_unary("/test/Try")(b"")
        assert await channel.unary_unary("/test/Try")(b"ok") == b"fine"
    await server.stop(0)
    assert raised.value.code() == grpc.StatusCode.INTERNAL and "words" not in str(raised.value)
    assert (
        caplog.records[0].fields["request_id"] == raised.value.trailing_metadata()["x-request-id"]
    )


@pytest.mark.parametrize("form", ["text", "json"])
def test_text_stays_on_its_line_and_out_of_tracebacks(form):
    script = f"""
import logging
from livebeam_server.common.logs import configure_logging
configure_logging("info", {form!r}, text=False)
log, secret = logging.getLogger("livebeam_server"), input()
log.info("call", extra={{"fields": {{"text": "a\\nforged \\x1b[2J\\u2028"}}}})
try:
    raise KeyError(secret)
except KeyError:
    log.exception("failed")
"""
    ran = subprocess.run([SERVE[0], "-c", script], input="Zebra", capture_output=True, text=True)
    first, second = ran.stderr.splitlines()
    assert first.isprintable() and "forged" in first
    assert "KeyError" in second and "Zebra" not in second


def test_a_log_that_nobody_reads_stops_no_call():
    arguments = [*SERVE, "--no-model", "--listen=127.0.0.1:0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().strip().partition("address=")[2]
            with livebeam.Client(
                address, timeout=30, metadata={"x-request-id": "x" * 128}
            ) as client:
                for _ in range(500):  # twice what the pipe holds
                    client.describe()
        finally:
            process.kill()


def test_a_stream_outlives_its_connections_age():
    with (
        operated("--threads=1", "--max-connection-age=0.2") as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        states = []
        channel.subscribe(states.append)
        with server.frozen():
            call = LivebeamServiceStub(channel).Decode(
                DecodeRequest(text="Hi.", text_options=GERMAN)
            )
            server.wait_for_calls(1)
            ready = grpc.ChannelConnectivity.READY
            wait_until(lambda: ready in states and states[-1] != ready)
        assert list(call) and call.code() == grpc.StatusCode.OK


def test_variables_stand_in_for_flags_which_win():
    environment = {
        "LIVEBEAM_MAX_REQUESTS": "7",
        "LIVEBEAM_MAX_TEXTS": "8",
        "LIVEBEAM_MODEL": "a=one 'b=my folder'",
        "LIVEBEAM_LOG_TEXT": "true",
        "LIVEBEAM_STALL_TIMEOUT": "off",
        "LIVEBEAM_PRIVATE": "true",
    }
    settings = parse_settings(["--max-texts", "9"], environment)
    assert (settings.limits.max_requests, settings.limits.max_texts) == (7, 9)
    assert [model.location for model in settings.models.values()] == ["one", "my folder"]
    assert (settings.log_text, settings.stall_timeout, settings.private) == (True, math.inf, False)
    assert settings.listen.startswith("127.0.0.1:")
    assert list(parse_settings(["--model=c"], environment).models) == ["c"]
    assert list(parse_settings(["--model=c"], {"LIVEBEAM_NO_MODEL": "1"}).models) == ["c"]
    assert parse_settings(["--default=n_best=2"], {"LIVEBEAM_DEFAULT": "margin=1"}).defaults == {
        "n_best": 2
    }
    assert parse_settings(["--no-model"], environment).models == {}
    assert parse_settings(["--private"], environment).limits.max_requests != 7


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LIVEBEAM_MAX_ROWS", "many"),
        ("LIVEBEAM_MAX_BEAM_WIDTH", "100000"),
        ("LIVEBEAM_LOG_TEXT", "maybe"),
        ("LIVEBEAM_GRACE_PERIOD", "nan"),
        ("LIVEBEAM_ENGINE_TIMEOUT", "0"),
        ("LIVEBEAM_MODEL", "'open"),
        ("LIVEBEAM_ADMIN_LISTEN", "9090"),
    ],
)
def test_a_bad_variable_is_named(name, value, capsys):
    with pytest.raises(SystemExit):
        parse_settings([], {name: value})
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line


def test_the_help_explains_every_flag_and_gives_its_default(capsys):
    with pytest.raises(SystemExit):
        parse_settings(["--help"], {})
    shown = " ".join(capsys.readouterr().out.split())
    add_flags(parser := argparse.ArgumentParser(add_help=False))
    flags = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    assert len(flags) > 30
    for flag in flags:
        assert flag.help and flag.option_strings[0] in shown
        assert not flag.default or re.search(r"default", flag.help), flag.option_strings


def test_a_text_that_fails_in_a_good_call_is_counted(running):
    before = running.metric("failed_items_total", method="Translate")
    with (
        livebeam.Client(running.address) as client,
        pytest.raises(livebeam.TooLargeError) as raised,
    ):
        client.translate("word " * 2000, target_language="de", split=False)
    assert running.logged_call(raised.value.request_id)["failed_items"] == 1
    assert running.metric("failed_items_total", method="Translate") == before + 1


def test_a_plain_trailer_has_the_reason(running):
    with grpc.insecure_channel(running.address) as channel, pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary(f"{SERVICE}/Describe")(b"\xff")
    assert dict(raised.value.trailing_metadata())["x-error-reason"] == "INVALID_FIELD"
