"""A second run adds to the output, and loses nothing that a person has written there."""

import json
from pathlib import Path

from tests.client.catalogues.test_formats import parsed


def edit(old, new):
    text = Path("out").read_text()
    assert old in text
    Path("out").write_text(text.replace(old, new))


def po(*sources):
    return "\n".join(f'msgid "{one}"\nmsgstr ""\n' for one in sources)


def test_po(shout):
    shout("in.pot", po("cat", "dog", "owl"))
    edit('#, fuzzy\nmsgid "cat"\nmsgstr "CAT"', '# Checked\nmsgid "cat"\nmsgstr "pisică"')
    edit('"DOG"', '"câine"')
    ran = shout("in.pot", po("cat", "hen", "owl"))
    assert (
        '\n\n# Checked\nmsgid "cat"\nmsgstr "pisică"\n\n#, fuzzy\nmsgid "hen"\nmsgstr "HEN"'
        in ran.out
    )
    assert ran.out.endswith('#~ msgid "dog"\n#~ msgstr "câine"\n') and "out: 1" in ran.err
    assert '\nmsgid "dog"\nmsgstr "câine"' in shout("in.pot", po("dog")).out


def xliff(**sources):
    units = (f'<trans-unit id="{k}"><source>{v}</source></trans-unit>' for k, v in sources.items())
    return f'<xliff version="1.2"><file original="a"><body>{"".join(units)}</body></file></xliff>'


def test_xliff(shout):
    shout("in.xlf", xliff(a="cat", b="dog", c="owl", d="hen"))
    for old, new in (("CAT", "pisică"), ("DOG", "câine"), ("OWL", "bufniță")):
        edit(f'needs-review-translation" state-qualifier="mt-suggestion">{old}', f'final">{new}')
    ran = shout("in.xlf", xliff(e="ant", a="cat", b="big dog"))
    targets = {one.get("id"): one[1].text for one in parsed(ran.out).iter("trans-unit")}
    assert targets == {"e": "ANT", "a": "pisică", "b": "BIG DOG", "c": "bufniță"}
    assert "câine" in parsed(ran.out).xpath("//comment()")[0].text
    assert shout("in.xlf", xliff(e="ant", a="cat", b="big dog")).out == ran.out


def test_android(shout):
    fixed = '<string name="url" translatable="false">{}</string>'
    shout("in.xml", f'<resources>\n  <string name="a">cat</string>{fixed.format(1)}\n</resources>')
    edit("CAT</string>", "pisică</string><!-- Checked -->")
    new = '<string name="b">dog <x:g>%s</x:g></string>'
    source = f'<resources xmlns:x="urn:x"><string name="a">cat</string>{fixed.format(2)}{new}'
    output = shout("in.xml", source + "</resources>").out
    assert [one.text for one in parsed(output)] == ["pisică", " Checked ", "2", "DOG "]


def test_json(shout):
    Path("out").write_text('{"a": {"b": "pisică", "c": ""}, "gone": "câine", "l": ["unu"]}')
    source = {"a": {"b": "cat", "c": "owl", "d": "hen"}, "l": ["ant", "bee"]}
    expected = {"a": {"b": "pisică", "c": "OWL", "d": "HEN"}, "l": ["unu", "BEE"], "gone": "câine"}
    assert json.loads(shout("in.json", json.dumps(source)).out) == expected


def test_an_output_in_another_format_or_language_stays_as_it_is(shout):
    for earlier, cause in (("notes", "name another output"), ('{"@@locale": "de"}', "language de")):
        Path("out").write_text(earlier)
        assert cause in shout("in.arb", '{"a": "cat"}', "--to", "ro", code=2).err
        assert Path("out").read_text() == earlier


def test_a_string_that_fails_is_left_out_for_the_next_run(shout):
    source = json.dumps({"a": "cat", "b": "ж"})  # which the model cannot take
    assert "b: error: " in shout("in.json", source, code=1).err
    assert json.loads(Path("out").read_text()) == {"a": "CAT"}
