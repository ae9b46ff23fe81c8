"""LibreTranslate's API, as its Python client, Mastodon and Weblate use it."""

import json
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest
import requests
from libretranslatepy import LibreTranslateAPI

from livebeam.gateway.adapters.libretranslate import _targets_by_source
from livebeam.v1.service_pb2 import DescribeResponse
from tests.gateway.adapters.ports import BEARER, TOKEN, served
from tests.models import tiny

HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
ASKED = {"q": HOUSE, "source": "en", "target": "de", "api_key": TOKEN}
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libre")
    spanish = tiny.save_marian(folder / "es", "es", "en")
    chinese = tiny.save_marian(folder / "zt", "en", "zh_Hant")
    models = ["--model=google-t5/t5-small", f"--model=es={spanish}", f"--model=zt={chinese}"]
    with served(folder, *models, "--log-text", "--max-text-length=5000") as port:
        yield port


def post(port, body, path="/translate", headers=JSON):
    response = port.call("POST", path, body, headers)
    return response.status, json.loads(response.text)


def translated(port, **fields):
    status, answer = post(port, ASKED | fields)
    assert status == 200, answer
    return answer


def test_the_python_client(port):
    client = LibreTranslateAPI(port.url, TOKEN)
    assert client.translate(HOUSE, "en", "de") == client.translate(HOUSE, "auto", "de") == HAUS
    (found,) = client.detect("Das Haus ist klein, und wir wohnen gerne darin.")
    assert found["language"] == "de" and 50 < found["confidence"] <= 100
    assert {"code": "de", "name": "German", "targets": []} in client.languages()
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(port.url, "wrong").translate(HOUSE, "en", "de")


def test_a_post_as_mastodon_sends_it(port):
    listed = json.loads(port.call("GET", "/languages", headers=JSON).text)  # with no key
    targets = {one["code"]: one["targets"] for one in listed}
    assert targets["en"] == ["de", "fr", "ro", "zh-Hant"]
    assert targets["es"] == ["de", "en", "fr", "ro", "zh-Hant"]

    link = '<a href="https://example.org/@ann" class="u-url mention">@<span>ann</span></a>'
    mention = f'<span class="h-card" translate="no">{link}</span>'
    post_and_poll = [f"<p>{HOUSE}</p><p>{mention}</p>", "", "No", "Water"]
    answer = translated(port, q=post_and_poll, source="auto", format="html")
    assert answer["translatedText"] == [f"<p>{HAUS}</p><p>{mention}</p>", "", "Nein", "Wasser"]
    assert [one["language"] for one in answer["detectedLanguage"]] == ["en"] * 4


def test_strings_as_weblate_sends_them(port):
    texts = [HOUSE, "Delete %(count)d files"]
    expected = [one.text for one in port.grpc.translate_many(texts, target_language="de")]
    assert translated(port, q=texts) == {"translatedText": expected}
    assert post(port, urlencode(ASKED), headers=FORM) == (200, {"translatedText": HAUS})


def test_every_pair_that_is_listed_is_translated(port):
    for one in json.loads(port.call("GET", "/languages").text):
        for target in one["targets"]:
            translated(port, q="la casa", source=one["code"], target=target, max_tokens=3)


def test_its_own_codes_and_the_same_language(port):
    assert translated(port, target="zt") == translated(port, target="zh-hant")
    assert translated(port, target="EN") == {"translatedText": HOUSE}


def test_the_pairs_of_models_for_chinese_and_for_any_language():
    pairs = [(["zh"], ["en"]), (["mul"], ["en"]), (["en"], ["de"])]
    groups = [{"source_languages": froms, "target_languages": tos} for froms, tos in pairs]
    server = DescribeResponse(models=[{"name": "m", "language_pairs": groups}])
    chinese = dict.fromkeys(("zh", "zh-Hans"), ["de", "en"])  # noqa: RUF024
    assert _targets_by_source(server, None) == {"de": ["en"], "en": ["de"]} | chinese
    assert _targets_by_source(server, "another") == {}


def test_every_kind_of_body_gives_the_same(port):
    fields = ASKED | {"q": "Café & 100% tea: 42+1", "alternatives": 1, "beam_width": 2}
    expected = translated(port, **fields)
    with requests.Session() as session:
        session.trust_env = False
        parts = {name: (None, str(value)) for name, value in fields.items()}
        for how in ({"data": fields}, {"params": fields}, {"files": parts}):
            assert session.post(f"{port.url}translate", **how).json() == expected
    assert post(port, fields, headers=FORM)[1] == expected  # as `curl -d` sends JSON
    unescaped = f"q=Café&{urlencode({'api_key': TOKEN})}&source=en&target=en".encode()
    assert post(port, unescaped, headers=FORM)[1] == {"translatedText": "Café"}
    several = urlencode(ASKED | {"q": ["42", "true"], "target": "en"}, doseq=True)
    assert post(port, several, headers=FORM)[1] == {"translatedText": ["42", "true"]}


