"""Seeded catalogues. Their words are from WORDS, so a reader can tell them from all else."""

import json
import random
import re
from html import escape

WORDS = ["apple", "river", "café", "stone", "garden's", "window", "yellow"]
_WORD = re.compile(rf"\b(?:{'|'.join(WORDS)})\b")
_SIGNS = ['"{}"', "({})", "{},", "{} & {}", "{} < {}", "{}: {}", "{}\n{}", "{}\t{}", "{} \\ {}"]


def shouted(text):
    return _WORD.sub(lambda word: word[0].upper(), text)


def phrase(chooser, extras=()):
    """With each of the extras, where {} stands for words."""
    shapes = ["{}", *chooser.sample(_SIGNS, chooser.randint(0, 2)), *extras]
    chooser.shuffle(shapes)
    return re.sub("{}", lambda _: chooser.choice(WORDS), " ".join(shapes))


def some(chooser, choices):
    return chooser.sample(choices, chooser.randint(0, 2))


def po(seed):
    chooser, entries = random.Random(seed), ['# A river.\nmsgid ""\nmsgstr "Language: \\n"\n']
    formats = {"c": ["%s", "%.2f%%"], "python": ["%(who)s"], "python-brace": ["{who}", "{0:>4}"]}
    for number in range(12):
        kind = chooser.choice([*formats])
        text = phrase(
            chooser, [chooser.choice(formats[kind]), *some(chooser, ["<b>{}</b>", "{}!"])]
        )
        text, count = text + chooser.choice(["", "\n", " "]), {"c": "%d", "python": "%(n)d"}
        lines = some(chooser, ["# the apple", "#. " + "a long note on a stone " * 6, "#: a.c:1"])
        lines = [*sorted(lines), f"#, {kind}-format", f'msgctxt "river {number}"']
        if chooser.random() < 0.3:
            one, other = (f"{count.get(kind, '{n}')} {word} {text}" for word in WORDS[:2])
            lines += [f"msgid {_c(one)}", f"msgid_plural {_c(other)}"]
            lines += ['msgstr[0] ""', 'msgstr[1] ""']
        else:
            lines += [f'msgid ""\n{_c(text)}', f"msgstr {_c(text * (chooser.random() < 0.2))}"]
        entries.append("\n".join(lines) + "\n")
    return "\n".join([*entries, '#~| msgid "stone"\n#~ msgid "apple"\n#~ msgstr "river"\n'])


def _c(text):
    return json.dumps(text, ensure_ascii=False)


def _xml(chooser, elements, escaped=lambda text: text):
    chosen = some(chooser, elements)
    text = escaped(escape(phrase(chooser, ["\0"] * len(chosen)), quote=False))
    for element in chosen:
        text = text.replace("\0", element.replace("{}", chooser.choice(WORDS[:4])), 1)
    return text


def xliff(seed):
    """Version 1.2 for an even seed, and else 2.0."""
    chooser, units = random.Random(seed), []
    first = ['<g id="1">{}</g>', '<x id="2"/>', '<ph id="3">{user}</ph>', "&brand;"]
    first += ['<bpt id="4">&lt;i></bpt>{}<ept id="4">&lt;/i></ept>']
    second = [
        '<pc id="1">{} <ph id="6"/></pc>',
        '<ph id="5"/>',
        '<sc id="3"/>{}<ec startRef="3"/>',
        "&brand;",
    ]
    for number in range(12):
        source = _xml(chooser, second if seed % 2 else first)
        target = chooser.choice(["", "", "<target/>", "<target>a stone</target>"])
        pair, note = f"<source>{source}</source>{target}", "<note>an apple</note>"
        attributes = f'id="u{number}"' + ' translate="no"' * (number == 3)
        unit = f"<trans-unit {attributes}>{pair}{note}</trans-unit>"
        if seed % 2:
            unit = f"<unit {attributes}><notes>{note}</notes><segment>{pair}</segment></unit>"
        units.append(f'<group id="g{number}">{unit}</group>' if number % 5 else unit)
    body = "\n  ".join(units)
    head = '<?xml version="1.0"?>\n<!DOCTYPE xliff [<!ENTITY brand "window">]>\n<xliff '
    if seed % 2:
        namespace = 'xmlns="urn:oasis:names:tc:xliff:document:2.0"'
        return f'{head}{namespace} version="2.0" srcLang="en"><file id="f">{body}</file></xliff>'
    file = f'<file original="a" source-language="en"><body>{body}</body></file>'
    return f'{head}xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">{file}</xliff>'


def android(seed):
    chooser, entries = random.Random(seed), ['<string name="k" translatable="false">apple</string>']
    elements = ["<b>{}</b>", '<xliff:g id="who">%1$s</xliff:g>', "%2$d", '<a href="x.html">{}</a>']

    def string():
        text = _xml(chooser, elements, lambda text: _c(text)[1:-1].replace("\\u0000", "\0"))
        if "<" not in text and chooser.random() < 0.3:
            return f'"  {text} "'
        return chooser.choice(["", "", "\\? ", "\\u0020"]) + text.replace("'", "\\'")

    for number in range(4):
        items = "".join(f"<item>{string()}</item>" for _ in range(2))
        text = string().strip('" ')
        text = re.sub(r"(?<!\\)'", r"\\'", text) + " stone"
        entries += [
            f'<!-- a river --><string name="s{number}">{string()}</string>',
            f'<string-array name="a{number}">{items}<item>@string/k</item></string-array>',
            f'<plurals name="p{number}"><item quantity="one">%3$d apple {text}</item>'
            f'<item quantity="other">%3$d river {text}</item></plurals>',
            f'<string name="c{number}"><![CDATA[<i>{WORDS[number]}</i> stone]]></string>',
        ]
    body = "\n    ".join(entries)
    return (
        f'<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">\n    {body}\n</resources>'
    )


def json_tree(seed, depth=0):
    chooser, tree = random.Random(f"{seed} {depth}"), {}
    for key in chooser.sample(WORDS, 5):
        text = phrase(
            chooser, some(chooser, ["{{user}}", "{name}", "$t(a.b)", "$1", "&nbsp;", "<0>{}</0>"])
        )
        others = [[text, 1.5, None], True, "", json_tree(seed, depth + 1) if depth < 1 else 7]
        tree[key] = chooser.choice([text, text, text, *others])
    return tree
