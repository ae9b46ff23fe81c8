"""Translating through English, in a real server that has no model for the whole way."""

import re
from pathlib import Path

import pytest

import livebeam
from livebeam.cli import main
from livebeam.v1.decoding_pb2 import DecodeRequest
from tests.models import tiny
from tests.servers import running_server

PAIR = {"source_language": "fr", "target_language": "de"}
SEEDED = {"source_language": "es", "target_language": "ko"}
TEXT = "le chat voit la maison!\n\n 42\nla maison voit le chat!\n"
GERMAN = "das Tier sieht das Haus!\n\n 42\ndas Haus sieht das Tier!\n"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    models = {
        "first": "tests.models.copying:IntoEnglish",
        "second": "tests.models.copying:IntoGerman",
        "es": tiny.save_marian(tmp_path_factory.mktemp("es"), "es", "en"),
        "ko": tiny.save_marian(tmp_path_factory.mktemp("ko"), "en", "ko"),
    }
    flags = [f"--model={name}={location}" for name, location in models.items()]
    root = Path(__file__).parents[2]
    with running_server(*flags, "--threads=1", "--precision=float32", cwd=root) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with livebeam.Client(address, timeout=60) as client:
        yield client


def test_the_result_says_how_it_came_about(client):
    translation = client.translate(TEXT, **PAIR)
    assert translation.text == GERMAN
    first, _, last = translation.results
    assert (first.pivot.model, first.pivot.language) == ("first", "en")
    assert first.pivot.text == "the cat sees the house!"
    options = first.text_options
    assert (options.model, options.source_language, options.target_language) == (
        "second",
        "fr",
        "de",
    )
    assert TEXT[last.segment.start : last.segment.end] == "la maison voit le chat!"
    assert not client.translate("the cat", target_language="de").results[0].HasField("pivot")


def test_a_sentence_in_english_takes_only_the_second_leg(client):
    translation = client.translate("the cat sees the house and the house sees the cat", **PAIR)
    assert translation.text.startswith("das Tier sieht das Haus")
    assert "is in English already" in translation.warnings[0].message


def test_a_text_within_a_tag_goes_through_english_too(client):
    text = '<p lang="fr">le chat <img alt="la maison"> voit la maison!</p>'
    found = client.translate(text, input_format="html", **PAIR).text
    assert found == '<p lang="de">das Tier <img alt="das Haus"> sieht das Haus!</p>'


def test_a_stream_settles_word_by_word_and_can_be_resumed(client):
    with client.stream(TEXT * 30, **PAIR) as stream:
        updates = [update.message for update in stream]
    assert "".join(update.settled for update in updates) == GERMAN * 30
    assert any(update.hypotheses[0].tail for update in updates)
    request = DecodeRequest(text=TEXT * 30, text_options=PAIR, first_segment=87)
    rest = "".join(update.settled for update in client._stub.Decode(request))
    assert rest == "\n" + GERMAN
    with client.stream(TEXT * 30, **PAIR, start_offset=len(TEXT) * 29) as stream:
        assert "".join(update.settled for update in stream) == GERMAN


@pytest.mark.parametrize("protect", [True, False])
def test_steering_is_about_the_final_translation(client, protect):
    def result(**steering):
        (only,) = client.translate("le chat voit la maison", **PAIR, **steering).results
        return only

    for steering, pattern in [
        ({"prefix": "Ein "}, "Ein Tier sieht das Haus"),
        ({"segment_prefixes": {(0, 22): "Ein "}}, "Ein Tier sieht das Haus"),
        ({"required_phrases": ["kleines"]}, ".*kleines.*"),
        ({"banned_phrases": ["Haus", "house"]}, "(?!.*Haus)das Tier sieht.*"),
    ]:
        found = result(protect=protect, **steering)
        assert re.fullmatch(pattern, found.hypotheses[0].text), steering
        assert found.pivot.text == "the cat sees the house"
    found = result(protect=protect, glossary={"maison": "Hütte", "cat": "kleines"})
    assert "Hütte" in found.hypotheses[0].text and "kleines" not in found.hypotheses[0].text
    assert found.glossary_terms == ["maison"]


def test_it_is_the_two_translations_in_turn(client):
    options = {"protect": False, "split": False, "beam_width": 2}
    english = client.translate(tiny.ENGLISH[0], model="es", **options).text
    direct = client.translate(english, model="ko", n_best=2, **options).results[0]
    through = client.translate(tiny.ENGLISH[0], **SEEDED, n_best=2, **options).results[0]
    assert (through.pivot.text, through.hypotheses) == (english, direct.hypotheses)
    assert [one.message[:13] for one in through.warnings] == ["into English,", "the output wa"]


def test_tags_and_alignments_reach_across_both(client):
    page = "<h1>Old</h1><p>The <b>old bridge</b> was painted.</p>"
    translation = client.translate(page, **SEEDED, input_format="html", alignments=True)
    assert re.fullmatch("<h1>[^<]+</h1><p>[^<]*<b>[^<]*</b>[^<]*</p>", translation.text)
    result = translation.results[1]
    assert "<" not in result.pivot.text and result.hypotheses[0].words
    for word in result.hypotheses[0].words:
        assert result.segment.start <= word.source.start < word.source.end <= result.segment.end


def test_a_live_session_goes_through_english_too(client):
    with client.live(source_language="fr", target_languages=["de", "en"]) as session:
        for word in ["le", "chat", "voit", "la", "maison!", "la", "maison", "voit", "le", "chat!"]:
            session.write(f"{word} ")
        session.finish()
        list(session)
    assert session.texts["de"] == "das Tier sieht das Haus! das Haus sieht das Tier!"
    assert session.texts["en"] == "the cat sees the house! the house sees the cat!"


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.translate("le chat", **PAIR, model="first"),
        lambda client: client.translate("le chat", source_language="fr", target_language="fi"),
        lambda client: client.likelihood("le chat", "das Tier", **PAIR),
    ],
)
def test_where_there_is_no_way_through(client, call):
    with pytest.raises(livebeam.UnknownLanguageError):
        call(client)


def test_the_command_says_so_once(address, capsys):
    assert main(["translate", "--server", address, "--from=fr", "--to=de", "le chat\nle chat"]) == 0
    out, err = capsys.readouterr()
    assert (out, err.count("through English")) == ("das Tier\ndas Tier\n", 1)
