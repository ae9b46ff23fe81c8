"""Ordinary text through a real server and model, with protection on, as it is by default."""

import random
import re

import pytest

import livebeam
from livebeam.v1 import decoding_pb2
from livebeam_server.text.protection.numbers import localised
from tests.text.pieces import PIECES

STAND_IN = re.compile(r"\bX\d?\b|450|750|Munoz|\ufdd0")
AWKWARD = '"Mr Muñoz paid 1,250 euros at https://example.org/en. Open {name}! 🎂 KEEP OUT."'
SENTENCES = [
    "Please send _ to the office today.",
    "We found _ in the old report.",
    "_ is what they asked for.",
    "Did you see _?",
    "She replaced _ with _ last week.",
    "Check _, then open _ and save it.",
]


def translate(client, text, to="de", **options):
    return client.translate(text, target_language=to, **options)


def kinds(translation):
    return [decoding_pb2.WarningKind.Name(one.kind)[13:] for one in translation.warnings]


@pytest.mark.parametrize("language", ["de", "fr", "ro"])
def test_each_piece_comes_through_once_or_a_warning_names_it(client, language):
    chooser, cases = random.Random(language), []
    for pieces in [*PIECES.values()] * 3:
        sentence = chooser.choice(SENTENCES)
        chosen = [chooser.choice(pieces), chooser.choice(chooser.choice([*PIECES.values()]))]
        chosen = chosen[: sentence.count("_")]
        cases.append((sentence.replace("_", "{}").format(*chosen), chosen))
    results = list(client.translate_many([text for text, _ in cases], target_language=language))
    for (text, chosen), result in zip(cases, results, strict=True):
        assert not STAND_IN.search(result.text)
        for piece in chosen:
            is_number = piece in PIECES["numbers"] + PIECES["amounts"]
            expected = localised(piece, "en", language) if is_number else piece
            named = any(expected in warning.message for warning in result.warnings)
            assert result.text.count(expected) == text.count(piece) or named, (text, result.text)
    assert sum(bool(result.warnings) for result in results) <= len(results) // 4


@pytest.mark.parametrize("language", ["de", "fr", "ro"])
def test_an_amount_keeps_its_value_and_currency(client, language):
    result = translate(client, "The ticket costs £12.50.\nWe raised £5,750,000.", language)
    assert re.findall(r"\d", result.text) == list("12505750000") and not result.warnings
    assert len(re.findall("£|Pfund|livres|lire", result.text)) == 2


def test_a_long_link_does_not_divide_its_sentence(client):
    link = "https://example.org/" + "a1/" * 600
    result = translate(client, f"Open {link} now.")
    assert link in result.text and len(result.results) == 1 and not result.warnings


def test_every_sentence_and_cell_is_translated_and_a_piece_with_no_words_is_copied(client):
    result = translate(client, '"The cat is black. The dog is old."\n---\nred\tblue\n👍')
    assert result.text == '"Die Katze ist schwarz. Der Hund ist alt."\n---\nrot\tblau\n👍'
    copied = [one.stop_reason == decoding_pb2.STOP_REASON_COPIED for one in result.results]
    assert copied == [False, False, True, False, False, True]


def test_the_model_gets_text_that_it_can_read(client):
    plain, *others = translate(
        client,
        "The hospital is closed.\nThe hos\xadpi\u200btal is closed.\nTHE HOSPITAL IS CLOSED.\n"
        "\x1b[1mThe hospital is closed.\x1b[0m",
    ).text.splitlines()
    assert others == [plain, plain.upper(), f"\x1b[1m{plain}\x1b[0m"]


@pytest.mark.parametrize(
    ("language", "source", "words"),
    [
        ("de", "Austria has good apples and oil.", ["Österreich", "Äpfel", "Öl"]),
        ("fr", "At the end, we implemented it.", ["œuvre"]),
    ],
)
def test_letters_that_the_model_cannot_write_are_restored(client, language, source, words):
    result = translate(client, source, language, n_best=3)
    assert all(word in result.text for word in words) and not result.warnings
    assert not any(re.search(r" (uvre|pfel)", one.text) for one in result.results[0].hypotheses)
    assert kinds(translate(client, source, language, protect=False)) == ["UNKNOWN_OUTPUT"]


@pytest.mark.parametrize("options", [{}, {"beam_width": 1}, {"source_incomplete": True}])
def test_the_streams_promises_hold(client, options):
    options = {"target_language": "de", "n_best": options.get("beam_width", 3)} | options
    settled, start, paths = "", 0, []
    with client.stream(AWKWARD, detail="trace", **options) as stream:
        for update in stream:
            message = update.message
            settled += message.settled
            shown = [settled, *(settled + one.tail for one in message.hypotheses)]
            for step in message.trace:
                paths = [
                    (paths[one.parent] if one.parent >= 0 else "") + one.token.text
                    for one in step.candidates
                ]
                shown += paths
            for one in message.result.hypotheses:
                assert "".join(token.text for token in one.tokens) == one.text + one.held_back
                assert [one.text[word.start : word.end] for word in one.words] == one.text.split()
                shown.append(one.text)
            assert not STAND_IN.search("\n".join(shown))
            if message.HasField("result"):
                assert settled[start:].strip() == message.result.hypotheses[0].text
                assert not AWKWARD[message.segment.end :][:1].strip()
                start = len(settled)
    assert settled == client.translate(AWKWARD, **options).text
    assert all(piece in settled for piece in ("Muñoz", "1.250", "https://example.org/en", "{name}"))


