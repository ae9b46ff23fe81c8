"""Reads a document as blocks of plain text, and lays their translations back into it."""

from collections.abc import Iterator
from enum import IntEnum

from livebeam_server.text.formats import plain
from livebeam_server.text.formats.block import Block, Blocks, Laid, Link, Span

__all__ = [
    "Block",
    "Blocks",
    "InputFormat",
    "Laid",
    "Link",
    "Span",
    "read_blocks",
    "without_markup",
]


class InputFormat(IntEnum):
    """Numbered as in the proto."""

    TEXT = 1
    HTML = 2
    MARKDOWN = 3
    SUBTITLES = 4


def read_blocks(
    text: str, input_format: InputFormat, *, paragraphs: bool = False
) -> Iterator[Block]:
    return filter(None, _read(text, input_format, paragraphs))


def _read(text: str, input_format: InputFormat, paragraphs: bool) -> Blocks:
    # Each reader takes a while to compile its patterns, so it is imported when it is first needed.
    if input_format is InputFormat.HTML:
        from livebeam_server.text.formats.html import HtmlReader

        return HtmlReader(text, paragraphs=paragraphs).read((0, len(text)))
    if input_format is InputFormat.MARKDOWN:
        from livebeam_server.text.formats.markdown import MarkdownReader

        return MarkdownReader(text).read()
    if input_format is InputFormat.SUBTITLES:
        from livebeam_server.text.formats.subtitles import read_subtitles

        return read_subtitles(text)
    return plain.read_paragraphs(text) if paragraphs else plain.read_cells(text)


def without_markup(text: str, input_format: InputFormat) -> str:
    """The words of a piece of a document."""
    is_cue = input_format is InputFormat.SUBTITLES  # whose text has HTML's tags
    blocks = read_blocks(text, InputFormat.HTML if is_cue else input_format)
    return " ".join(block.text for block in blocks) or text
