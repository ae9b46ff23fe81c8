"""Reads a document as blocks of plain text, and lays their translations back into it."""

import re
from collections.abc import Iterator
from enum import IntEnum

from livebeam_server.text.formats import plain
from livebeam_server.text.formats.block import Block, Laid, Link, Span

__all__ = [
    "Block",
    "InputFormat",
    "Laid",
    "Link",
    "Span",
    "is_quick_to_read",
    "read_blocks",
    "without_markup",
]

_SYNTAX_CHARACTER = re.compile(r"[^\w ,]|_|  ")


class InputFormat(IntEnum):
    """Numbered as in the proto."""

    TEXT = 1
    HTML = 2
    MARKDOWN = 3
    SUBTITLES = 4


def read_blocks(
    text: str, input_format: InputFormat, *, paragraphs: bool = False
) -> Iterator[Block]:
    # Each reader takes a while to compile its patterns, so it is imported when it is first needed.
    if input_format is InputFormat.HTML:
        from livebeam_server.text.formats.html import read_html

        return iter(read_html(text, paragraphs=paragraphs))
    if input_format is InputFormat.MARKDOWN:
        from livebeam_server.text.formats.markdown import MarkdownReader

        return iter(MarkdownReader(text).read())
    if input_format is InputFormat.SUBTITLES:
        from livebeam_server.text.formats.subtitles import read_subtitles

        return iter(read_subtitles(text))
    return iter(plain.read_paragraphs(text)) if paragraphs else plain.read_cells(text)


def is_quick_to_read(text: str) -> bool:
    """In a few milliseconds. Letters cost little, but each line or mark may start a block."""
    return len(text) <= 2000 and len(_SYNTAX_CHARACTER.findall(text)) <= 120


def without_markup(text: str, input_format: InputFormat) -> str:
    """The words of a piece of a document."""
    is_cue = input_format is InputFormat.SUBTITLES  # whose text has HTML's tags
    blocks = read_blocks(text, InputFormat.HTML if is_cue else input_format)
    return " ".join(block.text for block in blocks) or text
