"""t5-small behind a real server."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

import livebeam
from livebeam.v1 import decoding_pb2 as pb
from tests.servers import running_server

HOUSE = "The house is small."
SOURCES = [
    HOUSE,
    "Thank you.",
    "My brother bought a green bicycle in Zürich for 1,200 francs.",
    "After the storm had passed, the fishermen went out again, although the sea was still rough.",
    "Why?",
    'She said: "The results are better than we expected."',
]


def best(client, text=HOUSE, **options):
    return (
        client.translate(text, target_language="de", split=False, **options)
        .results[0]
        .hypotheses[0]
    )


def updates_of(client, text, **options):
    with client.stream(text, target_language="de", **options) as stream:
        return list(stream)


def kinds(translation):
    return {warning.kind for warning in translation.warnings}


@pytest.mark.parametrize(
    ("language", "expected"),
    [("de", "Das Haus ist klein."), ("FR-ca", "La maison est petite."), ("ro", "Casa este mică.")],
)
def test_its_three_languages(client, language, expected):
    assert client.translate(HOUSE, target_language=language).text == expected


def test_raw_text_gets_no_prompt(client):
    raw = client.translate(f"translate English to German: {HOUSE}", raw=True).results[0]
    assert raw.hypotheses[0] == best(client)
    assert raw.text_options.raw


def test_a_result_says_what_was_in_effect(client):
    (result,) = client.translate(HOUSE, target_language="de", preset="live", max_lag="off").results
    assert all(
        result.search.HasField(f.name) for f in result.search.DESCRIPTOR.fields if f.has_presence
    )
    assert (result.search.beam_width, result.search.max_lag) == (5, -1)
    assert result.search.margin == client.describe().presets["live"].margin
    assert (result.precision, len(result.model_revision)) == ("int8", 40)
    assert (result.text_options.source_language, result.source_token_count) == ("en", 11)
    answer = result.hypotheses[0]
    assert [token.text for token in answer.tokens] == ["Das", " Haus", " ist", " klein", ".", ""]
    assert answer.score == pytest.approx(sum(token.log_probability for token in answer.tokens) / 6)
    assert [(w.text, w.start, w.end) for w in answer.words][-2:] == [
        ("ist", 9, 12),
        ("klein.", 13, 19),
    ]


def test_the_operators_defaults_and_float32(client):
    arguments = ("--precision", "float32", "--default", "beam_width=3", "--default", "n_best=3")
    with running_server(*arguments) as server, livebeam.Client(server.address) as reference:
        assert reference.describe().models[0].backend == "numpy"
        assert len(reference.translate(HOUSE, target_language="de").results[0].hypotheses) == 3
        for source in SOURCES[:3]:
            exact = best(reference, source, beam_width=2)
            tokens = [token.id for token in exact.tokens]
            rounded = client.likelihood(source, tokens, target_language="de")
            assert rounded.log_probability == pytest.approx(exact.log_probability, abs=0.25)


def test_results_are_identical_alone_and_in_a_crowd(client):
    def result(source, width):
        return updates_of(client, source, beam_width=width, n_best=width)[-1].result.hypotheses[:]

    asked = list(zip(SOURCES * 2, cycle([4, 1, 7, 2, 20]), strict=False))
    with ThreadPoolExecutor(len(asked)) as streams:
        crowded = list(streams.map(result, *zip(*asked, strict=True)))
    assert crowded == [result(*one) for one in asked]


def test_a_text_keeps_its_shape(client):
    text = f"  {HOUSE} Thank you.\r\n\r\n\t{HOUSE}\n"
    updates = updates_of(client, text)
    assert updates[-1].text == "  Das Haus ist klein. Vielen Dank.\r\n\r\n\tDas Haus ist klein.\n"
    assert updates[-1].text == client.translate(text, target_language="de").text
    assert [(u.segment.start, u.segment.end) for u in updates if u.result] == [
        (2, 21),
        (22, 32),
        (37, 56),
    ]
    steps = [update.step for update in updates if update.segment.index == 0]
    assert steps == list(range(1, len(steps) + 1))


@pytest.mark.parametrize("text", ["", " \n\n", "\u200b"])
def test_blank_input_gives_blank_output(client, text):
    (update,) = updates_of(client, text)
    assert (update.text, update.result.stop_reason) == (text, pb.STOP_REASON_BLANK_SOURCE)


def test_an_over_long_sentence_is_divided_or_refused(client):
    text = "the dog runs and the cat sleeps, " * 70
    translation = client.translate(text, target_language="de", beam_width=1, max_tokens=3)
    assert kinds(translation) == {pb.WARNING_KIND_DIVIDED, pb.WARNING_KIND_TRUNCATED}
    parts = [text[result.segment.start : result.segment.end] for result in translation.results]
    assert " ".join(parts) == text.strip()
    assert [result.segment.index for result in translation.results] == list(range(len(parts)))
    with pytest.raises(livebeam.LivebeamError, match="from 1 to 512") as raised:
        best(client, text)
    assert raised.value.reason == "TOO_LARGE"


def test_unreadable_characters_are_reported(client):
    translation = client.translate("The 집 is small 😀.", target_language="de", protect=False)
    assert "'집😀'" in translation.warnings[0].message


def test_a_control_tokens_name_is_text(client):
    translation = client.translate("The house </s> is small.", target_language="de")
    assert "klein" in translation.text
    ids = [
        t.id
        for t in client.likelihood(HOUSE, "a </s> <pad> <extra_id_0>", target_language="de").tokens
    ]
    assert ids.index(1) == len(ids) - 1
    assert not {0, 32099} & set(ids)


def test_the_detail_levels(client):
    beam = updates_of(client, SOURCES[3], preset="live")
    settled = updates_of(client, SOURCES[3], preset="live", detail="settled")
    assert settled[-1].text == beam[-1].text
    assert all(update.settled and not update.hypotheses for update in settled[:-1])
    # The longest interval merges all but the first and last update, and the trace loses nothing.
    first, last = updates_of(client, SOURCES[3], detail="trace", update_interval_ms=60_000)
    texts, finished = {-1: ""}, set()
    for step in [*first.trace, *last.trace]:
        texts = {n: texts[one.parent] + one.token.text for n, one in enumerate(step.candidates)}
        finished |= {
            texts[n] for n, one in enumerate(step.candidates) if one.fate == pb.FATE_FINISHED
        }
    assert last.text in finished


def test_likelihood_agrees_with_decode(client):
    for source in SOURCES[:4]:
        for answer in updates_of(client, source, n_best=3)[-1].result.hypotheses:
            tokens = [token.id for token in answer.tokens]
            likelihood = client.likelihood(source, tokens, target_language="de")
            assert likelihood.tokens == answer.tokens
            assert likelihood.log_probability == answer.log_probability
    assert (
        client.likelihood(HOUSE, "Das Haus ist klein.", target_language="de").tokens
        == best(client).tokens
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prefix": "Dieses"}, "Dieses Haus ist klein."),
        ({"prefix": "Das Geb"}, "Das Gebäude ist klein."),
        ({"prefix": "Das Haus ist kl"}, "Das Haus ist klein."),
        ({"prefix": "Das Haus ist klein."}, "Das Haus ist klein."),
        ({"required_phrases": ["Gebäude"]}, "Das Gebäude ist klein."),
        (
            {"glossary": {"HOUSE": "Gebäude", "cat": "Katze"}, "preset": "live"},
            "Das Gebäude ist klein.",
        ),
        ({"previous": "Das Gebäude ist", "previous_bias": 0.9}, "Das Gebäude ist klein."),
    ],
)
def test_steering(client, options, expected):
    assert updates_of(client, HOUSE, **options)[-1].text == expected


@pytest.mark.parametrize(
    ("text", "prefix", "expected"),
    [
        (f"{HOUSE} Thank you.", "Ein kleines Haus.  Vielen D", "Ein kleines Haus.  Vielen Dank."),
        (f"Title\n{HOUSE}", "Titel\nDas", "Titel\nDas Haus ist klein."),
        (HOUSE, "Das Haus ist klein. ", "Das Haus ist klein."),
    ],
)
def test_a_prefix_of_whole_sentences_neither_repeats_nor_invents(client, text, prefix, expected):
    assert updates_of(client, text, prefix=prefix)[-1].text == expected


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"prefix": "Das Haus ist ", "banned_phrases": ["klein"]}, "Das Haus ist ", "klein."),
        ({"prefix": "Das Geb", "banned_phrases": ["Gebäude"]}, "Das Geb", "Gebäude "),
        ({"prefix": "Das ", "previous": "Das Bauwerk", "previous_bias": 0.9}, "Bauwerk", "Haus"),
        ({"required_phrases": ["Hausarzt"], "banned_phrases": ["Haus"]}, "Hausarzt", "Haus "),
        (
            {
                "required_phrases": ["Gebäude"],
                "exhaustive": True,
                "exhaustive_budget": 8,
                "length_penalty": 0,
            },
            "Das Gebäude ist klein.",
            "Haus",
        ),
    ],
)
def test_constraints_together(client, options, present, absent):
    text = best(client, preset="live", max_tokens=30, **options).text
    assert present in text
    assert absent not in text


@pytest.mark.parametrize("phrase", ["l'eau", "L’EAU"])
def test_a_ban_covers_look_alikes(client, phrase):
    text = client.translate(
        "The water is cold.", target_language="fr", banned_phrases=[phrase]
    ).text
    assert "l'eau " not in text.lower().replace("’", "'")


def test_a_banned_word_is_gone_in_any_case(client):
    words = {
        word.text.strip(".").lower()
        for word in best(client, banned_phrases=["HAUS", "klein"]).words
    }
    assert words
    assert not words & {"haus", "klein"}


def test_a_growing_source_gets_no_invented_ending(client):
    source = "After the storm had passed, the fishermen went"
    whole = best(client, source).text
    held = updates_of(client, source, source_incomplete=True)[-1].text
    assert held
    assert whole.startswith(held + " ")
    assert held + best(client, source, source_incomplete=True).held_back == whole


def test_exhaustive_search_says_how_sure_it_is(client):
    options = {"target_language": "de", "exhaustive": True}
    (proven,) = client.translate(HOUSE, length_penalty=0, **options).results
    (found,) = client.translate(HOUSE, exhaustive_budget=20, **options).results
    assert (proven.stop_reason, found.stop_reason) == (
        pb.STOP_REASON_PROVEN_BEST,
        pb.STOP_REASON_BUDGET_SPENT,
    )
    assert proven.hypotheses[0].text == found.hypotheses[0].text == "Das Haus ist klein."


@pytest.mark.parametrize("source", SOURCES)
def test_a_real_sentence_never_gives_nothing(client, source):
    assert best(client, source, length_penalty=-10, beam_width=12).text


def test_a_gap_is_named_and_can_be_banned(client):
    options = {"text": "Changes are needed.", "target_language": "de", "protect": False}
    (warning,) = client.translate(**options).warnings
    assert (warning.kind, "'_nderungen'" in warning.message) == (
        pb.WARNING_KIND_UNKNOWN_OUTPUT,
        True,
    )
    whole = client.translate(**options, ban_unknown=True)
    assert "Veränderungen" in whole.text and not whole.warnings


def test_a_phrase_with_no_place_does_not_make_the_model_ramble(client):
    text = client.translate(HOUSE, target_language="de", required_phrases=["Übung"]).text
    assert "Übung" in text and len(text.split()) < 15
