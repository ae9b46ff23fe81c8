from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.text.aligning import Aligner
from livebeam_server.text.splitting import divide, is_blank, sentences

awkward = st.text(st.sampled_from('ab A.!?"(«。日😀é \n\r\t\u00a0\u2028\u200b\0'), max_size=60)


def pieces(text, spans):
    return [text[start:end] for start, end in spans]


def assert_nothing_lost(text, spans):
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    assert all(is_blank(gap) for gap in pieces(text, list(pairwise(edges))[::2]))
    assert not any(is_blank(piece) or piece != piece.strip() for piece in pieces(text, spans))


def test_sentences_and_lines():
    text = " Dr. Ng paid $3.50 😀. She left!\r\n\r\nA title\nThe end. "
    expected = ["Dr. Ng paid $3.50 😀.", "She left!", "A title", "The end."]
    assert pieces(text, sentences(text, "en-GB")) == expected


@given(awkward, st.sampled_from(["en", "de", "ja", "zz", ""]))
def test_splitting_loses_nothing(text, language):
    assert_nothing_lost(text, list(sentences(text, language)))


@pytest.mark.parametrize("unit", ["It is a cat. ", "word ", "x", '"', " ", ". ", "日本語。"])
def test_a_long_line_is_taken_a_window_at_a_time(unit):
    text = unit * (20_000 // len(unit))
    spans = list(sentences(text, "en"))
    assert_nothing_lost(text, spans)
    assert all(end - start <= 4000 for start, end in spans)
    if unit == "It is a cat. ":
        assert set(pieces(text, spans)) == {"It is a cat."}


@given(awkward.map(str.strip).filter(lambda text: len(text) > 1), st.integers(2, 9))
def test_dividing_loses_nothing_and_makes_progress(text, parts):
    spans = divide(text, (0, len(text)), parts)
    assert_nothing_lost(text, spans)
    assert (0, len(text)) not in spans


def test_dividing_prefers_a_clause_to_the_exact_middle():
    text = "one two three four, five six seven eight nine ten"
    assert pieces(text, divide(text, (0, len(text)), 2))[0] == "one two three four,"


def test_dotted_names_stay_whole():
    text = "Call Console.WriteLine on Report.PDF now. 好。好。"
    expected = ["Call Console.WriteLine on Report.PDF now.", "好。", "好。"]
    assert pieces(text, sentences(text, "en")) == expected


def test_a_false_break_in_a_translation_takes_no_segment_of_its_own():
    aligner = Aligner("Platz 19. Das war sein Rang. Er ging", "en")
    assert aligner.take(40, last=False) == ("Platz 19. Das war sein Rang.", "", True)
    assert aligner.take(40, last=False) == ("Er ging", " ", False)
    assert aligner.take(40, last=True) == ("", None, False)
