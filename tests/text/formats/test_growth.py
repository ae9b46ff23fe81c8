"""A reader's work grows no faster than the text."""

import sys

import pytest

from livebeam_server.text.formats import InputFormat, is_quick_to_read, read_blocks

AWKWARD = [
    *("a", "\n", "<a ", '<a b="', "<code>a</p>\n\n", "<i>a</i>"),
    *("[](", "[a] ", "*a ", "a_ *b", "` ``"),
]
CUE = "00:00:01,000 --> 00:00:02,000\n"


def calls_to_read(text, input_format):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    read_blocks(CUE, input_format)  # which imports the reader
    sys.setprofile(count)
    try:
        list(read_blocks(CUE + text, input_format, paragraphs=True))
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("input_format", InputFormat)
def test_awkward_text_is_read_in_linear_work(input_format):
    for unit in AWKWARD:
        short, long = (calls_to_read(unit * n, input_format) for n in (200, 800))
        assert long < 5 * short, unit


@pytest.mark.parametrize("input_format", InputFormat)
def test_a_text_that_is_called_quick_takes_little_work(input_format):
    assert is_quick_to_read("The house is small, but the garden is big. " * 40)
    for unit in (*AWKWARD, "a\n\n", "a  "):
        text = unit * 1000
        while not is_quick_to_read(text):
            text = text[: len(text) * 9 // 10]
        assert calls_to_read(text, input_format) < 10_000, unit
