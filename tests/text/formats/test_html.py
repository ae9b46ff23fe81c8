import random
import re
from xml.etree import ElementTree

import pytest

from livebeam_server.common.errors import RequestError
from livebeam_server.text.formats import Link
from livebeam_server.text.formats.elements import MAX_NESTING
from tests.text.formats.laying import (
    blocks_of,
    saying,
    scrambling,
    sentences_of,
    shouting,
    translate,
    warnings_of,
)

PAGE = """<!DOCTYPE html>
<html><head><title>A page</title><style>p > b {}</style>
<script>if (a < b) write("<p>No.</p>")</script></head>
<body><!-- <p>Nor this.</p> -->
<p title="a > b">The <a href="/x?a=1&amp;b=2">old
   bridge</a> is closed. Run <code>a &lt; b</code> now.<p>Fish &amp; chips &copy; us
<ul><li>One<li>Two<br>Three<br>and four</ul><pre>keep
this</pre><div translate="no"><div>Acme</div> Ltd</div></body></html>
"""


def test_the_model_sees_whole_sentences_and_nothing_else():
    assert [sentence.strip() for sentence in sentences_of(PAGE, "html")] == [
        *("A page", "a > b", "The old bridge is closed.", "Run <code>a &lt; b</code> now."),
        *("Fish & chips © us", "One", "Two", "Three and four"),
    ]
    assert translate(PAGE, "html") == PAGE


def test_unknown_elements_are_inline_only_beside_text():
    text = "<r>\n<name>Tea</name><note><ui>Save</ui> the\n<ui>file</ui></note>\n</r>\nOne\nTwo"
    assert sentences_of(text, "html") == ["Tea", "Save the file", "One", "Two"]
    assert sentences_of(text, "html", paragraphs=True)[-1] == "One Two"


@pytest.mark.parametrize(
    ("source", "translation", "origins", "laid"),
    [
        ("a <b>red</b> car.", "une auto rouge.", (0, 2, 1), "une auto <b>rouge</b>."),
        ("<i>red</i> <b>car</b>", "auto rouge", (1, 0), "<b>auto</b> <i>rouge</i>"),
        ("a <i><b>red</b> car</i>", "une auto rouge", (0, 2, 1), "une <i>auto <b>rouge</b></i>"),
        ("Hit <b>Save</b> now", "Nun „Sichern“ tun", (2, 1, 0), "Nun „<b>Sichern</b>“ tun"),
        ("less CO<sub>2</sub> gas", "weniger CO2-Gas", (0, 1), "weniger CO<sub>2</sub>-Gas"),
        ("the job <b>market</b>", "der Arbeitsmarkt", (0, 1), "der <b>Arbeitsmarkt</b>"),
        ("<b>Hi {name}</b>, go", "Hallo {name}, los", (0, 1, 2), "<b>Hallo {name}</b>, los"),
        ("(1)<x/>The law<y/>.", "(1) Das Recht.", (0, 1, 2), "(1)<x/>Das Recht<y/>."),
        ("It is 10&nbsp;km off", "10 km ist es fort", (2, 3, 1, 0, 4), "10&nbsp;km ist es fort"),
        ("Tom &#38; Jo &copy;", "<Tom> & Jo ©", (0, 1, 2, 3), "&lt;Tom&gt; &#38; Jo &copy;"),
        ("<b>big red</b> car", "sehr rotes Auto", (), "<b>sehr rotes</b> Auto"),
        ("Hit <img> now", "Nun hier", (1, 0), "Nun <img> hier"),
        ("Run <tt>a</tt> now", "Nun los", (2, 0), "Nun los <tt>a</tt>"),
        ("<p>Thank\n  you</p>", "Danke", (0,), "<p>Danke\n  </p>"),
    ],
)
def test_tags_go_around_the_linked_words(source, translation, origins, laid):
    assert translate(source, "html", saying(translation, *origins)) == laid


def test_a_sentence_streams_unless_a_tag_can_move_in_it():
    text = "<p><i>Tom &amp; Jo left. They <b>ran</b>.</i></p>"
    (block,) = blocks_of(text, "html")
    first, second = (0, 14), (15, 24)
    assert text[slice(*block.span_in_source(first))] == "Tom &amp; Jo left."
    assert (block.streams(first), block.needs_links(first)) == (True, False)
    assert (block.streams(second), block.needs_links(second)) == (False, True)
    laid = block.lay_back(second, "R&D lief.", [Link((4, 9), (20, 23))])
    words = [laid.text[slice(*laid.place(span))] for span in [(0, 3), (4, 8)]]
    assert words == ["R&amp;D", "lief"]