def test_any_start_of_a_translation_is_a_prefix_that_loses_nothing(client):
    source = f" {AWKWARD}\nThank you."
    whole = translate(client, source).text
    for end in range(2, len(whole), 11):
        result = translate(client, source, prefix=whole[:end].lstrip(), beam_width=2)
        assert result.text.startswith(whole[:end].rstrip()) and result.text.count("\n") == 1
        assert len(result.results) == 4
        assert all(result.text.count(piece) == 1 for piece in ("{name}", "🎂", "example.org"))


@pytest.mark.parametrize("gap", [" ", "\n"])
@pytest.mark.parametrize("protect", [True, False])
def test_a_prefix_with_more_sentences_than_its_source_takes_no_others_place(client, gap, protect):
    source = gap.join(["The house is small and it is old.", "The cat is black.", "Thank you."])
    prefix = "Das Haus ist klein. Es ist alt. Die"
    text = translate(client, source, prefix=prefix, protect=protect).text
    assert text.startswith(prefix) and "Katze ist schwarz" in text and "Dank" in text
    assert text.count("\n") == source.count("\n")


def test_one_segment_is_steered_by_its_span(client):
    source = "The cat is black.\nThe house is small. Thank you."
    plain = translate(client, source)
    segment = plain.results[1].segment
    steered = translate(client, source, segment_prefixes={(segment.start, segment.end): "Das Geb"})
    assert steered.text == plain.text.replace("Haus", "Gebäude") != plain.text
    with pytest.raises(livebeam.InvalidRequestError, match="no segment from 1 to 4"):
        translate(client, source, segment_prefixes=[{"start": 1, "end": 4, "prefix": "Das"}])
    with pytest.raises(livebeam.InvalidRequestError, match="only one prefix"):
        translate(client, source, prefix="Die", segment_prefixes={(0, 17): "Der"})


@pytest.mark.parametrize("word", ["Aujourd'hui", "Aujourd’hui"])
def test_previous_keeps_its_apostrophe(client, word):
    for source in ("Today we are", "Today we are going to talk about the weather."):
        assert translate(client, source, "fr", previous=f"{word}, nous").text.startswith(word)


def test_a_glossary_puts_its_terms_in_place_and_adds_nothing(client):
    glossary = {"teacher": "Lehrkraft", "computer": "Rechner", "apples": "Äpfel", "cat": "Mieze"}
    result = translate(client, "The teacher has a new computer.\nWe eat apples.", glossary=glossary)
    assert result.text == "Die Lehrkraft hat einen neuen Rechner.\nWir essen Äpfel."
    assert [one.glossary_terms for one in result.results] == [["teacher", "computer"], ["apples"]]


def test_phrases_are_met_in_the_users_terms(client):
    source = "Mr Muñoz sells oil at {place}."
    text = translate(client, source, required_phrases=["Herr Muñoz"], banned_phrases=["Öl"]).text
    assert text.count("Muñoz") == 1 and "Herr Muñoz" in text and not re.search(r"\b.?l\b", text)
    assert "Haus" in translate(client, "THE HOUSE IS SMALL.", required_phrases=["Haus"]).text


@pytest.mark.parametrize("options", [{}, {"required_phrases": ["Sie"]}])
def test_greedy_search_leaves_stand_ins_and_terms_in_their_places(client, options):
    assert translate(client, "Send {a} to {b} and {c}.", beam_width=1, **options).text.endswith(
        "{a} an {b} und {c}."
    )
    result = translate(client, "The house is old.", beam_width=1, glossary={"house": "Gebäude"})
    assert result.text == "Das Gebäude ist alt."


def test_a_conflict_is_named_in_the_users_terms(client):
    with pytest.raises(livebeam.UnsatisfiableError, match=r"'Äpfel' is banned.*'Äpfel'"):
        translate(client, "We eat apples.", glossary={"apples": "Äpfel"}, banned_phrases=["Äpfel"])


def test_no_request_fails_for_the_sake_of_a_stand_in(client):
    result = translate(client, "You can send the file to {a} or {b}.", max_tokens=3)
    assert result.text.endswith(" {a} {b}")
    assert kinds(result) == ["TRUNCATED", "PLACEHOLDER_MISPLACED"]
    assert "{b}" in translate(client, "Send {a} to {b}.", no_repeat_ngram_size=1).text


def test_a_gap_is_filled_so_as_to_make_a_real_word(client):
    result = translate(client, "Amendments are welcome.", n_best=4)
    assert "Änderungsanträge" in result.text
    alternatives = " ".join(one.text for one in result.results[0].hypotheses)
    assert set(re.findall(r"\w*nderung", alternatives)) <= {"Änderung", "Abänderung", "Veränderung"}


@pytest.mark.parametrize("options", [{}, {"max_tokens": 8}])
def test_a_ban_on_a_protected_name_is_refused(client, options):
    with pytest.raises(livebeam.UnsatisfiableError, match="Dvořák"):
        translate(client, "We heard Dvořák last night.", banned_phrases=["Dvořák"], **options)
