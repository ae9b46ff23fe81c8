"""`serve --http-listen`: the same tokens, TLS, log and draining as the gRPC port."""

import asyncio
import base64
import json
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPSConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
import trustme
from websockets.asyncio.client import connect

from livebeam_server.service.settings import parse_settings
from tests.gateway.bridges import Bridge
from tests.models import tiny
from tests.production.operating import PATIENCE, operated, starting
from tests.servers import wait_until

TOKEN = "tok-3f9a/1c77=="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SCORE = {"candidates": ["a"], "references": [["a"]]}


def address_of(server):
    return urlsplit(server.events("http listening")[0]["address"]).netloc


def socket_folder(server):
    sockets = psutil.Process(server.process.pid).net_connections("unix")
    return next(Path(each.laddr).parent for each in sockets if each.laddr)


def issue(folder, authority):
    """Gives a client's context."""
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "cert")
    issued.private_key_pem.write_to_path(folder / "key")
    authority.cert_pem.write_to_path(folder / "ca")
    context = ssl.create_default_context(cafile=folder / "ca")
    authority.issue_cert("client.test").configure_cert(context)
    return context


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    (folder / "tokens").write_text(TOKEN)
    port = SimpleNamespace(folder=folder, context=issue(folder, trustme.CA()))
    names = {"tls-cert": "cert", "tls-key": "key", "tls-client-ca": "ca", "token-file": "tokens"}
    flags = [f"--{flag}={folder / name}" for flag, name in names.items()]
    with operated("--no-model", "--http-listen=127.0.0.1:0", *flags) as port.server:
        port.address = address_of(port.server)
        yield port


def call(port, path, body=None, headers=None, context=None):
    context = context or port.context
    with closing(HTTPSConnection(port.address, timeout=PATIENCE, context=context)) as connection:
        connection.request(
            "POST" if body else "GET", path, body and json.dumps(body), headers or {}
        )
        response = connection.getresponse()
        response.json = json.loads(response.read())
    return response


def test_a_call_with_a_token_is_answered_and_logged(locked):
    response = call(locked, "/v1/score", SCORE, BEARER | {"Host": "livebeam.example"})
    assert response.status == 200 and response.json["scores"]
    request_id = response.headers["X-Request-Id"]
    wait_until(lambda: locked.server.logged_call(request_id)["method"] == "Score")
    assert "tok-" not in locked.server.log_path.read_text()


@pytest.mark.parametrize("value", [None, "Bearer wrong", TOKEN, "Bearer é"])
def test_a_stranger_is_refused_before_its_body_is_read(locked, value):
    headers = {"Content-Length": "1000"} | ({"Authorization": value} if value else {})
    response = call(locked, "/v1/translate", {"texts": ["cut short"]}, headers)
    assert (response.status, response.json["error"]["reason"]) == (401, "UNAUTHENTICATED")
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_health_and_the_description_need_no_token(locked):
    assert call(locked, "/v1/health").json == {"status": "SERVING"}
    assert call(locked, "/openapi.json").json["security"] == [{"token": []}]


@pytest.mark.parametrize(("token", "is_known"), [(TOKEN, True), ("wrong", False), (None, False)])
async def test_a_browser_gives_its_token_as_a_subprotocol(locked, token, is_known):
    # Over TLS, websockets' threaded client now and then hangs in its handshake, with any server.
    offered = ["livebeam"]
    if token:
        offered.append("bearer." + base64.urlsafe_b64encode(token.encode()).decode().rstrip("="))
    url = f"wss://{locked.address}/v1/live"
    async with connect(url, ssl=locked.context, subprotocols=offered, proxy=None) as live:
        if is_known:
            await live.send("{")
        reason = json.loads(await asyncio.wait_for(live.recv(), PATIENCE))["error"]["reason"]
    assert reason == ("INVALID_BODY" if is_known else "UNAUTHENTICATED")
    assert live.subprotocol == "livebeam"


