"""A reader's work grows no faster than the text."""

import sys

import pytest

from livebeam_server.text.formats import InputFormat, read

AWKWARD = [
    *("a", "\n", "<a ", '<a b="', "<code>a</p>\n\n", "<i>a</i>"),
    *("[](", "[a] ", "*a ", "a_ *b", "` ``"),
    *("<li><b>a", "<img alt=a>", "![", "> "),
]
CUE = "00:00:01,000 --> 00:00:02,000\n"


def calls_to_read(text, input_format):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    read(CUE, input_format)  # which imports the reader
    sys.setprofile(count)
    try:
        read(CUE + text, input_format, paragraphs=True)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("input_format", InputFormat)
def test_awkward_text_is_read_in_linear_work(input_format):
    for unit in AWKWARD:
        short, long = (calls_to_read(unit * n, input_format) for n in (100, 400))
        assert long < 5 * short, unit
