from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.text.splitting import divide, is_blank, sentences

awkward = st.text(st.sampled_from('ab A.!?"(«。日😀é \n\r\t\u00a0\u2028\u200b\0'), max_size=60)


@pytest.fixture(params=[False, True], scope="module")
def protect(request):
    return request.param


def pieces(text, spans):
    return [text[start:end] for start, end in spans]


def spans_of(text, language="en", **options):
    return list(sentences(text, language, **options))


def assert_nothing_lost(text, spans):
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    assert all(is_blank(gap) for gap in pieces(text, list(pairwise(edges))[::2]))
    assert not any(is_blank(piece) or piece != piece.strip() for piece in pieces(text, spans))


def test_sentences_and_lines(protect):
    text = " Dr. Ng paid $3.50 😀. She left!\r\n\r\nA title\nThe end. "
    expected = ["Dr. Ng paid $3.50 😀.", "She left!", "A title", "The end."]
    assert pieces(text, spans_of(text, "en-GB", protect=protect)) == expected


@given(awkward, st.sampled_from(["en", "de", "ja", "zz", ""]))
def test_splitting_loses_nothing(protect, text, language):
    assert_nothing_lost(text, spans_of(text, language, protect=protect))


@pytest.mark.parametrize("unit", ["It is a cat. ", "word ", "x", '"', " ", ". ", "日本語。"])
def test_a_long_line_is_taken_a_window_at_a_time(protect, unit):
    text = unit * (20_000 // len(unit))
    spans = spans_of(text, protect=protect)
    assert_nothing_lost(text, spans)
    assert all(end - start <= 4000 for start, end in spans)
    if unit == "It is a cat. ":
        assert set(pieces(text, spans)) == {"It is a cat."}


@given(awkward.map(str.strip).filter(lambda text: len(text) > 1), st.integers(2, 9))
def test_dividing_loses_nothing_and_makes_progress(protect, text, parts):
    spans = divide(text, (0, len(text)), parts, protect=protect)
    assert_nothing_lost(text, spans)
    assert protect or (0, len(text)) not in spans


def test_dividing_prefers_a_clause_to_the_exact_middle():
    text = "one two three four, five six seven eight nine ten"
    assert pieces(text, divide(text, (0, len(text)), 2))[0] == "one two three four,"


def test_dotted_names_stay_whole(protect):
    text = "Call Console.WriteLine on Report.PDF now. 好。好。"
    expected = ["Call Console.WriteLine on Report.PDF now.", "好。", "好。"]
    assert pieces(text, spans_of(text, protect=protect)) == expected


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", '"It is shut. | Come back. | Do not be late."'),
        ("en", "(Tax is extra. | Ask us.) | He left."),
        ("en", "She said: “Go. | Now.” | ‘Yes. | No.’ | Fine."),
        ("en", '"Stop!" he said. | "No." | She left.'),
        ("en", 'He left (it was late. Very late) and saw "Stop! Or Else" again.'),
        ("en", "We asked Ms. Ng. | Run `a. B` or {{ x. Y }} now. | 🎂 Enjoy."),
        ("en", "red\tgreen"),
        ("fr", "Le président, M. Dupont, est parti. | M. Martin a parlé."),
        ("fr", "« Bonjour. | Salut. » | Il part."),
        ("ro", "Dl. Popescu a venit. | Dna. Ion a plecat."),
        ("de", "Er wohnt im 2. Stock. | Er war auf Platz 19. | Das war gut."),
        ("de", "„Es ist zu. | Komm morgen.“ | »Ja. | Gut.« | Ende."),
    ],
)
def test_protected_splitting(language, marked):
    text = marked.replace(" | ", " ")
    expected = marked.replace("\t", " | ").split(" | ")
    assert pieces(text, spans_of(text, language, protect=True)) == expected


def test_without_protection_a_quotation_stays_whole():
    assert spans_of('"It is shut. Come back."') == [(0, 24)]


def test_no_cut_falls_within_a_link_or_a_given_span():
    assert spans_of("Say Hi. Go now.", protect=True, verbatim=[(4, 10)]) == [(0, 15)]
    text = f"Read https://example.org/{'a' * 60} now"
    assert pieces(text, divide(text, (0, len(text)), 2, protect=True)) == ["Read", text[5:]]


@pytest.mark.parametrize("length", [3997, 4000, 4010, 6001, 20_030])
@pytest.mark.parametrize("before", ["", "See ", "word " * 700])
def test_no_segment_has_both_words_and_a_piece_of_a_very_long_run(before, length):
    text = f"{before}{'Q' * length} now"
    spans = spans_of(text, protect=True)
    assert_nothing_lost(text, spans)
    runs = [piece for piece in pieces(text, spans) if "Q" in piece]
    assert "".join(runs) == "Q" * length and min(map(len, runs)) >= 2000
