from itertools import chain
from types import SimpleNamespace

import pytest

from livebeam_server.text.alignment import Attention, token_links, token_spans, word_sources


@pytest.mark.parametrize(
    ("text", "pieces", "covered"),
    [
        ("A  fine\xad day", [b" A", b" fi", b"ne", b" day"], ["A", "fi", "ne", "day"]),
        ("ﬁne e\u0301te\u0301", [b" fine", " été".encode()], ["ﬁne", "e\u0301te\u0301"]),
        ("to 北京市中心 to", [b" to", b" ", b"", b" to"], ["to", "北", "北", "to"]),
        ("a 字b", [b"a", b" \xe5", b"\xad\x97", b"b"], ["a", "字", "字", "b"]),
    ],
)
def test_tokens_are_found_in_the_text_however_it_was_normalised(text, pieces, covered):
    spans = token_spans(text, range(len(pieces)), SimpleNamespace(pieces=pieces))
    assert [text[start:end] for start, end in spans] == covered


def test_a_word_comes_from_whole_words_and_a_compound_from_several():
    source = 'Hi. The "labour market" grew.'
    spans = [(4, 7), (9, 12), (12, 15), (16, 22), (24, 28), (28, 29)]
    attention = {
        "Der": [(0, 0.8), (3, 0.1)],
        " Arbeits": [(2, 0.7), (0, 0.0)],
        "markt": [(3, 0.8), (4, 0.1)],
        " wuchs": [(4, 0.3), (5, 0.1)],
        ".": [(0, 0.9), (5, 0.1)],
    }
    flat = Attention(*zip(*chain(*attention.values()), strict=True))
    links = token_links(list(attention), flat, spans)
    found = word_sources([(0, 3), (4, 16), (17, 23), (24, 25)], links, source, (4, 29))
    assert [span and source[slice(*span)] for span in found] == [
        "The",
        "labour market",
        "grew",
        None,
    ]