def test_a_caller_needs_a_certificate(locked):
    anonymous = ssl.create_default_context(cafile=locked.folder / "ca")
    with pytest.raises(OSError):
        call(locked, "/v1/health", context=anonymous)


def test_unfinished_handshakes_cannot_use_up_the_file_descriptors(locked):
    (child,) = locked.server.children("http_port")
    child.rlimit(psutil.RLIMIT_NOFILE, (256, 256))
    host, port = locked.address.split(":")
    with ExitStack() as stack:
        for number in range(400):
            idle = stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
            idle.sendall([b"", b"\x16\x03\x01", b"GET / HTTP/1.1\r\n\r\n"][number % 3])
        assert call(locked, "/v1/health").status == 200
        assert child.num_fds() < 200
    assert '"level": "error"' not in locked.server.log_path.read_text()


def test_a_hang_up_renews_the_certificates_and_the_tokens(locked):
    def is_trusted():
        try:
            return call(locked, "/v1/health").status == 200
        except OSError:
            return False

    assert call(locked, "/v1/describe", headers=BEARER).status == 200
    old, locked.context = locked.context, issue(locked.folder, trustme.CA())
    old.load_verify_locations(locked.folder / "ca")
    for count, (token, status) in enumerate([("another", 401), (TOKEN, 200)], 1):
        (locked.folder / "tokens").write_text(token)
        locked.server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: len(locked.server.events("reloaded")) == count)  # noqa: B023
        wait_until(is_trusted)
        assert call(locked, "/v1/describe", headers=BEARER).status == status
    with pytest.raises(OSError):  # its own certificate's authority is no longer accepted
        call(locked, "/v1/health", context=old)


def test_running_calls_finish_while_the_server_drains(tmp_path):
    flags = ["--model", tiny.save_marian(tmp_path), "--threads=1", "--http-listen=127.0.0.1:0"]
    with operated(*flags) as server, ThreadPoolExecutor(1) as pool:
        bridge = Bridge(f"http://{address_of(server)}", server.process)
        (child,) = server.children("http_port")
        folder = socket_folder(server)
        assert folder.stat().st_mode & 0o777 == 0o700
        refused = bridge.call("GET", "/", headers={"Host": "other.example"})
        assert refused.status == 403 and "--http-allow-host" in refused.text
        with server.frozen():
            body = {"texts": ["a b"], "max_tokens": 4, "raw": True}
            running = pool.submit(bridge.call, "POST", "/v1/translate", body)
            server.wait_for_calls(1)
            for process in (child, server.process):
                process.terminate()
            wait_until(lambda: bridge.call("GET", "/v1/health").status == 503)
        assert json.loads(running.result().text)["translations"][0]["results"]
        assert server.process.wait(PATIENCE) == 0
        assert not child.is_running() and not folder.exists()


def test_the_server_stops_when_the_port_has_died():
    with operated("--no-model", "--http-listen=127.0.0.1:0") as server:
        server.children("http_port")[0].kill()
        assert server.process.wait(PATIENCE) == 1
        assert server.events("the HTTP port has died, so the server stops")


def test_a_killed_server_leaves_neither_its_port_nor_its_folder():
    with operated("--no-model", "--http-listen=127.0.0.1:0") as server:
        (child,), folder = server.children("http_port"), socket_folder(server)
        server.process.kill()
        wait_until(lambda: not folder.exists())
        with suppress(psutil.NoSuchProcess):
            wait_until(lambda: child.status() == psutil.STATUS_ZOMBIE)


def test_a_taken_port_is_reported(locked):
    with starting("--no-model", f"--http-listen={locked.address}") as server:
        assert server.process.wait(PATIENCE) == 1
        assert "change --http-listen" in server.log_path.read_text()


def test_the_port_is_not_open_to_all_by_accident(capsys):
    with pytest.raises(SystemExit):
        parse_settings(["--http-listen=0.0.0.0:8050"], {})
    assert "anybody who can reach 0.0.0.0:8050" in capsys.readouterr().err
