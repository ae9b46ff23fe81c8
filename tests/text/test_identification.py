"""Sentences in another language than the source's, alone and through real models."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from livebeam.v1.decoding_pb2 import WARNING_KIND_OTHER_LANGUAGE
from livebeam_server.models.card import Prompt
from livebeam_server.text.languages.identification import other_language
from tests.engines import text_with
from tests.models import tiny

GERMAN = "Wir haben leider kein warmes Wasser."
FRENCH = "Nous n'avons pas d'eau chaude depuis hier."


@pytest.mark.parametrize(
    ("name", "language"),
    [("src.eng", "en"), ("ref.deu", "de"), ("ref.fra", "fr"), ("ref.ron", "ro"), ("ref.kor", "ko")],
)
def test_news_is_taken_for_its_own_language(shared_data, name, language):
    lines = (shared_data / f"ntrex/{name}.txt").read_text().splitlines()
    assert sum(bool(other_language(line, language)) for line in lines) <= 0.002 * len(lines)
    if language in ("de", "fr"):
        assert sum(other_language(line, "en") == language for line in lines) >= 0.95 * len(lines)


@pytest.mark.parametrize(
    "text",
    [
        *("Menu", "Die hard", "Pages per sheet:", "Déjà vu", "Ursula von der Leyen", "", "1 2 3 4"),
        *(
            "Contact Hans-Jürgen Müller",
            "Ludwig van Beethoven",
            "Jean-Luc Picard, Éric Noël",
        ),
    ],
)
def test_a_label_or_a_name_is_in_no_other_language(text):
    assert not other_language(text, "en")


def test_capitals_and_scripts_without_spaces_are_read():
    assert other_language(GERMAN.upper(), "en-GB") == "de"
    assert other_language("昨日からお湯が出ません。", "en") == "ja"


def test_in_a_rare_language_only_english_is_believed():
    assert not other_language("No tenemos agua caliente desde ayer.", "gl")
    assert other_language("We have had no hot water since yesterday.", "gl") == "en"
    assert not other_language("We have had no hot water since yesterday.", "sco")


@pytest.mark.parametrize(
    ("sentence", "cause"), [(GERMAN, "in German already"), (FRENCH, "French, which the model does")]
)
@pytest.mark.parametrize(
    ("input_format", "shape"), [("text", "{} {}"), ("html", "<p>{} <b>{}</b></p>")]
)
def test_it_is_copied_with_a_warning(client, sentence, cause, input_format, shape):
    text = shape.format("The house is small.", sentence)
    found = client.translate(text, target_language="de", input_format=input_format)
    assert found.text == shape.format("Das Haus ist klein.", sentence)
    (warning,) = found.warnings
    assert warning.kind == WARNING_KIND_OTHER_LANGUAGE and cause in warning.message


def test_the_model_gets_it_all_the_same_without_protection_or_after_a_prefix(client):
    assert client.translate(FRENCH, target_language="de", protect=False).results[0].step_count
    found = client.translate(FRENCH, target_language="de", prefix="Wir haben")
    assert found.text.startswith("Wir haben") and "is in French" in found.warnings[-1].message


def test_a_model_that_reads_the_language_translates_from_it(tmp_path):
    loaded = tiny.loaded_from(tiny.save_marian(tmp_path))
    prompts = {**loaded.card.prompts, ("fr", "de"): Prompt(tokens_before=(7, 7))}
    ready = replace(loaded.ready, card=replace(loaded.card, prompts=prompts))
    engine = SimpleNamespace(ready=ready, tokenizer=loaded.tokenizer)
    sources = [
        text_with(text, ("en", "de"), protect=True).part(engine).segment.source.tokens[:2]
        for text in (tiny.OTHERS[1], tiny.ENGLISH[1])
    ]
    assert sources[0] == (7, 7) != sources[1]
