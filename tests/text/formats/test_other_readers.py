"""Generated documents go through a model that only changes case, and other projects read them.

They must find the same structure, and no visible word in small letters that no warning names.
"""

import random
import re
from collections import Counter
from itertools import count
from pathlib import Path

import html5lib
import markdown
import pysubs2
import pytest
import yaml
from lxml import etree
from markdown_it import MarkdownIt

import livebeam
from tests.servers import running_server
from tests.text.formats.laying import scrambling, shouting, translate, warnings_of

SEEDS = range(120)
SMALL_WORD = re.compile(r"\bzq[a-z]+")
READ_ALOUD = {"alt", "title", "placeholder", "aria-label", "label", "abbr"}
CODE = {"code", "kbd", "pre", "script", "style", "xmp", "var", "math", "rp", "iframe"}
COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MKDOCS = markdown.Markdown(
    extensions=[
        *("admonition", "attr_list", "def_list", "footnotes", "md_in_html", "tables", "toc"),
        *("pymdownx.details", "pymdownx.superfences", "pymdownx.tabbed", "pymdownx.tilde"),
        *("pymdownx.mark", "pymdownx.keys", "pymdownx.blocks.tab"),
    ]
)


def with_words(template):
    """Each @ becomes a word that the document has nowhere else."""
    numbers = count()
    letters = str.maketrans("0123456789", "abcdefghij")
    return re.sub("@", lambda _: f"zq{next(numbers):03}".translate(letters), template)


class Page:
    """What html5lib finds."""

    def __init__(self, html):
        self.structure, self.text, self.shown, self.kept = [], [], [], []
        self._add(html5lib.parse(html, namespaceHTMLElements=False), 0, True, False)

    def _add(self, element, depth, is_wanted, is_code):
        if not isinstance(element.tag, str):
            self.structure.append((depth, element.text))
            return
        name, attributes = element.tag.rpartition("}")[2], dict(element.attrib)
        asked = {"no": False, "yes": True, "": True}.get(attributes.get("translate", "?").lower())
        is_wanted = is_wanted if asked is None else asked
        is_code = (is_code or name in CODE) and not asked
        for key in sorted(READ_ALOUD & attributes.keys()):
            self._add_text(attributes[key], is_wanted)
            attributes[key] = ""
        self.structure.append((depth, name, attributes))
        self._add_text(element.text, is_wanted and not is_code)
        for child in element:
            self._add(child, depth + 1, is_wanted, is_code)
            self._add_text(child.tail, is_wanted and not is_code)

    def _add_text(self, text, is_shown):
        self.text.append("".join((text or "").split()).upper())
        (self.shown if is_shown else self.kept).append(text or "")


def check_pages(before, after, warnings):
    assert after.structure == before.structure
    assert "".join(after.text) == "".join(before.text)
    assert SMALL_WORD.findall(" ".join(after.kept)) == SMALL_WORD.findall(" ".join(before.kept))
    check_words(" ".join(after.shown), warnings)


def check_words(shown, warnings):
    assert [word for word in SMALL_WORD.findall(shown) if word not in " ".join(warnings)] == []


HTML = [
    *[" @ ", " @ @. ", "\n"] * 8,
    *("<p>", "</p>", "<div>", "</div>", "<ul><li>", "<li>", "</ul>", "<dl><dt>", "<dd>", "</dl>"),
    *("<h1>", "</h1>", "<b> @ </b>", "<span>", "</span>", "<br>", "</br>", "<hr>", "<BUTTON>"),
    *("<li translate=no>", '<p translate="NO">', "<span translate=no>", "<div translate='yes'>"),
    *("<dd translate=no>", "<i translate=no> @ <u translate> @ </u></i>", "</button>"),
    *("<table><tr><td translate=no> @ <td> @ <tr><th abbr=@> @ </table>", "<code> @ </code>"),
    *('<a href="?translate=no" title="@ &quot; @"> @ </a>', "<img alt=@>", "<img alt='@\n@. @'/>"),
    *('<input placeholder="@ > @" aria-label = @ >', '<kbd title="@"> @ </kbd>', "<pre> @ </pre>"),
    *('<abbr title="@ &copy=1 &amp @"> @ </abbr>', "<textarea> @ <b>\n@ </textarea>"),
    *("<select><option value=1 translate=no> @ <option value=2 label=@> @ </select>",),
    *("<title> @ <i> &lt; </title>", "<svg><title> @ </title><path/><text> @ </text></svg>"),
    *("<ruby> @ <rp>(<rt> @ <rp>)</ruby>", "<q lang=fr> @ </q>", "<noscript> @ </noscript>"),
    *("<?", "<?x @ ?>", "<!-->", "<!--->", "<!-- @ --!>", "<!-- <p> @ -->", "<%", "<% @ %>"),
    *("<![CDATA[ @ ]]>", "</ @>", "</>", "<!x>", " < ", " > ", " & ", "<3", "&#169 "),
    *("&copy 2020", "&notit; ", "&amp;lt; ", "&nbsp", "&#x41;", "&unknown; "),
    *("<script>a<b; '</p>@'</script>", "<script><!--<script></script> @ --></script>"),
    *("<style>@>b{}</style >", "<xmp><p> @ </xmp>", "<p a=\"'>\" b='\">'c>", "<p a=b'c>"),
]


