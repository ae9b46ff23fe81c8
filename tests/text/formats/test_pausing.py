"""Readers run on the event loop, so they pause often, and their work grows with the text."""

import sys

import pytest

from livebeam_server.text.formats import InputFormat, read_blocks

AWKWARD = [
    "a",
    "\n",
    "<a ",
    '<a b="',
    "<code>a</p>\n\n",
    "<i>a</i>",
    "[](",
    "[a] ",
    "*a ",
    "a_ *b",
    "` ``",
]
CUE = "00:00:01,000 --> 00:00:02,000\n"


def calls_between_pauses(text, input_format):
    counts = [0]

    def count(frame, event, argument):
        counts[-1] += event in ("call", "c_call")

    blocks = read_blocks(CUE + text, input_format, paragraphs=True)
    sys.setprofile(count)
    try:
        for _ in blocks:
            counts.append(0)
    finally:
        sys.setprofile(None)
    return counts


@pytest.mark.parametrize("input_format", InputFormat)
def test_awkward_text_is_read_in_short_slices_and_linear_work(input_format):
    for unit in AWKWARD:
        short, long = (calls_between_pauses(unit * n, input_format) for n in (200, 800))
        assert sum(long) < 5 * sum(short), unit
        assert max(long) < 10_000, unit


@pytest.mark.parametrize("input_format", InputFormat)
@pytest.mark.parametrize("start", ["", "<!--", "<script>", "```\n"])
def test_one_long_run_is_scanned_with_pauses(input_format, start):
    assert len(calls_between_pauses(start + "a" * 400_000, input_format)) > 10
