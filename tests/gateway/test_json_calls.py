"""The calls that answer in one piece, and their OpenAPI description."""

import json

import jsonschema
import pytest
from google.protobuf.json_format import Parse

from livebeam import LikelihoodOptions, ScoreOptions, StreamOptions, TranslateOptions
from livebeam.v1.decoding_pb2 import LikelihoodResponse, TranslateResponse

TEXTS = ["The house is small. Thank you.", "", "Good morning."]


@pytest.fixture(scope="module")
def description(bridge):
    return json.loads(bridge.call("GET", "/openapi.json").text)


def resolved(description, schema):
    return description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]


def check(description, schema, value):
    """Stricter than the description, which leaves room for a later release's fields."""
    named = description["components"]["schemas"]
    closed = {name: one | {"additionalProperties": False} for name, one in named.items()}
    jsonschema.validate(value, schema | {"components": {"schemas": closed}})


def call_by_description(bridge, description, name, body=None):
    """Knows only an operation's name. Checks what it sends and gets against the schemas."""
    ((path, method, operation),) = [
        (path, method, operation)
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
        if operation["operationId"] == name
    ]
    if body is not None:
        check(description, operation["requestBody"]["content"]["application/json"]["schema"], body)
    response = bridge.call(method.upper(), path, body)
    outcomes = operation["responses"]
    content = outcomes.get(str(response.status), outcomes["default"])["content"]
    answers = [json.loads(line) for line in response.text.splitlines()]
    for answer in answers:
        check(description, content[response.headers["Content-Type"]]["schema"], answer)
    return answers[-1]


def test_a_client_made_from_the_description_translates_a_list(bridge, client, description):
    body = {"texts": TEXTS, "target_language": "de", "stop_rule": "certain", "alignments": True}
    body["glossary"] = [{"source": "house", "target": "Gebäude"}]
    answer = call_by_description(bridge, description, "translate", body)
    expected = client.translate_many(body.pop("texts"), **body)
    assert [one["text"] for one in answer["translations"]] == [one.text for one in expected]
    assert "Gebäude" in answer["translations"][0]["text"]


@pytest.mark.parametrize(
    ("name", "body", "key"),
    [
        ("decode", {"text": "Yes.", "target_language": "de", "detail": "trace"}, "result"),
        (
            "likelihood",
            {"pairs": [{"source": "a", "translation": "b"}], "raw": True},
            "likelihoods",
        ),
        ("score", {"candidates": ["a b"], "references": [["a"]], "explain": True}, "segments"),
        ("describe", None, "models"),
        ("health", None, "status"),
        ("translate", {"texts": ["a"], "model": "absent"}, "error"),
    ],
)
def test_every_answer_fits_the_description(bridge, description, name, body, key):
    assert call_by_description(bridge, description, name, body)[key]


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("translate", TranslateOptions),
        ("decode", StreamOptions),
        ("likelihood", LikelihoodOptions),
        ("score", ScoreOptions),
    ],
)
def test_every_keyword_is_described(description, name, keywords):
    content = description["paths"][f"/v1/{name}"]["post"]["requestBody"]["content"]
    body = resolved(description, content["application/json"]["schema"])
    described = body["properties"].keys() - set(body["required"])
    assert described == keywords.__optional_keys__ - {"sentencepiece_model"}
    assert all(body["properties"][keyword]["description"] for keyword in described)


def test_a_results_options_can_be_sent_back_as_they_are_spelt(bridge):
    def result_of(body):
        answer = json.loads(bridge.call("POST", "/v1/translate", {"texts": ["Yes."], **body}).text)
        return answer["translations"][0]["results"][0]

    first = result_of({"target_language": "de", "beam_width": 2, "stop_rule": "certain"})
    again = result_of(first["search"] | first["textOptions"])
    assert first["search"]["beamWidth"] == 2
    assert (again["search"], again["hypotheses"]) == (first["search"], first["hypotheses"])


def test_a_bad_text_fails_alone(bridge):
    body = {"texts": ["word " * 2000, "Yes."], "targetLanguage": "de", "split": False}
    response = bridge.call("POST", "/v1/translate", body, {"X-Request-Id": "mine-1"})
    bad, good = Parse(response.text, TranslateResponse()).translations
    assert (response.status, bad.error.reason, good.text) == (200, "TOO_LARGE", "Ja.")
    assert response.headers["X-Request-Id"] == "mine-1"


def test_likelihood_takes_a_pair_in_each_form(bridge, client):
    expected = client.likelihood("Yes.", "Ja.", target_language="de")
    ids = [token.id for token in expected.tokens]
    pairs = [["Yes.", "Ja."], {"source": "Yes.", "translation": "Ja."}]
    pairs += [{"source": "Yes.", spelling: ids} for spelling in ("token_ids", "tokenIds")]
    response = bridge.call("POST", "/v1/likelihood", {"pairs": pairs, "targetLanguage": "de"})
    found = Parse(response.text, LikelihoodResponse()).likelihoods
    assert [one.log_probability for one in found] == [expected.log_probability] * 4