def html_page(rng):
    return with_words("<!doctype html><body>" + "".join(rng.choices(HTML, k=25)))


def test_html5lib():
    for seed in SEEDS:
        text = html_page(random.Random(seed))
        laid = translate(text, "html", shouting)
        print(seed, text, laid, sep="\n")
        check_pages(Page(text), Page(laid), warnings_of(text, "html"))


def xml_content(rng, depth=0):
    leaves = ["@ @. ", " @ ", "&amp; ", "&#233; ", "\n", "<!-- @ -->", "<?pi a > @ ?>", "<br/>"]
    leaves += ["<![CDATA[ @ & @ ]]>", "<![CDATA[<b> @ </b> &amp;]]>", "<title/>"]
    parts = rng.choices(leaves, k=rng.randint(0, 3))
    for _ in range(rng.randint(0, 3) * (depth < 3)):
        name = rng.choice(["item", "title", "link", "b", "p", "größe", "x:y", "source", "li"])
        asked = rng.choice(["", "", "", ' translate="no"', " translate='yes'", ' id="@"'])
        parts.append(f"<{name}{asked}>{xml_content(rng, depth + 1)}</{name}>")
    rng.shuffle(parts)
    return "".join(parts)


def test_lxml():
    prologue = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE r [<!ENTITY a "b">]>\n'
    is_wanted = "not(ancestor::*[@translate][1][@translate='no'])"
    for seed in SEEDS:
        content = with_words(xml_content(random.Random(seed)))
        text = f'{prologue}<r xmlns:x="urn:x">ü {content}</r>'
        laid = translate(text, "html", shouting)
        print(seed, text, laid, sep="\n")
        before, after = etree.fromstring(text.encode("latin-1")), etree.fromstring(laid.encode())
        shapes, texts, kept = zip(
            *(
                (
                    [(one.tag, dict(one.attrib), len(one)) for one in root.iter("*")],
                    "".join(root.xpath("string()").split()).upper(),
                    SMALL_WORD.findall(" ".join(root.xpath(f"//text()[not({is_wanted})]"))),
                )
                for root in (before, after)
            ),
            strict=True,
        )
        assert shapes[0] == shapes[1] and texts[0] == texts[1] and kept[0] == kept[1]
        assert "ZQ" not in " ".join(after.xpath(f"//text()[not({is_wanted})]"))
        check_words(" ".join(after.xpath(f"//text()[{is_wanted}]")), warnings_of(text, "html"))


def commonmark_page(text):
    return Page("<body>" + COMMONMARK.render(text))


LINE_STARTS = ["", "", "", "", "> ", "- ", "1. ", "  ", "    ", "\t", "# ", "> - ", "  - ", ">"]
LINES = [
    *("", "", "", "", "```", "---", "===", "@ | @", "--|--", "<!-- @ -->", "<div>", "</div>"),
    *('[ref]: /@ "@ @"\n', "[two\nwords]:\n/u\n'@'\n", '<p title="@">@</p>'),
]
INLINES = [
    *("@", "@", "@.", "*@ @*", "**@**", "_@_", "`@ @`", "~~@~~", "<u>@</u>", "\\*", "&copy;", "<"),
    *('[@ *@*](/u "@ \\" @")', "![@ *@*](/i '@')", "[![@](/i)](/u)", "[ref]", "[@][ref]", "![ref]"),
    *("[two words][]", "[@]", '<img alt="@" src=i>', "<http://a.b>", "@  ", "©", "[@ [@](u)](v)"),
]