def random_element(rng, ids, depth=0):
    parts = []
    for _ in range(rng.randint(0, 6)):
        if depth < 4 and rng.random() < 0.4:
            number = next(ids)
            inner = random_element(rng, ids, depth + 1)
            name = rng.choice(["g", "b", "x", "p", "other"])
            parts.append(f'<{name} id="{number}"' + (f">{inner}</{name}>" if inner else "/>"))
        else:
            parts.append(rng.choice(["word", "two words", "End.", ",", "&amp;", "&#160;", "字"]))
        parts.append(rng.choice(["", " ", " ", "\n"]))
    return "".join(parts)


def parents(document):
    root = ElementTree.fromstring(document)
    return sorted((child.get("id"), one.get("id", "")) for one in root.iter() for child in one)


def test_every_tag_comes_once_within_its_own_parent_whatever_the_links_say():
    for seed in range(150):
        rng = random.Random(seed)
        document = f"<div>{random_element(rng, iter(range(10**6)))}</div>"
        laid = translate(document, "html", scrambling(rng, "abc<&>.,()„字"))
        assert parents(laid) == parents(document), seed
        assert laid.count("\n") == document.count("\n"), seed


def test_broken_markup_keeps_its_tags():
    pieces = ["<b>", "</b>", "<i>", "</i>", "<p>", "</p>", "<br>", " ", "go", " on. ", "<!--a-->"]
    for seed in range(150):
        rng = random.Random(seed)
        document = "".join(rng.choices(pieces, k=20))
        laid = translate(document, "html", scrambling(rng))
        assert sorted(re.findall("<.*?>", laid)) == sorted(re.findall("<.*?>", document)), seed


def test_a_sentence_with_very_many_tags_keeps_them_in_order():
    document = "<div>" + "".join(f'<b id="{n}">a</b> ' for n in range(600)) + "</div>"
    assert translate(document, "html").count("<b") == 600
    assert parents(translate(document, "html", saying("zwei Worte"))) == parents(document)


@pytest.mark.parametrize("name", ["div", "b"])
def test_nesting_has_a_limit(name):
    deepest = f"<{name}>" * (MAX_NESTING - 1) + "<tt>a</tt> go" + f"</{name}>" * (MAX_NESTING - 1)
    assert translate(deepest, "html", shouting) == deepest.replace("go", "GO")
    with pytest.raises(RequestError, match=f"nest {MAX_NESTING} deep, and on line 2"):
        blocks_of(f"\n<{name}>{deepest}", "html")
    assert len(sentences_of("<ul>" + "<li><p>a" * 2 * MAX_NESTING, "html")) == 2 * MAX_NESTING


@pytest.mark.parametrize(
    ("target", "text", "laid"),
    [
        ("de", "<html lang=en-GB><p lang='en'>", "<html lang=de><p lang='de'>"),
        ("ar", '<html lang="en"><p dir=ltr>', '<html dir="rtl" lang="ar"><p dir=rtl>'),
        ("de", '<html dir="rtl"><p dir="rtl">', '<html dir="ltr"><p dir="rtl">'),
        ("de", '<p lang="fr"><link lang=en>', '<p lang="fr"><link lang=en>'),
        ("de", '<html lang="{{ a }}">', '<html lang="{{ a }}">'),
        ("de", "<meta charset=latin1>", "<meta charset=utf-8>"),
        ("de", '<r xml:lang="en" lang="c"><z/></r>', '<r xml:lang="de" lang="c"><z/></r>'),
        ("de", "<option>Big</option>", '<option value="Big">Big</option>'),
    ],
)
def test_a_page_says_how_it_is_now_written(target, text, laid):
    assert translate(text, "html", languages=("en", target)) == laid


def test_a_templates_statements_part_its_sentences():
    text = "<p>Hello {% if a > 1 %}dear {{ name }}{% else %}all<?php end(); ?> of you</p>"
    assert sentences_of(text, "html") == ["Hello", "dear {{ name }}", "all", "of you"]


@pytest.mark.parametrize(
    "text",
    [
        "<p>They say <i lang=fr>left behind</i>.",
        '<input type=submit name=a value="left behind">',
        "<p>a <!-- left behind",
        "<p>a <script>left behind",
        '<p>a <a title="left behind',
    ],
)
def test_text_that_is_not_translated_is_named(text):
    assert "left behind" in translate(text, "html", shouting)
    (warning,) = warnings_of(text, "html")
    assert "left behind" in warning


def test_a_text_in_an_attribute_of_other_xml_is_named():
    text = '<menu><item id="open" a:label="Open the file"/><x translate="no" title="Key"/></menu>'
    (warning,) = warnings_of(f'<?xml version="1.0"?>{text}', "html")
    assert "'Open the file' was not translated" in warning
