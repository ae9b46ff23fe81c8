"""Reads a document as blocks of plain text, and lays their translations back into it."""

from enum import Enum, auto

from livebeam_server.text.formats import plain
from livebeam_server.text.formats.block import Block, Blocks, Laid, Link, Span

__all__ = ["Block", "Blocks", "InputFormat", "Laid", "Link", "Span", "read_blocks"]


class InputFormat(Enum):
    TEXT = auto()
    HTML = auto()
    MARKDOWN = auto()
    SUBTITLES = auto()


def read_blocks(text: str, input_format: InputFormat, *, paragraphs: bool = False) -> Blocks:
    """The blocks in order, with a None wherever the caller may pause."""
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