def test_alternatives_are_the_beams_other_hypotheses(port):
    text = f"{HOUSE}\n\n42\nWe like books."
    first, _, last = port.grpc.translate(text, target_language="de", n_best=3).results
    pairs = zip(first.hypotheses, last.hypotheses, strict=True)
    best, *others = [f"{one.text}\n\n42\n{other.text}" for one, other in pairs]
    answer = translated(port, q=text, alternatives="2")
    assert answer == {"translatedText": best, "alternatives": others} and len(others) == 2
    assert translated(port, q=[text], alternatives=2)["alternatives"] == [others]
    assert translated(port, format="html", alternatives=2)["alternatives"] == []


def test_detection_of_a_list_and_of_no_words(port):
    texts = ["Hello there, my friend.", "La maison est petite, et nous aimons y habiter."]
    _, found = post(port, {"q": texts, "api_key": TOKEN}, "/detect")
    assert [one["language"] for one in found] == ["fr", "en"]
    unknown = [{"language": "en", "confidence": 0}]
    assert post(port, {"q": "123", "api_key": TOKEN}, "/detect")[1] == unknown


def test_warnings_reach_the_caller_and_the_log(port):
    body = ASKED | {"q": ["", HOUSE], "max_tokens": 2}
    response = port.call("POST", "/translate", body, {"x-request-id": "cut"})
    first, *_ = json.loads(response.text)["warnings"]
    assert (first["kind"], first["index"]) == ("TRUNCATED", 1)
    assert "TRUNCATED" in response.headers["x-warnings"] == port.logged_warnings("cut")


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"api_key": None}, 400, "api_key is required"),
        ({"api_key": "wrong"}, 403, "Invalid API key"),
        ({"api_key": "line\nbreak é"}, 403, "Invalid API key"),
        ({"q": ""}, 400, "q is required"),
        ({"q": [HOUSE, None]}, 400, "q must be a string or a list"),
        ({"q": "\ud800"}, 400, "not valid Unicode"),
        ({"q": [HOUSE, "a" * 5001]}, 400, "text 2 of 2"),
        ({"q": "a" * 2**20}, 400, "over 1 MiB"),
        ({"q": [""] * 100_001}, 400, "at most 100000 items"),
        ({"target": None}, 400, "target is required"),
        ({"target": "xx"}, 400, "target: "),
        ({"format": "pdf"}, 400, "format must be one of text, html"),
        ({"alternatives": "many"}, 400, "alternatives must be a whole number"),
        ({"alternatives": 10**30}, 400, "alternatives: "),
        ({"beam_width": "wide"}, 400, "beam_width must be an int"),
    ],
)
def test_an_error_is_one_string(port, fields, status, words):
    got, answer = post(port, ASKED | fields)
    assert (got, list(answer)) == (status, ["error"]) and words in answer["error"]


def test_so_are_the_ports_own_refusals(port):
    for method, body, headers, status in [
        ("GET", None, {}, 405),
        ("POST", ASKED, {"Origin": "http://stranger.test"}, 403),
        ("POST", "[", JSON, 400),
        ("POST", "q=%ff", FORM, 400),
        ("POST", "q=&" * 5000, FORM, 400),
        ("POST", "nonsense", {"Content-Type": "multipart/form-data; boundary=b"}, 400),
    ]:
        response = port.call(method, "/translate", body, headers)
        assert response.status == status and isinstance(json.loads(response.text)["error"], str)


def test_the_key_may_be_a_header_and_is_never_logged(port):
    large = ASKED | {"api_key": "", "unknown": "a" * 2**20}
    assert post(port, large, headers=BEARER) == (200, {"translatedText": HAUS})
    port.call("POST", f"/translate?{urlencode(ASKED)}", headers={"x-request-id": "queried"})
    assert port.server.logged_call("queried")
    assert "3f9a" not in port.server.log_path.read_text()


def test_the_settings_for_a_page(port):
    settings = json.loads(port.call("GET", "/frontend/settings").text)
    assert settings["keyRequired"] and settings["charLimit"] == 5000
    assert settings["language"]["source"] == {"code": "en", "name": "English"}
    assert port.call("GET", "/v1/describe").status == 401
    assert json.loads(port.call("GET", "/health").text) == {"status": "ok"}


def test_web_asks_for_no_key(bridge):
    for key in (None, "", "any"):
        assert translated(bridge, api_key=key) == {"translatedText": HAUS}
