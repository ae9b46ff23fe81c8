import http.client
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
import trustme

import livebeam
from livebeam.sdk import channel
from livebeam_server.service.settings import parse_settings
from tests.production.operating import PATIENCE, SERVE, health, operated
from tests.production.traffic import GERMAN
from tests.servers import wait_until

TOKEN, OLD_TOKEN = "tok-3f9a1c77", "tok-0b21e5d4"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority, stranger = tmp_path_factory.mktemp("tls"), trustme.CA(), trustme.CA()
    contents = {"ca": authority.cert_pem.bytes(), "other_ca": stranger.cert_pem.bytes()}
    for name, issued in {
        "server": authority.issue_cert("127.0.0.1", "livebeam.test"),
        "client": authority.issue_cert("client.test"),
        "stranger": stranger.issue_cert("client.test"),
    }.items():
        contents[name] = issued.cert_chain_pems[0].bytes()
        contents[f"{name}_key"] = issued.private_key_pem.bytes()
    contents["tokens"] = f"{TOKEN}\r\n\n{OLD_TOKEN}\n".encode()
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return SimpleNamespace(**{name: folder / name for name in contents})


@pytest.fixture(scope="module")
def locked(files):
    """Mutual TLS and tokens."""
    keys = [f"--tls-cert={files.server}", f"--tls-key={files.server_key}"]
    callers = [f"--tls-client-ca={files.ca}", f"--token-file={files.tokens}"]
    with operated("--threads=1", "--log-text", *keys, *callers) as server:
        yield server


@pytest.fixture
def mutual(files):
    return {"ca": files.ca, "cert": files.client, "key": files.client_key}


@pytest.fixture
def flags(locked, files, mutual):
    return [f"--server={locked.address}", *(f"--tls-{k}={path}" for k, path in mutual.items())]


async def test_both_clients_get_in_with_either_token_which_is_never_logged(locked, mutual):
    tls = livebeam.TLS(**mutual, server_name="livebeam.test")
    with livebeam.Client(locked.address, tls=tls, token=TOKEN) as client:
        assert client.translate("Thank you.", **GERMAN).text
    async with livebeam.AsyncClient(locked.address, tls=tls, token=OLD_TOKEN) as client:
        stream = client.stream("Thank you.", **GERMAN)
        assert [update async for update in stream]
    assert locked.logged_call(stream.request_id)["text"] == "Thank you."
    assert "tok-" not in locked.log_path.read_text()


@pytest.mark.parametrize("token", [None, "tok-wrong", TOKEN[:-1], TOKEN + "7"])
def test_every_call_needs_a_token(locked, mutual, token):
    with livebeam.Client(locked.address, tls=livebeam.TLS(**mutual), token=token) as client:
        for call in (
            client.describe,
            lambda: client.translate("a", **GERMAN),
            lambda: next(client.stream("a", **GERMAN)),
            lambda: client.likelihood("a", "b", **GERMAN),
            lambda: client.score(["a"], [["a"]]),
        ):
            with pytest.raises(livebeam.AuthenticationError, match="bearer token") as raised:
                call()
    assert locked.logged_call(raised.value.request_id)["outcome"] == "UNAUTHENTICATED"
    assert "tok-" not in locked.log_path.read_text()


def test_health_and_probes_need_no_token(locked, files):
    pems = [path.read_bytes() for path in (files.ca, files.client_key, files.client)]
    with grpc.secure_channel(locked.address, grpc.ssl_channel_credentials(*pems)) as secure:
        assert health(secure) == "SERVING"
    assert locked.get("/readyz")[0] == 200