def commonmark_text(rng):
    lines = [
        rng.choice(LINE_STARTS)
        + (" ".join(rng.choices(INLINES, k=3)) if rng.random() < 0.6 else rng.choice(LINES))
        for _ in range(rng.randint(1, 8))
    ]
    return with_words("\n".join(lines) + "\n")


def test_markdown_it():
    for seed in SEEDS:
        text = commonmark_text(random.Random(seed))
        laid = translate(text, "markdown", shouting)
        print(seed, text, laid, sep="\n")
        check_pages(commonmark_page(text), commonmark_page(laid), warnings_of(text, "markdown"))


def test_the_examples_of_commonmark(shared_data):
    spec = (shared_data / "commonmark" / "spec.txt").read_text(encoding="utf-8")
    examples = re.findall(r"`{32} example\n(.*?)^\.\n", spec.replace("→", "\t"), re.S | re.M)
    assert len(examples) == 655
    for text in examples:
        before = commonmark_page(text)
        same = translate(text, "markdown")
        assert COMMONMARK.render(same).split() == COMMONMARK.render(text).split()
        after = commonmark_page(translate(text, "markdown", shouting))
        assert after.structure == before.structure and after.kept == before.kept, text
        assert "".join(after.text) == "".join(before.text), text
        shown = " ".join(after.shown)
        left = re.findall("[a-z]{2,}", re.sub(r"\S*(://|@|:[a-z\d])\S*|&\w+;", "", shown))
        assert not left or warnings_of(text, "markdown"), text


def site_blocks(rng, depth=0):
    def sentence():
        parts = ["@", "@ @.", "**@**", "==@==", "`@`", "++ctrl+c++", '[@](/u "@"){ .wide }']
        return "@ " + " ".join(rng.choices([*parts, "![@](i){: #b }", "@\n@", "~~@~~"], k=3))

    def indented(opening):
        return opening + "\n" + re.sub("(?m)^(?=.)", "    ", site_blocks(rng, depth + 1))

    leaves = [sentence, sentence, lambda: "```\n@\n```", lambda: "@ | @\n--|--\n@ | *@*"]
    leaves += [lambda: "@\n:   @ @."] * (not depth)
    openings = ['!!! note "@ *@*"', "!!! tip", '???+ warning "@"', "!!! info inline end"]
    openings += ['=== "@ @"\n', '!!! note ""', "??? example", "1.  @\n"]
    kinds = leaves + [lambda: indented(rng.choice(openings))] * 4 * (depth < 2)
    if not depth:
        kinds += [lambda: "## @ @", lambda: "# @ {#own}", lambda: f"/// tab | @\n{sentence()}\n///"]
        kinds += [lambda: f'<div class="a" markdown>\n{sentence()}\n</div>']
    return "\n\n".join(rng.choice(kinds)() for _ in range(rng.randint(1, 3 if depth else 5)))


def mkdocs_page(text):
    return Page("<body>" + MKDOCS.reset().convert(text))


def test_python_markdown():
    for seed in SEEDS[::2]:
        text = with_words(site_blocks(random.Random(seed)) + "\n")
        laid = translate(text, "markdown", shouting)
        print(seed, text, laid, sep="\n")
        after = mkdocs_page(laid)
        check_pages(mkdocs_page(text), after, warnings_of(text, "markdown"))
        assert not re.search("[a-z]", " ".join(after.shown))  # nor a title made of a keyword


def test_a_site_keeps_its_structure_whatever_the_model_writes():
    def elements(page):
        found = (one for one in page.structure if len(one) == 3)
        return Counter((name, own.get("class"), own.get("href")) for _, name, own in found)

    for seed in SEEDS[::2]:
        rng = random.Random(seed)
        text = with_words(site_blocks(rng) + "\n")
        laid = translate(text, "markdown", scrambling(rng, "abcdefghijklmn字字\"'!:=#<&|.)"))
        print(seed, text, laid, sep="\n")
        assert elements(mkdocs_page(laid)) == elements(mkdocs_page(text))


