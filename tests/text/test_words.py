import math

import pytest

from livebeam_server.text.annotation import Word, token_texts, words_of
from livebeam_server.text.settling import Settler, shown_length
from livebeam_server.text.words import WORD, WholeWords, ends_sentence


def advance(settler, *texts):
    return settler.advance([text.lstrip() for text in texts], certain=100)


def test_the_contracts_worked_stream():
    settler = Settler()
    assert advance(settler, " Das", " Die") == ("", ["Das", "Die"])
    assert advance(settler, " Das Haus", " Das Gebäude") == ("Das", [" Haus", " Gebäude"])
    assert advance(settler, " Das Haus ist", " Das Haustier") == ("", [" Haus ist", " Haustier"])
    assert advance(settler, " Das Haus ist klein", " Das Haus ist sehr") == (
        " Haus ist",
        [" klein", " sehr"],
    )


def test_nothing_settles_past_what_is_certain():
    assert Settler().advance(["Die Öl ist"], certain=4) == ("Die", [" Öl ist"])


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("家は小", "家は小"),
        ("家はabc", "家は"),
        ("집이 작", "집이"),  # Korean has spaces
        ("บ้านเล", "บ้านเ"),  # the last Thai letter may yet get a mark
    ],
)
def test_scripts_without_spaces_settle_by_character(text, settled):
    assert advance(Settler(), text)[0] == settled


def test_words_take_their_tokens_probabilities():
    texts = token_texts(
        [b" ", b"Ja", b" ", b"gr\xc3", b"\xbcn", b".", b" \xe6\x97", b"\xa5", b" ", b""]
    )
    assert texts == ["", "Ja", " ", "gr", "ün", ".", " ", "日", "", ""]
    words = words_of(texts, [math.log(0.5)] * len(texts))
    assert [word[:3] for word in words] == [
        (0, 2, pytest.approx(1 / 4)),
        (3, 8, pytest.approx(1 / 16)),
        (9, 10, pytest.approx(1 / 4)),
    ]


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("Haus", "(Haus)", True),
        ("Haus", "Hausboot Rathaus", False),
        ("Haus", "Hause Haus", True),
        ("C++", "C++17", True),
        ("e", "cafe\u0301 e\u0301", False),
        ("كتب", "كتبَ", False),  # a vowel sign carries the word on
        ("تَبَ", "كَتَبَ", False),
        ("كَتَبَ", "هو كَتَبَ، ثم", True),
        ("לוֹם", "שָׁלוֹם", False),
        ("שָׁלוֹם", "שָׁלוֹם־לך", True),
        ("कि", "किताब", False),
        ("love", "❤\ufe0flove", True),
        ("東京", "は東京に", True),
        ("New York", "New\u00a0 York", True),
    ],
)
def test_whole_words(phrase, text, found):
    assert bool(WholeWords(phrase).find(text)) == found


def shown(text, source="It is", previous="", doubtful=""):
    words = [Word(*w.span(), 0.1 if w[0] == doubtful else 0.9) for w in WORD.finditer(text)]
    return text[: shown_length(text, words, source, previous)]


def test_what_a_growing_source_holds_back():
    assert shown("a b c d e f g h.") == "a b c d e f"
    assert shown("a b c d e f g h.", doubtful="e") == "a b c d"
    assert shown("a b c d e f g h.", doubtful="b") == "a b c d e f"
    assert shown("a b c d e f g h.", doubtful="e", previous="a b c d e f g") == "a b c d e f g"
    assert shown("a.") == ""
    assert shown("a b.", previous="a b.") == "a b"
    assert shown("a b.", source="It is.", previous="a b.") == "a b."


@pytest.mark.parametrize(
    "text", ["(Go.) ", "यह घर है।", "لماذا؟", "یہ گھر ہے۔", "ቤት ነው።", "「家だ。」"]
)
def test_a_sentence_ends_with_its_own_scripts_stop(text):
    assert ends_sentence(text)
    assert not ends_sentence(f"{text} and")
    assert shown("a b.", source=text, previous="a b.") == "a b."
