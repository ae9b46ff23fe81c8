"""The bridge's calls and guards, in front of a real server."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from google.protobuf.json_format import Parse

from livebeam.cli import main
from livebeam.v1.decoding_pb2 import DecodeResponse
from tests.gateway.bridges import running_bridge

HELLO = {"text": "Hello.", "target_language": "de"}
FRIEND = "https://friend.example"
ROOT = Path(__file__).parents[2]


def error_of(response):
    return json.loads(response.text)["error"]


@pytest.fixture(scope="module")
def configured(server_address):
    flags = ["--allow-origin", "HTTPS://Friend.example:443/", "--allow-host", "Beam.example"]
    with running_bridge(server_address, *flags, "--max-body-mb", "1") as bridge:
        yield bridge


def test_decode_sends_what_the_sdk_gets(bridge, client):
    text = "The house is small.\nThank you."
    options = {"target_language": "de", "beam_width": 2, "glossary": {"house": "Gebäude"}}
    response = bridge.call("POST", "/v1/decode", {"text": text, **options})
    updates = [Parse(line, DecodeResponse()) for line in response.text.splitlines()]
    expected = client.translate(text, **options)

    assert response.headers["Content-Type"] == "application/x-ndjson"
    assert "".join(update.settled for update in updates) == expected.text
    results = [update.result for update in updates if update.HasField("result")]
    assert [each.hypotheses for each in results] == [each.hypotheses for each in expected.results]


def test_describe_lists_the_servers_models(bridge, client):
    described = json.loads(bridge.call("GET", "/v1/describe").text)
    assert [model["name"] for model in described["models"]] == [client.describe().models[0].name]


def test_score_takes_options(bridge):
    body = {"candidates": ["oh I love you"], "references": [["I love you"]]}
    response = bridge.call("POST", "/v1/score", {**body, "metrics": ["accuracy", "prf"]})
    accuracy, prf = json.loads(response.text)["scores"]
    assert (accuracy["score"], prf["precision"], prf["recall"]) == (0, 75, 100)


@pytest.mark.parametrize(
    ("call", "body", "status", "reason", "words"),
    [
        ("decode", "{", 400, "INVALID_BODY", "not JSON"),
        ("decode", b'"\xff"', 400, "INVALID_BODY", "not JSON"),
        ("decode", "[" * 100_000, 400, "INVALID_BODY", "not JSON"),
        ("decode", "[]", 400, "INVALID_BODY", "JSON object"),
        ("decode", {}, 400, "INVALID_FIELD", "text is required"),
        ("decode", {"text": 1}, 400, "INVALID_FIELD", "text must be a str"),
        ("decode", {"text": "\ud800"}, 400, "INVALID_FIELD", "surrogate"),
        ("decode", {**HELLO, "beamWidht": 2}, 400, "INVALID_FIELD", "mean 'beam_width'"),
        ("decode", {**HELLO, "targetLanguage": "fr"}, 400, "INVALID_FIELD", "given twice"),
        ("decode", {**HELLO, "search": {}}, 400, "INVALID_FIELD", "in the body itself"),
        ("translate", HELLO, 400, "INVALID_FIELD", "mean 'texts'"),
        ("translate", {"texts": "Hello."}, 400, "INVALID_FIELD", "texts must be a list"),
        ("translate", {"texts": ["a", None]}, 400, "INVALID_FIELD", "must be a str"),
        ("translate", {"texts": ["a"] * 4097}, 413, "TOO_LARGE", "4096"),
        ("likelihood", {"pairs": [{"source": "a"}]}, 400, "INVALID_FIELD", "or token_ids"),
        ("likelihood", {"pairs": ["ab"]}, 400, "INVALID_FIELD", "must be a pair"),
        ("decode", {**HELLO, "metadata": {}}, 400, "INVALID_FIELD", "unknown field 'metadata'"),
        ("decode", {**HELLO, "glossary": 3}, 400, "INVALID_FIELD", "glossary must be"),
        ("decode", {**HELLO, "beam_width": 0}, 400, "INVALID_FIELD", "beam_width"),
        ("decode", {**HELLO, "model": "absent"}, 404, "UNKNOWN_MODEL", "absent"),
        ("score", {"candidates": "a", "references": []}, 400, "INVALID_FIELD", "must be a list"),
        ("describe", {}, 405, "METHOD_NOT_ALLOWED", "GET /v1/describe"),
        ("absent", {}, 404, "NOT_FOUND", "/v1/absent"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(bridge, call, body, status, reason, words):
    response = bridge.call("POST", f"/v1/{call}", body)
    assert (response.status, error_of(response)["reason"]) == (status, reason)
    assert words in error_of(response)["message"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(2**20, 200), (2**20 + 1, 413)])
def test_a_body_has_a_limit(configured, chunked, size, status):
    data = json.dumps(HELLO).encode().ljust(size)
    assert configured.call("POST", "/v1/decode", iter([data]) if chunked else data).status == status


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:80", "beam.example:443"])
def test_addresses_and_allowed_names_are_answered(configured, host):
    assert configured.call("GET", "/", headers={"Host": host}).status == 200


@pytest.mark.parametrize("host", ["beam.example", "localhost.example", "127.0.0.1.example", ""])
def test_other_names_are_refused(bridge, host):
    response = bridge.call("GET", "/", headers={"Host": host})
    assert (response.status, error_of(response)["reason"]) == (403, "HOST_NOT_ALLOWED")


@pytest.mark.parametrize("origin", [FRIEND, "null", "http://127.0.0.1:1"])
def test_other_origins_are_refused(bridge, origin):
    response = bridge.call("POST", "/v1/decode", HELLO, {"Origin": origin})
    assert (response.status, error_of(response)["reason"]) == (403, "ORIGIN_NOT_ALLOWED")
    assert "Access-Control-Allow-Origin" not in response.headers


def test_an_allowed_origin_can_read_answers_and_errors(configured):
    asking = {
        "Origin": FRIEND,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type",
    }
    responses = [
        configured.call("OPTIONS", "/v1/decode", headers=asking),
        configured.call("POST", "/v1/decode", HELLO, {"Origin": FRIEND}),
        configured.call("POST", "/v1/decode", {}, {"Origin": FRIEND}),
    ]
    assert [response.status for response in responses] == [200, 200, 400]
    assert {response.headers["Access-Control-Allow-Origin"] for response in responses} == {FRIEND}


def test_the_page_may_load_only_its_own_files(bridge):
    response = bridge.call("GET", "/")
    policy = response.headers["Content-Security-Policy"]
    assert set(re.findall("'.*?'", policy)) == {"'none'", "'self'"}
    assert "default-src 'none'" in policy
    paths = re.findall(r'(?:src|href)="([^#"]+)"', response.text)
    assert {bridge.call("GET", f"/{path}").status for path in paths} == {200}
    assert bridge.call("GET", "/page/../app.py").status == 404


def test_all_of_the_page_is_package_data():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    package = ROOT / "client/livebeam/gateway"
    patterns = setuptools["package-data"]["livebeam.gateway"]
    shipped = {path for pattern in patterns for path in package.glob(pattern)}
    assert shipped == {
        package / "openapi.json",
        *package.glob("page/**/*"),
        *package.glob("viewer/**/*"),
    }


@pytest.mark.parametrize(
    "flag",
    [
        "--listen=8050",
        "--listen=localhost:65536",
        "--allow-host=beam.example:80",
        "--allow-origin=friend.example",
        "--allow-origin=https://friend.example/page",
        "--max-body-mb=0",
    ],
)
def test_a_bad_flag_is_named(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["web", flag])
    assert f"{flag.partition('=')[0]}: must be" in capsys.readouterr().err


def test_a_taken_port_is_reported(bridge, capsys):
    assert main(["web", "--listen", bridge.address]) == 1
    assert f"cannot listen on {bridge.address}" in capsys.readouterr().err


def test_an_unknown_model_is_reported_at_the_start(server_address, capsys):
    assert main(["web", "--listen=127.0.0.1:0", "--server", server_address, "--model=absent"]) == 2
    assert "no model 'absent'" in capsys.readouterr().err
