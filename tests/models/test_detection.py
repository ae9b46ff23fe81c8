"""Detecting the source language."""

import json
from pathlib import Path

import pytest

import livebeam
from livebeam.cli import main
from livebeam.v1.decoding_pb2 import STOP_REASON_COPIED, WARNING_KIND_OTHER_LANGUAGE
from livebeam_server.text.languages.identification import sentence_language, text_language
from tests.models import tiny
from tests.servers import running_server

FRENCH, ENGLISH = "le chat voit la maison!", "the cat sees the house!"
GERMAN = "das Tier sieht das Haus!"
SPANISH, FINNISH = "La casa de mi abuela es muy pequeña.", "Talo on pieni ja hyvin vanha."


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    models = {
        "first": "tests.models.copying:IntoEnglish",
        "second": "tests.models.copying:IntoGerman",
        "es": tiny.save_marian(tmp_path_factory.mktemp("es"), "es", "en"),
    }
    flags = [f"--model={name}={location}" for name, location in models.items()]
    root = Path(__file__).parents[2]
    with running_server(*flags, "--threads=1", "--precision=float32", cwd=root) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with livebeam.Client(address, timeout=60) as client:
        yield client


@pytest.mark.parametrize("times", [1, 30])  # the longer is a worker's
@pytest.mark.parametrize("source", ["auto", None])
def test_each_sentence_is_translated_from_its_own_language(client, source, times):
    text = f"{FRENCH}\n{ENGLISH}\n42\n" * times
    options = {"source_language": source, "target_language": "de"}
    translation = client.translate(text, **options)
    assert translation.text == f"{GERMAN}\n{GERMAN}\n42\n" * times
    french, english = translation.results[:2]
    assert (french.language, french.pivot.model) == ("fr", "first")
    assert (english.language, english.HasField("pivot")) == ("en", False)
    assert 0.8 < french.language_probability <= 1
    assert (french.text_options.source_language, french.text_options.model) == ("fr", "second")
    with client.stream(text, **options) as stream:
        assert "".join(update.settled for update in stream) == translation.text


def test_it_is_what_naming_the_language_gives(client):
    options = {"target_language": "en", "max_tokens": 8, "n_best": 2}
    (named,) = client.translate(SPANISH, source_language="es", **options).results
    (detected,) = client.translate(SPANISH, **options).results
    assert (detected.hypotheses, detected.search) == (named.hypotheses, named.search)
    assert not named.language and detected.text_options.model == "es"


@pytest.mark.parametrize(
    ("text", "language", "said"),
    [(FINNISH, "fi", "does not read"), ("We walked home in the rain.", "en", "English already")],
)
def test_what_needs_or_has_no_model_is_copied_with_a_warning(client, text, language, said):
    assert client.translate(f"{FRENCH}\n{text}", target_language="en").text == f"{ENGLISH}\n{text}"
    (result,) = client.translate(text, target_language="en").results
    assert (result.stop_reason, result.language) == (STOP_REASON_COPIED, language)
    (warning,) = result.warnings
    assert warning.kind == WARNING_KIND_OTHER_LANGUAGE and said in warning.message
    assert not result.text_options.model


def test_markup_is_kept_and_has_no_say(client):
    page = f"<script>the house is small and we like it very much</script><p>{FRENCH}</p>"
    options = {"source_language": "auto", "target_language": "de", "input_format": "html"}
    assert client.translate(page, **options).text == page.replace(FRENCH, GERMAN)


def test_an_icu_message_has_one_language(client):
    text = f"{{who, select, cat {{{FRENCH}}} other {{chat}}}}"
    named = client.translate(text, source_language="fr", target_language="de")
    detected = client.translate(text, source_language="auto", target_language="de")
    assert detected.text == named.text != text and detected.results[0].language == "fr"


@pytest.mark.parametrize("text", ["", " \n", "42", "https://example.com/"])
def test_a_text_without_words_has_no_language(client, text):
    translation = client.translate(text, source_language="auto", target_language="de")
    assert translation.text == text
    assert not any(result.language or result.warnings for result in translation.results)


def test_a_short_line_goes_by_its_file(address, tmp_path, capsys):
    (path := tmp_path / "lines.txt").write_text(f"{FRENCH}\nchat\n{FRENCH}\n")
    assert main(["translate", "--server", address, "--to=en", "-i", str(path)]) == 0
    out, err = capsys.readouterr()
    assert (out, err.count("detected fr")) == (f"{ENGLISH}\ncat\n{ENGLISH}\n", 1)
    assert main(["translate", "--server", address, "--to=en", "--json", "chat"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["result"]["language"] != "fr"


def test_a_short_string_goes_by_its_catalogue(address, tmp_path, capsys):
    (path := tmp_path / "strings.json").write_text(json.dumps({"long": FRENCH, "short": "chat"}))
    assert main(["translate", "--server", address, "--to=en", "-i", str(path)]) == 0
    assert json.loads(capsys.readouterr().out) == {"long": ENGLISH, "short": "cat"}


def test_detect_names_any_language(client):
    found = client.detect([FINNISH, "42", SPANISH * 99, "你好，世界。"]).detections
    assert [one.language for one in found] == ["fi", "", "es", "zh"]
    assert [one.probability > 0.5 for one in found] == [True, False, True, True]


def test_in_doubt_a_known_language_wins():
    assert text_language("Bom dia", {"it", "fi"}).language == "it"
    assert text_language(FINNISH, {"it", "en"}).language == "fi"
    assert text_language("Guten Morgen").language == "de"
    assert text_language("Guten Morgen", likely="en").language == "en"


@pytest.mark.parametrize(
    ("sentence", "language"),
    [("Bonjour tout le monde.", "fr"), ("Rio de Janeiro", "de"), ("Ja.", "de"), ("OK!", "de")],
)
def test_a_name_or_a_word_stays_in_its_texts_language(sentence, language):
    main = text_language("Das Haus ist klein.")
    assert sentence_language(sentence, main, None).language == language