def test_a_server_gives_the_same_as_the_stand_in():
    model, root = "--model=tests.models.copying:Shouting", Path(__file__).parents[3]
    kinds = [
        ("html", html_page, Page),
        ("markdown", commonmark_text, commonmark_page),
        ("markdown", lambda rng: with_words(site_blocks(rng) + "\n"), mkdocs_page),
    ]
    with running_server(model, cwd=root) as server, livebeam.Client(server.address) as client:
        for name, generate, parse in kinds:
            for seed in SEEDS[:12]:
                text = generate(random.Random(seed))
                found = client.translate(text, input_format=name, beam_width=1)
                print(seed, text, found.text, sep="\n")
                warnings = [one.message for result in found.results for one in result.warnings]
                check_pages(parse(text), parse(found.text), warnings)


def test_links_still_lead_to_their_headings():
    headings = ["# The plan", "## Q & A", "Über `a_b` *now*\n---", "## The plan", "### Own {#mine}"]
    text = "\n\n".join(headings)
    addresses = re.findall(r'id="(.*?)"', MKDOCS.reset().convert(text))
    assert len(addresses) == len(headings)
    for links, wanted in [
        ("".join(f"[a](#{one})" for one in addresses), addresses),
        ("[a](#q--a), as on GitHub", ["q--a"]),
        ("[Another page](other.md), which may link back", addresses[1:]),
    ]:
        laid = translate(f"{text}\n\n{links}", "markdown", scrambling(random.Random(0)))
        assert set(wanted) <= set(re.findall(r'id="(.*?)"', MKDOCS.reset().convert(laid)))


VALUES = [
    *("@ @", "@'s @ # @", '@ "@" \\@', "'@''s: @'", '"@ \\"@\\" caf\\u00e9\\n@"', "@\n  @. @"),
    *(">-\n  @ @\n  @", "|\n  @\n\n  @", "\n  @ @", "2024", "null", '"@\n  @"', "''", "@#@"),
]


def test_yaml():
    for seed in SEEDS:
        rng = random.Random(seed)
        keys = ["title", "description", "slug", "author:\n  title"]
        entries = [f"{key}: {rng.choice(VALUES) if ':' not in key else '@'}\n" for key in keys]
        rng.shuffle(entries)
        text = with_words(f"---\n{''.join(entries)}---\n")
        before, shouted, scrambled = (
            next(yaml.safe_load_all(one))
            for one in (
                text,
                translate(text, "markdown", shouting),
                translate(text, "markdown", scrambling(rng, "ab:#'\"\\-[&")),
            )
        )
        print(seed, text, sep="\n")
        for key, value in before.items():
            if key in keys[:2] and isinstance(value, str):
                assert shouted[key].split() == value.upper().split()
                assert isinstance(scrambled[key], str)
            else:
                assert shouted[key] == scrambled[key] == value


CUE_LINES = ["@ @", "@.", "<i>@ @</i>", "@ <b>@</b> @", "- @?", "[@]", "{\\an8}@", "@\\N@", "♪ @"]
CUE_LINES += ["<i>@\\N- @</i>", "@\\h@", "7"]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_pysubs2(kind):
    own = {
        "srt": ["@\n\n@", '<font color="red">@</font>'],
        "vtt": [
            " \n@",
            "@<00:00:00.400><c> @</c>",
            "<ruby>@<rt>@</rt></ruby> @",
            "<v Ann>@ &amp; @",
        ],
    }[kind]
    mark = "," if kind == "srt" else "."
    for seed in SEEDS[::2]:
        rng = random.Random(seed)
        cues = (
            f"{n}\n00:00:0{n}{mark}000 --> 00:00:0{n + 1}{mark}000\n"
            + "\n".join(rng.choices(CUE_LINES + 2 * own, k=rng.randint(1, 2)))
            for n in range(1, 6)
        )
        text = with_words("WEBVTT\n\n" * (kind == "vtt") + "\n\n".join(cues) + "\n")
        laid = translate(text, "subtitles", shouting)
        print(seed, text, laid, sep="\n")
        before, after = (pysubs2.SSAFile.from_string(one, kind) for one in (text, laid))
        assert [(cue.start, cue.end, cue.plaintext.upper()) for cue in after] == [
            (cue.start, cue.end, cue.plaintext.upper()) for cue in before
        ]
        check_words(" ".join(cue.plaintext for cue in after), warnings_of(text, "subtitles"))
