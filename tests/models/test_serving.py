"""Several kinds of model in one real server."""

import os
from pathlib import Path

import pytest

import livebeam
from tests.models import tiny
from tests.servers import running_server

ROOT = Path(__file__).parents[2]
HARD_TEXT = "Café 한국어 😀 naïve"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    os.mkfifo(path := tmp_path_factory.mktemp("gate") / "pipe")
    return path


@pytest.fixture(scope="module")
def several(tmp_path_factory, gate):
    models = {
        "bart": tiny.save_bart(tmp_path_factory.mktemp("bart")),
        "opus": tiny.save_marian(
            tmp_path_factory.mktemp("opus"), "en", "mul", [">>fra<<", ">>kor<<"]
        ),
        "words": "examples.custom_model:Dictionary",
        "gated": "tests.models.gated:Gated",
    }
    arguments = [f"--model={name}={location}" for name, location in models.items()]
    environment = os.environ | {"GATE": str(gate)}
    with (
        running_server(*arguments, "--threads=1", cwd=ROOT, env=environment) as server,
        livebeam.Client(server.address, timeout=60) as client,
    ):
        yield client


def test_describe_lists_each_model(several):
    listed = [
        (model.name, model.architecture, [list(p.target_languages) for p in model.language_pairs])
        for model in several.describe().models
    ]
    assert listed[:3] == [
        ("bart", "bart", []),
        ("opus", "marian", [["fr", "ko"]]),
        ("words", "custom", [["de"]]),
    ]


def test_the_documented_custom_model(several):
    translation = several.translate(
        "the cat sees the house", source_language="EN", target_language="de"
    )
    assert translation.text == "die Katze sieht das Haus"


def test_a_busy_model_holds_up_no_other(several, gate):
    with several.stream("the cat", model="gated") as busy:
        with gate.open("wb"):  # opens once that model is inside its step
            assert several.translate("the house", model="words").text == "das Haus"
        assert "".join(update.settled for update in busy) == "die Katze"


def test_a_language_becomes_its_target_tag(several):
    def likelihood(source, **options):
        return several.likelihood(source, "Das Haus", model="opus", **options).log_probability

    korean = likelihood("The house", target_language="ko-KR")
    assert korean == likelihood(">>kor<< The house", raw=True)
    assert korean != likelihood("The house", target_language="fr")


def test_a_model_without_languages_takes_raw_text(several):
    (result,) = several.translate("One sentence. And another.").results
    assert result.text_options.raw and result.search.max_tokens == 31


def test_bytes_stream_as_whole_characters(several):
    with several.stream("the cat", prefix=HARD_TEXT, max_tokens=4) as stream:
        updates = list(stream)
    best = updates[-1].result.hypotheses[0]
    assert len(best.tokens) > len(HARD_TEXT) + 8
    assert best.text.startswith(HARD_TEXT)
    assert best.text == updates[-1].text == "".join(token.text for token in best.tokens)
    for update in updates[:-1]:
        shown = update.text + update.hypotheses[0].tail
        assert HARD_TEXT.startswith(shown) or shown.startswith(HARD_TEXT)


@pytest.mark.parametrize("word", ["café", "한국어"])
def test_a_banned_phrase_on_a_byte_level_model(several, word):
    pull = {"previous": f"the {word} cat", "previous_bias": 0.99, "max_tokens": 20}
    assert word in several.translate("the cat", **pull).text
    assert word not in several.translate("the cat", banned_phrases=[word], **pull).text.split()


def test_required_phrases_on_a_byte_level_model(several):
    options = {"max_tokens": 24, "min_tokens": 24, "no_repeat_ngram_size": 1}
    text = several.translate("the cat", required_phrases=["café", "한"], **options).text
    assert " café" in f" {text}" and " 한" in f" {text}"


def test_a_prefix_fits_beside_marians_longest_default(marian):
    tiny.edit_json(marian / "generation_config.json", max_length=160)
    card = tiny.loaded_from(marian).card
    assert card.max_output_tokens - card.defaults["max_tokens"] > 100
