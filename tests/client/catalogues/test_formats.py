"""Generated catalogues through a model that only changes case, as other readers find them."""

import io
import json

import pytest
from babel.messages.pofile import read_po
from lxml import etree

from tests.client.catalogues import generated
from tests.client.catalogues.generated import shouted

SEEDS = range(6)


def parsed(text):
    return etree.fromstring(text.encode(), etree.XMLParser(resolve_entities=False))


def content(element):
    """Its text and its inline elements, whichever way they were escaped."""
    xml = etree.tostring(element, encoding="unicode", with_tail=False)
    return xml[xml.index(">") + 1 : xml.rindex("<")] if len(element) or element.text else ""


@pytest.mark.parametrize("seed", SEEDS)
def test_po(shout, seed):
    source = generated.po(seed)
    ran = shout("in.pot", source)
    before, after = (list(read_po(io.StringIO(text)))[1:] for text in (source, ran.out))
    for old, new in zip(before, after, strict=True):
        for name in ("id", "context", "locations", "auto_comments", "user_comments"):
            assert getattr(old, name) == getattr(new, name)
        if old.pluralizable:
            assert new.string == tuple(shouted(old.id[form]) for form in (0, 1, 1))
        else:
            assert new.string == (old.string or shouted(old.id))
        assert new.flags - old.flags == (set() if any(old.string) else {"fuzzy"})
    assert ran.out.endswith(source[source.index("#~|") :])
    assert shout("in.pot", source).out == ran.out


@pytest.mark.parametrize("seed", SEEDS)
def test_xliff(shout, seed):
    source = generated.xliff(seed)
    ran = shout("in.xlf", source)
    before, after = (list(parsed(text).iter("{*}source")) for text in (source, ran.out))
    for old, new in zip(before, after, strict=True):
        given, target = (one.getparent().find("{*}target") for one in (old, new))
        assert content(old) == content(new)
        if old.xpath("ancestor::*[@translate='no']") or (given is not None and given.text):
            assert target is given or etree.tostring(target) == etree.tostring(given)
        else:
            assert content(target) == shouted(content(old)) and target.getprevious() is new
            assert "needs-review" in target.get("state", new.getparent().get("subState"))
    assert ran.out.count("<note>an apple</note>") == 12 and '<!ENTITY brand "window">' in ran.out
    assert ('trgLang="ro"' if seed % 2 else 'target-language="ro"') in ran.out
    assert shout("in.xlf", source).out == ran.out


@pytest.mark.parametrize("seed", SEEDS)
def test_android(shout, seed):
    """programs/test_tools.py has aapt2 read the strings themselves."""
    source = generated.android(seed)
    ran = shout("in.xml", source)
    for old, new in zip(parsed(source), parsed(ran.out), strict=True):
        assert (old.tag, old.attrib) == (new.tag, new.attrib)
        if old.tag is etree.Comment or old.get("translatable"):
            assert old.text == new.text
            continue
        text = "".join(new.itertext()).replace("\\n", " ").replace("\\t", " ").replace("\\", "")
        assert shouted(text) == text
        if old.tag == "plurals":
            assert [item.get("quantity") for item in new] == ["one", "few", "other"]
        else:
            assert [(e.tag, e.attrib) for e in old.iter()] == [
                (e.tag, e.attrib) for e in new.iter()
            ]
    assert shout("in.xml", source).out == ran.out


@pytest.mark.parametrize("seed", SEEDS)
def test_json(shout, seed):
    def expected(value):
        if isinstance(value, dict):
            return {key: expected(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(expected, value))
        return shouted(value) if isinstance(value, str) else value

    tree = generated.json_tree(seed)
    ran = shout("in.json", json.dumps(tree))
    assert json.dumps(json.loads(ran.out)) == json.dumps(expected(tree))
    assert shout("in.json", json.dumps(tree)).out == ran.out


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            {"@@locale": "en", "a": "{n, plural, =1{a cat} other{{n} cats}}", "@a": {"b": "cat"}},
            {
                "@@locale": "ro",
                "a": "{n, plural, =1 {A CAT} few {{n} CATS} other {{n} CATS}}",
                "@a": {"b": "cat"},
            },
        ),
        (
            {"a": {"message": "the $who$", "description": "cat"}},
            {"a": {"message": "THE $who$", "description": "cat"}},
        ),
        (
            {"a_one": "{{count}} cat's #", "a_other": "{{count}} cats", "b": "a cat | :n cats"},
            {
                "a_one": "{{count}} CAT'S #",
                "a_few": "{{count}} CATS",
                "a_other": "{{count}} CATS",
                "b": "A CAT | :n CATS",
            },
        ),
    ],
    ids=["arb", "chrome", "i18next"],
)
def test_kinds_of_json(shout, source, expected):
    assert json.loads(shout("in.arb", json.dumps(source)).out) == expected


def test_no_entity_is_expanded_and_no_other_file_is_read(shout, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    entities = '<!ENTITY a "brand"><!ENTITY b "&a; &a;"><!ENTITY c SYSTEM "other.txt">'
    source = (
        f'<!DOCTYPE resources [{entities}]><resources><string name="a">cat &b; dog &c;</string>'
    )
    output = shout("in.xml", source + "</resources>").out
    assert output == source.replace("cat", "CAT").replace("dog", "DOG") + "</resources>"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_keep_their_line_ends_and_declare_utf_8(shout, encoding):
    name = encoding.removesuffix("-sig")
    xml = f'<?xml version="1.0" encoding="{name}"?>\r\n<resources>\r\n<string name="a">café'
    output = shout("in.xml", f"{xml}</string></resources>".encode(encoding)).out
    assert parsed(output)[0].text == "CAFÉ" and output.count("\r\n") == 2


@pytest.mark.parametrize(
    ("name", "text", "flags", "cause"),
    [
        ("in.po", 'msgid "a"\nnonsense\n', [], "in.po, line 2: not the syntax"),
        ("in.po", "\n", [], "in.po is empty"),
        ("in.po", 'msgid "a"\n', [], "no msgstr follows"),
        ("in.json", '{\n"a": }', [], "in.json, line 2: not JSON"),
        ("in.json", "[" * 5000 + "]" * 5000, [], "nests too deep"),
        ("in.xlf", "<xliff>\n<file></xliff>", [], "in.xlf, line 2: not XML"),
        ("in.txt", "<html/>", ["--input-format", "android"], "and not <resources>"),
        ("in.xlf", '<xliff trgLang="de"/>', ["--to", "ro"], "is for the language de"),
        ("in.json", "{}", ["--n-best", "2"], "takes no flag such as"),
    ],
    ids=range(9),
)
def test_what_cannot_be_used_is_refused(shout, tmp_path, name, text, flags, cause):
    assert cause in shout(name, text, *flags, code=2).err
    assert not (tmp_path / "out").exists()
