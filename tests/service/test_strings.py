"""An app's strings through a real server and model."""

import pytest

MESSAGE = "You have {count, plural, one {# new message} other {# new messages}} from {name}."


def translate(client, text, to="de", **options):
    return client.translate(text, target_language=to, **options)


def test_a_message_is_one_segment_whose_branches_are_whole_sentences(client):
    source = f"Thank you.\n {MESSAGE}\nThank you."
    result = translate(client, source)
    assert result.text.splitlines()[1] == (
        " {count, plural, one {Sie haben # neue Nachricht von {name}.}"
        " other {Sie haben # neue Nachrichten von {name}.}}"
    )
    segment = result.results[1].segment
    assert source[segment.start : segment.end] == MESSAGE and not result.warnings
    with client.stream(source, target_language="de", detail="trace", alignments=True) as stream:
        assert "".join(update.settled for update in stream) == result.text


def test_a_message_gets_the_targets_plural_forms(client):
    text = translate(client, "{n, plural, one {# day} other {# days}}", "ro").text
    assert text == "{n, plural, one {# zi} few {# zile} other {# de zile}}"


@pytest.mark.parametrize(
    ("text", "options"), [("{n, plural, one {a file}}", {}), (MESSAGE, {"input_format": "html"})]
)
def test_a_message_that_is_copied_is_named(client, text, options):
    assert "ICU message" in translate(client, text, **options).warnings[0].message


def test_a_singular_stays_singular(client):
    text = translate(client, "%d day\n%d days\n%1$d file was deleted").text
    assert text == "%d Tag\n%d Tage\n%1$d Datei wurde gelöscht"


@pytest.mark.parametrize(
    "label", ["&Open file...", "E&xit", "Save _As", "Pre_ferences", "&Copy %s"]
)
def test_a_label_is_translated_and_has_one_accelerator(client, label):
    mark = "&" if "&" in label else "_"
    with client.stream(label, target_language="de") as stream:
        before, after = "".join(update.settled for update in stream).split(mark)
    assert after[0].isalpha() and not before.endswith("%")
    assert (before + after).lower() != label.replace(mark, "").lower()


def test_a_label_may_be_a_term_of_the_glossary(client):
    assert translate(client, "E&xit", glossary={"exit": "Beenden"}).text == "&Beenden"


def test_a_version_keeps_its_dot_and_a_measure_does_not(client):
    text = translate(client, "We no longer support 1.8 or 1.9.\nIt weighs 1.5 kg.").text
    assert all(number in text for number in ("1.8", "1.9", "1,5"))