def test_a_failed_handshake_names_its_cause(locked, running, files, mutual):
    stranger = {"ca": files.ca, "cert": files.stranger, "key": files.stranger_key}
    for server, tls, words in (
        (locked, False, "whether it needs TLS"),
        (locked, livebeam.TLS(ca=files.ca), "client certificate"),
        (locked, livebeam.TLS(**stranger), "client certificate"),
        (locked, livebeam.TLS(**mutual | {"ca": files.other_ca}), "not trusted"),
        (locked, livebeam.TLS(**mutual, server_name="other.test"), "another name"),
        (running, True, "TLS"),
    ):
        with (
            livebeam.Client(server.address, tls=tls, token=TOKEN, retries=0) as client,
            pytest.raises(livebeam.LivebeamError, match=words),
        ):
            client.describe()


def test_bad_credentials_are_refused_before_any_call(files):
    for settings, words in (
        ({"tls": livebeam.TLS(ca=files.tokens)}, "no PEM certificate"),
        ({"tls": livebeam.TLS(ca=files.ca.with_name("absent"))}, "cannot read"),
        ({"tls": livebeam.TLS(cert=files.client)}, "together"),
        ({"tls": livebeam.TLS(cert=files.client, key=files.server_key)}, "its unencrypted key"),
        ({"token": "tok-a\nb"}, "printable ASCII"),
    ):
        with pytest.raises(livebeam.InvalidRequestError, match=words) as raised:
            livebeam.Client("127.0.0.1:1", **settings)
        assert "tok-" not in str(raised.value)


def test_only_an_address_that_cannot_be_elsewhere_is_on_this_machine():
    here = """LocalHost:1 127.8.0.1:1 [::1]:1 0.0.0.0:1 unix:/a,b unix-abstract:a dns:localhost:1
        dns:///localhost:1 ipv4:127.0.0.1:1,127.0.0.2:2 ipv6:[::1]:1"""
    elsewhere = """192.0.2.1:1 localhost.test:1 127.0.0.1.test:1 127.0.0.256:1 [2001:db8::1]:1
        dns://192.0.2.1/localhost:1 ipv4:127.0.0.1:1,192.0.2.1:1 xds:///localhost:1"""
    assert [*filter(channel.is_on_this_machine, f"{here} {elsewhere}".split())] == here.split()


def test_a_token_leaves_this_machine_only_encrypted_or_on_request(
    command, running, locked, mutual, monkeypatch
):
    monkeypatch.setattr(channel, "is_on_this_machine", lambda address: False)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    with livebeam.Client(running.address) as client:
        for attempt in (
            lambda: livebeam.Client(running.address, token=TOKEN),
            lambda: livebeam.AsyncClient(running.address, token=TOKEN),
            lambda: livebeam.Client(running.address, metadata=bearer),
            lambda: client.describe(metadata=bearer),
        ):
            with pytest.raises(livebeam.InvalidRequestError, match="would travel unencrypted"):
                attempt()
        assert client.describe().models
    with livebeam.Client(locked.address, tls=livebeam.TLS(**mutual), token=TOKEN) as client:
        assert client.describe().models

    monkeypatch.setenv("LIVEBEAM_TOKEN", TOKEN)
    for arguments in (["models"], ["web", "--listen=127.0.0.1:0"]):
        ran = command(*arguments, f"--server={running.address}")
        assert ran.code == 2 and "--allow-unencrypted-token" in ran.err and TOKEN not in ran.err
    assert command("models", f"--server={running.address}", "--allow-unencrypted-token").code == 0


def test_every_command_takes_tls_and_a_token(command, flags, files, tmp_path, monkeypatch):
    text = tmp_path / "text"
    text.write_text("Thank you.\n")
    monkeypatch.delenv("LIVEBEAM_TOKEN", raising=False)
    refused = command("models", *flags)
    assert refused.code == 3 and "bearer token" in refused.err
    assert command("models", *flags, "--token-file", files.tokens).code == 0
    monkeypatch.setenv("LIVEBEAM_TOKEN", TOKEN)
    for arguments in (
        ["translate", "--to=de", "-i", text],
        ["likelihood", "--to=de", "Thank you.", "Danke."],
        ["score", text, "-i", text],
        ["load", "--to=de", "-i", text, "--requests=1"],
    ):
        ran = command(*arguments, *flags)
        assert ran.code == 0 and ran.out, ran.err


