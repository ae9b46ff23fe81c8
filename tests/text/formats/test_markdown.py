import random
import re
from pathlib import Path

import pytest

from benchmarks.markup import PARSER, structure
from tests.text.formats.laying import (
    blocks_of,
    saying,
    scrambling,
    sentences_of,
    shouting,
    translate,
    warnings_of,
)

ROOT = Path(__file__).resolve().parents[3]
DOCUMENT = """\
---
title: A page
---
# The *title* ##

> [!NOTE]
> The old **bridge is
> closed**. See [the manual](https://a.b/c_(d) "Title"), or [this].

- [x] Run `make
  test` first
  1. Deep[^1]

         code

| Name | A \\| b |
|---|--:|
| `x` | Two words |

```sh
# not a heading
```

<details><summary>More</summary>

Visit https://a.b/_c_/ for $x_1$ and 2 * 3.

[this]: https://a.b
  "Its title"
[^1]: A note.
"""


def test_the_model_sees_whole_sentences_and_no_markup():
    assert sentences_of(DOCUMENT, "markdown") == [
        *("A page", "The title", "The old bridge is closed.", "Title", "See the manual, or this."),
        *("Run `make   test` first", "Deep", "Name", "A | b", "Two words", "More"),
        *("Visit https://a.b/_c_/ for $x_1$ and 2 * 3.", "Its title", "A note."),
    ]
    kept = [block.text[a:b] for block in blocks_of(DOCUMENT, "markdown") for a, b in block.verbatim]
    assert kept == ["`make   test`", "https://a.b/_c_/", "$x_1$"]
    expected = DOCUMENT.replace("[this].", "[this][this].").replace("2 * 3", "2 \\* 3")
    expected = expected.replace("A page", '"A page"')
    assert translate(DOCUMENT, "markdown") == expected


@pytest.mark.parametrize(
    ("source", "translation", "origins", "laid"),
    [
        ("a **red** car.", "une auto rouge.", (0, 2, 1), "une auto **rouge**."),
        ("See [it](u) now", "Nun [es] sehen", (2, 1, 0), "Nun [\\[es\\]](u) sehen"),
        ("[Help]\n\n[help]: u", "Hilfe", (0,), "[Hilfe][Help]\n\n[help]: u"),
        ("> on the\n> first day", "am ersten 1. Tag des", (), "> am ersten\n> 1\\. Tag des"),
        ("Star", "# *a_b* <i> `c`", (), "\\# \\*a_b\\* &lt;i> \\`c\\`"),
        ("a|b\n-|-", "x|y", (), "x\\|y|x\\|y\n-|-"),
        ("Thank\nyou\n===", "Danke", (), "Danke\n\u200b\n==="),
        ("Thank\nyou. Bye.", ">Ja", (), "\\>Ja\n\u200b >Ja"),
        ("**job** *market*", "Arbeitsmarkt", (0,), "**Arbeitsmarkt** *\u200b*"),
        ("Go ![a b](c)\n\n[![d](e)](f)", "Los", (0,), "Los ![Los](c)\n\n[![Los](e)](f)"),
        ("Pay \\$5 \\(a) (b)", "$5 (a) (b)", (), "\\$5 (a) (b)"),
        ("---\nGo\n```\n#", "Los", (), "---\nLos\n```\n#"),
    ],
)
def test_marks_go_back_and_the_translation_adds_none(source, translation, origins, laid):
    assert translate(source, "markdown", saying(translation, *origins)) == laid


@pytest.mark.parametrize("path", ["README.md", "docs/commands.md", "docs/search.md"])
def test_the_projects_pages_keep_their_structure_whatever_the_model_writes(path):
    text = (ROOT / path).read_text()
    model = scrambling(random.Random(0), "abcdefghijklmnop*_`[]<>|#-1.\\!&")
    assert structure(translate(text, "markdown", model)) == structure(text)


MDX = """\
import Tabs from '@theme/Tabs';
export const Note = ({children}) => (
  <b>{children}</b>

);

```mdx-code-block
<Tabs groupId="os" onChange={() => a > b}>
    <TabItem value="win" label="ON WINDOWS">
        OPEN THE <Link to="/a">**FIRST** PAGE</Link> OF {props.name}.
        1. ONE
           ```js
           if (a) { go()
           ```
        2. TWO
    </TabItem>
</Tabs>
```

:::tip[GOOD TO KNOW]{#tip}
YOU CAN
EXPORT THE DATA.
:::

## A TITLE {/* #a-title */}
"""


@pytest.mark.parametrize(
    "laid",
    [
        MDX,
        "+++\ntitle = 'A PAGE'\nslug = 'a page'\ndescription = \"A \\\"B\\\"\"\n+++\n",
        "---\n# A TITLE\nWORDS\n\n---\n",
        '```py title="THE FIRST STEP"\ngo\n```\n```py title="go.py"\n```\n',
        "/// html | div.result\nWORDS\n///\n\n--8<-- 'a file'\n\n::: a.module\n",
        "{% highlight c %}\ngo\n\non\n{% endhighlight %}\n\n{{< note >}}\nGO\n{{< /note >}}\n",
        "SEE [THE CLASS][a.Class], :smile: AND $$\na_b\n$$\n\n*[HTML]: A LANGUAGE\n",
        '<div translate="no">\n\nkeep *this*\n\n</div>\n\nTYPE <your name> OR <script> HERE\n',
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_what_a_site_shows_is_translated(laid, line_end):
    laid = laid.replace("\n", line_end)
    text = re.sub(r"\b(?!HTML)[A-Z]+\b", lambda word: word[0].lower(), laid)
    assert translate(text, "markdown", shouting) == laid
    assert warnings_of(text, "markdown") == []


@pytest.mark.parametrize(
    "text",
    [
        "See [[left behind]].",
        '{{< figure caption="left behind" >}}',
        "<Tabs values={[{label: 'left behind'}]}>\n</Tabs>",
        "```{note}\nleft behind\n```",
        "---\ntitle: left behind: a tale\n---\n",
        "---\ntitle: [left behind]\n---\n",
    ],
)
def test_text_that_cannot_be_translated_is_named(text):
    assert "left behind" in translate(text, "markdown", shouting)
    (warning,) = warnings_of(text, "markdown")
    assert "left behind" in warning


STARTS = ["", "", "", "> ", "- ", "1. ", "  ", "    ", "\t", "# ", "> - ", "  - ", "2) "]
LINES = ["", "", "", "```", "---", "===", "a | b", "--|--", "<!-- a -->", "~~~"]
WORDS = ["go", "on", "End.", "*a b*", "**c**", "_d_", "`e f`", "[g *h*](i)", "~~j~~", "<u>k</u>"]


def random_document(rng):
    def line():
        is_prose = rng.random() < 0.6
        return " ".join(rng.choices(WORDS, k=rng.randint(2, 5))) if is_prose else rng.choice(LINES)

    return "".join(rng.choice(STARTS) + line() + "\n" for _ in range(rng.randint(1, 8)))


def test_it_translates_what_markdown_it_takes_for_text_and_nothing_else():
    def model(sentence):
        return re.sub(r"\bgo\b", "to", sentence), range(len(sentence.split()))

    for seed in range(150):
        document = random_document(random.Random(seed))
        laid = translate(document, "markdown", model)
        assert structure(laid) == structure(document), (document, laid)
        inline = [token.content for token in PARSER.parse(laid) if token.type == "inline"]
        assert "go" not in "".join(inline), (document, laid)
