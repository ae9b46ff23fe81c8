"""Whatever a text holds, every reader can read it, and lay a translation back into its lines."""

import random

import pytest

from tests.text.formats.laying import reading_of, scrambling, translate

PIECES = [
    *("word ", "Two words. ", "é😀", "字", " ", "    ", "\t", "\n", "\n", "\n\n", "\r\n", "\xa0"),
    *"*_`[]()<>{}|\\\"'!#&$:=~^-",
    *(
        "![",
        "](u)",
        '](u "t")',
        "[a]",
        "[a]: u 't'",
        "[]",
        "[[",
        "]]",
        "[^1]",
        "[^1]: ",
        "> ",
        "- ",
    ),
    *(
        "1. ",
        "```",
        "---\n",
        "title: ",
        "|-|-|",
        "!!! note",
        ' "t"',
        ":::",
        "/// tip",
        "{#a}",
        "(#word)",
    ),
    *(
        "{{",
        "}}",
        "{%",
        "%}",
        "==",
        "&amp;",
        "&copy",
        "http://a.b",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
    ),
    *(
        "<b>",
        "</b>",
        "<p>",
        "</p>",
        "<code>",
        "</code>",
        "<br>",
        "<img alt=",
        "<i lang=fr>",
        "</i>",
    ),
    *("<Tab ", "</Tab>", "<rt>", "<svg>", "<title>", "<?", "?>", "\\N", "{\\an8}", "<option>"),
]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("html", ""),
        ("html", "<?xml version='1.0'?>"),
        ("markdown", ""),
        ("markdown", "import 'a'\n\n"),
        ("markdown", "---\ntitle: "),
        ("subtitles", "00:00:01,000 --> 00:00:02,000\n"),
    ],
)
def test_any_text(name, start):
    for seed in range(150):
        rng = random.Random(seed)
        text = start + "".join(rng.choices(PIECES, k=20)) + "\n---\n"
        assert translate(text, name, scrambling(rng)).count("\n") == text.count("\n"), text
        reading = reading_of(text, name)
        blocks = (*reading.blocks, *reading.asides)
        spans = [block.span_in_source((0, len(block.text))) for block in blocks]
        spans += reading.omissions
        assert not any(a < c < b < d for a, b in spans for c, d in spans), text