def test_the_web_bridge_takes_tls_and_a_token(flags, files):
    web = [sys.executable, "-m", "livebeam", "web", "--listen=127.0.0.1:0"]
    arguments = [*web, *flags, f"--token-file={files.tokens}"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as bridge:
        try:
            connection = http.client.HTTPConnection(bridge.stdout.readline().split("/")[2])
            connection.request("GET", "/v1/describe")
            assert json.load(connection.getresponse())["models"]
            connection.close()
        finally:
            bridge.kill()


def test_the_web_bridge_stays_on_loopback_unless_told(command, running):
    ran = command("web", "--listen=0.0.0.0:0", f"--server={running.address}")
    assert ran.code == 2 and "--allow-unauthenticated" in ran.err


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "localhost.test"])
def test_listening_beyond_loopback_takes_authentication_or_the_flag(host, files, capsys):
    listen = [f"--listen={host}:1"]
    tls = [f"--tls-cert={files.server}", f"--tls-key={files.server_key}"]
    for unsafe in (listen, listen + tls):
        with pytest.raises(SystemExit):
            parse_settings(unsafe, {})
        assert "--allow-unauthenticated" in capsys.readouterr().err
    assert parse_settings([*listen, "--allow-unauthenticated"], {})
    assert parse_settings([*listen, *tls, f"--tls-client-ca={files.ca}"], {})
    assert TOKEN not in repr(parse_settings(listen, {"LIVEBEAM_TOKEN": TOKEN}))


def test_an_empty_token_does_not_open_the_server(capsys):
    with pytest.raises(SystemExit):
        parse_settings([], {"LIVEBEAM_TOKEN": ""})
    assert "LIVEBEAM_TOKEN must hold a token" in capsys.readouterr().err


def test_a_key_that_does_not_match_is_named(files):
    keys = [f"--tls-cert={files.server}", f"--tls-key={files.client_key}"]
    arguments = [*SERVE, "--no-model", "--listen=127.0.0.1:0", *keys]
    ran = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 1 and "must be a PEM certificate and its" in ran.stderr


def test_sighup_reloads_tokens_and_certificates_and_drops_no_call(files, tmp_path):
    cert, key, tokens = (
        shutil.copy(f, tmp_path) for f in (files.server, files.server_key, files.tokens)
    )
    flags = [f"--tls-cert={cert}", f"--tls-key={key}", f"--token-file={tokens}"]
    old, new = livebeam.TLS(ca=files.ca), livebeam.TLS(ca=files.other_ca, server_name="client.test")

    def gets_in(tls, token):
        with livebeam.Client(server.address, tls=tls, token=token, retries=0) as client:
            try:
                return bool(client.describe())
            except livebeam.AuthenticationError:
                return False

    def hang_up(logged):
        for process in (*server.children(), server.process):
            process.send_signal(signal.SIGHUP)
        return wait_until(lambda: server.events(logged))[0]

    with (
        operated("--threads=1", *flags) as server,
        livebeam.Client(server.address, tls=old, token=OLD_TOKEN, retries=0) as client,
        ThreadPoolExecutor() as threads,
    ):
        with server.frozen():
            running = threads.submit(client.translate, "Thank you.", **GERMAN)
            server.wait_for_calls(1)
            Path(tokens).write_text("tok-new\n")
            shutil.copy(files.stranger, cert)
            assert "must be a PEM certificate and its" in hang_up("not reloaded")["error"]
            assert gets_in(old, TOKEN) and not gets_in(old, "tok-new")

            shutil.copy(files.stranger_key, key)
            assert hang_up("reloaded")["tokens"] == 1
            assert gets_in(new, "tok-new") and gets_in(new, "tok-new")
            assert not gets_in(new, TOKEN) and not gets_in(old, "tok-new")
        assert running.result(PATIENCE).text
        assert "tok-" not in server.log_path.read_text()
