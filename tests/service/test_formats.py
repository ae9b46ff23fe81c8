"""Markup and alignments, with the default model."""

import pytest

import livebeam
from benchmarks import markup

SAVE = "Click <b>Save</b> to keep your changes."


def sources_of(translation, text):
    return {
        word.text: text[word.source.start : word.source.end]
        for result in translation.results
        for word in result.hypotheses[0].words
    }


def test_each_word_has_its_source_in_the_users_own_text(client):
    text = "😀 Thank you.\nThe red  ca\xadr is at https://a.b/c today."
    aligned = client.translate(text, target_language="fr", alignments=True)
    sources = sources_of(aligned, text)
    assert (sources["voiture"], sources["rouge"]) == ("ca\xadr", "red")
    assert (sources["😀"], sources["https://a.b/c"]) == ("😀", "https://a.b/c")

    plain = client.translate(text, target_language="fr")
    assert plain.text == aligned.text
    assert not any(word.HasField("source") for word in plain.results[0].hypotheses[0].words)


@pytest.mark.parametrize(
    "options",
    [
        {"n_best": 3},
        {"prefix": "La voiture"},
        {"exhaustive": True, "exhaustive_budget": 60},
        {"protect": False},
        {"split": False},
        {"glossary": {"small": "minuscule"}},
    ],
)
def test_alignments_go_with_other_options(client, options):
    text = "The red car is small."
    (result,) = client.translate(text, target_language="fr", alignments=True, **options).results
    for hypothesis in result.hypotheses:
        sources = {
            word.text: text[word.source.start : word.source.end] for word in hypothesis.words
        }
        assert sources["rouge"] == "red" and all(sources.values())


def test_a_words_spans_count_the_tags_on_both_sides(client):
    text = "<p>The <b>red</b> car &amp; the house.</p>"
    translation = client.translate(text, target_language="fr", input_format="html", alignments=True)
    (best,) = translation.results[0].hypotheses
    assert translation.text == f"<p>{best.text}</p>" and "voiture <b>rouge</b>" in best.text
    assert all(best.text[word.start : word.end] == word.text for word in best.words)
    assert sources_of(translation, text)["rouge"] == "red"


@pytest.mark.parametrize(
    ("input_format", "text", "expected"),
    [
        ("text", SAVE, "<b>Speichern</b>"),
        ("text", "The \x1b[1mhouse\x1b[0m is small.", "Das \x1b[1mHaus\x1b[0m ist klein."),
        ("html", f"<p>Tom &amp; Anna are here. {SAVE}</p>", "<p>Tom &amp; Anna sind"),
        ("markdown", "# The *house*\n\nRun `a. B` and\n[go home](u).\n", "# Das *Haus*\n\n"),
        (
            "subtitles",
            "1\n0:00:01,0 --> 0:00:02,0\nThe house\nis small.\n",
            "\nDas Haus\nist klein.\n",
        ),
    ],
)
def test_a_stream_settles_what_translate_gives(client, input_format, text, expected):
    options = {"target_language": "de", "input_format": input_format}
    whole = client.translate(text, **options).text
    assert expected in whole and whole.count("\n") == text.count("\n")
    with client.stream(text, **options) as stream:
        for update in stream:
            assert whole.startswith(update.text)
            if update.result:
                assert update.result.hypotheses[0].text in update.text
        assert stream.text == whole


def test_a_stream_can_start_at_an_offset(client):
    text = "<p>Thank you.</p>\n<p>The house\nis small.</p>\n"
    options = {"target_language": "de", "input_format": "html", "detail": "settled"}
    whole = client.translate(text, target_language="de", input_format="html").text
    for place, start in [("<p>The", "<p>Das"), ("is", "Das"), ("</p>\n", "</p>\n<")]:
        with client.stream(text, start_offset=text.index(place), **options) as stream:
            assert {update.segment.index for update in stream} == {1}
        assert stream.text == whole[whole.index(start) :]
    with client.stream(text, start_offset=len(text) - 3, **options) as stream:
        assert [update.settled for update in stream] == ["p>\n"]


def test_a_prefix_may_hold_the_outputs_tags(client):
    text, prefix = "The <b>house</b> is small.", "Dieses <b>Gebäude</b> "
    laid = client.translate(text, target_language="de", prefix=prefix).text
    assert laid == "Dieses <b>Gebäude</b> ist klein."


def test_a_document_with_no_text_is_copied(client):
    for input_format, text in [("html", "<p><img src='a b'></p>"), ("markdown", "```\nGo\n```")]:
        assert client.translate(text, target_language="de", input_format=input_format).text == text


def test_raw_text_has_no_format(client):
    with pytest.raises(livebeam.InvalidRequestError, match="input_format"):
        client.translate(SAVE, input_format="html", raw=True, target_language="de")


@pytest.mark.parametrize("option", [{"split": False}, {"protect": False}])
@pytest.mark.parametrize(
    ("input_format", "shape"),
    [
        ("html", "<p>{}</p><pre>The house</pre><p>{} <code>the house</code></p>"),
        ("markdown", "# {}\n\n```\nThe house\n```\n\n{} `the house`\n"),
    ],
)
def test_a_format_holds_without_splitting_or_protection(client, option, input_format, shape):
    text = shape.format("The house is small.", "Good morning.")
    found = client.translate(text, input_format=input_format, **option, target_language="de").text
    before, between, after = shape.split("{}")
    assert found.startswith(f"{before}Das Haus ist klein.{between}Guten Morgen")
    assert after.strip().removesuffix("</p>") in found


def test_strict_fails_a_text_at_its_first_warning(client):
    options = {"target_language": "de", "strict": True}
    assert client.translate("The house is small.", **options).text == "Das Haus ist klein."
    with pytest.raises(livebeam.StrictError, match="cut at max_tokens"):
        client.translate("The house is small.", max_tokens=2, **options)


def test_real_lines_keep_their_tags(client, shared_data):
    found = markup.tags(client, shared_data, "de", every=60)
    assert found.lines == found.with_all_tags == found.well_formed > 30


def test_tags_find_their_terms(client, shared_data):
    found = markup.terms(client, shared_data, "de", every=20)
    assert found.overlapped >= 0.9 * found.in_translation > 9
