"""A rewritten message says what its source did, as another parser reads the two."""

import random

import pytest
from babel import Locale
from pyicumessageformat import Parser

from livebeam_server.text.icu import Message, MessageError, find_messages

FILES = "{n, plural, one {One file} other {# files}}"


def rewritten(text, language, change=str):
    pieces = Message(text, ("en", language)).pieces
    return "".join(one if isinstance(one, str) else one.written(change(one.text)) for one in pieces)


def formatted(message, language, values):
    def show(part, number):
        if isinstance(part, str):
            return part
        value = values[part["name"]]
        if "options" not in part:
            return str(number if part.get("hash") else value)
        keys = [value]
        if part["type"] == "plural":
            number = value - part["offset"]
            keys = [f"={value}", Locale(language).plural_form(number)]
        branch = next(part["options"][key] for key in (*keys, "other") if key in part["options"])
        return "".join(show(one, number) for one in branch)

    return "".join(show(part, None) for part in Parser().parse(message))


def generated(chooser, names, in_plural=False):
    parts = chooser.sample(["a cat", "{who}", "it''s", "'{'", "<b>a</b>", "#", "a dog"], 2)
    while names and chooser.random() < 0.7:
        name = names.pop()
        inner = [names.pop()] if names and chooser.random() < 0.5 else []
        keys = (
            ["she", "other"] if name == "g" else [*chooser.sample(["=0", "=7"], 1), "one", "other"]
        )
        branches = (
            f"{key} {{{'# ' * (name != 'g')}{generated(chooser, [*inner], name != 'g')}}}"
            for key in keys
        )
        parts.append(f"{{{name}, {'select' if name == 'g' else 'plural'}, {' '.join(branches)}}}")
    chooser.shuffle(parts)
    return " ".join(part for part in parts if part != "#" or in_plural)


@pytest.mark.parametrize("language", ["de", "ro", "pl"])
def test_it_reads_the_same_for_any_values(language):
    chooser = random.Random(language)
    for _ in range(60):
        source = generated(chooser, chooser.sample(["n", "m", "g"], 2))
        output = rewritten(source, language)
        for n in (0, 1, 2, 7, 21, 101):
            values = {
                "n": n,
                "m": chooser.randint(0, 3),
                "who": "Al",
                "g": chooser.choice(["she", "x"]),
            }
            assert formatted(output, language, values) == formatted(source, "en", values), source


@pytest.mark.parametrize("language", ["fr", "ro", "ru", "ar", "ja", "cy", "sl"])
def test_each_form_is_translated_with_a_number_that_takes_it(language):
    rule, pieces = Locale(language).plural_form, Message(FILES, ("en", language)).pieces
    examples = {
        key.strip(" {"): variant.counts["{n}"]
        for key, variant in zip(pieces[1::3], pieces[2::3], strict=False)
    }
    assert examples.keys() == rule.tags | {"other"}
    assert all(rule(examples[rule(n)]) == rule(n) for n in range(120))


@pytest.mark.parametrize(
    ("source", "language", "values", "expected"),
    [
        (FILES, "ru", {"n": 21}, "21 file"),
        ("{n, plural, one {Yesterday} other {# days ago}}", "ru", {"n": 21}, "21 days ago"),
        ("{n, plural, one {Yesterday} other {# days ago}}", "ru", {"n": 1}, "Yesterday"),
        ("{n, plural, offset:1 other {Al and #}} #5", "de", {"n": 3}, "Al and 2 #5"),
        (FILES + " {n, plural, one {is} other {are}} here", "de", {"n": 1}, "One file is here"),
    ],
)
def test_awkward_messages(source, language, values, expected):
    assert formatted(rewritten(source, language), language, values) == expected


def test_an_apostrophe_quotes_no_placeholder():
    output = rewritten(
        "{g, select, other {of {who}}}", "fr", lambda text: text.replace("of ", "d'")
    )
    assert formatted(output, "fr", {"g": "x", "who": "Al"}) == "d’Al"


def test_a_number_under_another_name_is_found():
    message = Message(
        "{n, plural, one {{a} sent {b} file} other {{a} sent {b} files}}", ("en", "de")
    )
    assert message.pieces[2].counts["{b}"] == 1 and "{a}" not in message.pieces[2].counts


def test_a_message_is_its_cell_and_may_have_several_lines():
    message = "Got {n, plural,\n  other {#}\n}."
    text = f"key\t {message}\n{{a}}\n{{n, plural, other {{"
    assert [text[start:end] for start, end in find_messages(text)] == [message]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{n, plural, one {a}}", "lacks the branch"),
        ("{n, plural, other a}", "syntax"),
        ("".join(FILES.replace("{n", f"{{n{at}") for at in range(20)), "over 100"),
    ],
)
def test_what_cannot_be_rewritten_says_why(text, cause):
    with pytest.raises(MessageError, match=cause):
        Message(text, ("en", "de"))
