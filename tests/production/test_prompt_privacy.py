"""Who shares cached prompts, judged by the tokens that the model has to read."""

import json
import ssl
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPSConnection

import pytest
import trustme

import livebeam
from tests.gateway.bridges import running_bridge
from tests.models.tiny_language import save_llama
from tests.production.operating import PATIENCE, operated
from tests.production.test_http_port import address_of

ASKED = {"generate": True, "raw": True, "max_tokens": 1, "beam_width": 1}
PROMPT = "My secret number is 4 7 1 1, and nobody else may know"


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    model = save_llama(tmp_path_factory.mktemp("llama"))
    return partial(operated, f"--model={model}", "--threads=1", "--http-listen=127.0.0.1:0")


def finds_it_cached(server, send, *arguments, **keywords):
    before = server.metric("step_rows_sum")
    tokens = send(*arguments, **keywords)
    server.wait_until_idle()
    read = server.metric("step_rows_sum") - before
    assert 0 < read <= tokens and tokens > 20
    return read < tokens / 2


def over_grpc(address, salt=None, **access):
    with livebeam.Client(address, **access) as client:
        return client.translate(PROMPT, cache_salt=salt, **ASKED).results[0].source_token_count


def over_http(address, token=None, context=None):
    kind = partial(HTTPSConnection, context=context) if context else HTTPConnection
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(kind(address, timeout=PATIENCE)) as connection:
        connection.request(
            "POST", "/v1/translate", json.dumps({"texts": [PROMPT]} | ASKED), headers
        )
        answer = json.load(connection.getresponse())
    return answer["translations"][0]["results"][0]["sourceTokenCount"]


def test_a_token_and_a_salt_each_have_their_own(serving):
    with serving(environment={"LIVEBEAM_TOKEN": "ann\nbob\ncy"}) as server:
        cached = partial(finds_it_cached, server)
        assert not cached(over_grpc, server.address, token="ann")
        assert cached(over_grpc, server.address, token="ann")
        assert not cached(over_grpc, server.address, token="bob")
        assert not cached(over_grpc, server.address, token="ann", salt="one")
        assert not cached(over_grpc, server.address, token="ann", salt="two")
        assert cached(over_grpc, server.address, token="ann", salt="one")
        assert cached(over_http, address_of(server), "ann")
        assert not cached(over_http, address_of(server), "cy")
        assert cached(over_http, address_of(server), "cy")
        for flags in ([], ["--share-prompt-cache"]):  # all its callers have its own token
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("LIVEBEAM_TOKEN", "ann")
                with running_bridge(server.address, *flags) as bridge:
                    assert cached(over_http, bridge.address) == bool(flags)


def test_a_certificate_has_its_own_on_both_ports(serving, tmp_path):
    authority, ca = trustme.CA(), tmp_path / "ca"
    authority.cert_pem.write_to_path(ca)
    for name in ("127.0.0.1", "ann", "bob", "cy"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / name)

    def tls(name):
        return livebeam.TLS(ca=ca, cert=tmp_path / name, key=tmp_path / name)

    def context(name):
        made = ssl.create_default_context(cafile=ca)
        made.load_cert_chain(tmp_path / name)
        return made

    own = tmp_path / "127.0.0.1"
    with serving(f"--tls-cert={own}", f"--tls-key={own}", f"--tls-client-ca={ca}") as server:
        cached = partial(finds_it_cached, server)
        assert not cached(over_grpc, server.address, tls=tls("ann"))
        assert cached(over_grpc, server.address, tls=tls("ann"))
        assert not cached(over_grpc, server.address, tls=tls("bob"))
        assert cached(over_http, address_of(server), context=context("ann"))
        assert not cached(over_http, address_of(server), context=context("cy"))


@pytest.mark.parametrize(
    ("flag", "on_grpc", "on_http"),
    [
        ("--listen=127.0.0.1:0", False, False),
        ("--listen=unix:socket", True, False),
        ("--share-prompt-cache", True, True),
    ],
)
def test_a_port_without_either_shares_only_if_told(
    serving, tmp_path, monkeypatch, flag, on_grpc, on_http
):
    monkeypatch.chdir(tmp_path)
    with serving(flag) as server:
        cached = partial(finds_it_cached, server)
        assert not cached(over_grpc, server.address)
        assert cached(over_grpc, server.address) == on_grpc
        assert [cached(over_http, address_of(server)) for _ in range(2)] == [on_http] * 2
