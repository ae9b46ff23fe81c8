"""Reads a document as blocks of plain text, and lays their translations back into it."""

from enum import Enum, auto

from livebeam_server.text.formats import plain
from livebeam_server.text.formats.block import Block, Blocks, Laid, Link, Span

__all__ = ["Block", "Blocks", "InputFormat", "Laid", "Link", "Span", "read_blocks"]


class InputFormat(Enum):
    TEXT = auto()


def read_blocks(text: str, input_format: InputFormat, *, paragraphs: bool = False) -> Blocks:
    """The blocks in order, with a None wherever the caller may pause."""
    return plain.read_paragraphs(text) if paragraphs else plain.read_cells(text)
