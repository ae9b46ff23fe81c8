"""Reads a document as blocks of plain text, and lays their translations back into it."""

from enum import IntEnum

from livebeam_server.text.formats import plain
from livebeam_server.text.formats.block import Block, Laid, Link, Reading, Span

__all__ = ["Block", "InputFormat", "Laid", "Link", "Reading", "Span", "read", "without_markup"]


class InputFormat(IntEnum):
    """Numbered as in the proto."""

    TEXT = 1
    HTML = 2
    MARKDOWN = 3
    SUBTITLES = 4


def read(
    text: str,
    input_format: InputFormat,
    *,
    paragraphs: bool = False,
    languages: tuple[str, str] = ("", ""),
) -> Reading:
    reading = Reading(text, languages)
    # Each reader takes a while to import, so that waits until it is first needed.
    if input_format is InputFormat.HTML:
        from livebeam_server.text.formats.html import read_html

        read_html(reading, paragraphs=paragraphs)
    elif input_format is InputFormat.MARKDOWN:
        from livebeam_server.text.formats.markdown import read_markdown

        read_markdown(reading)
    elif input_format is InputFormat.SUBTITLES:
        from livebeam_server.text.formats.subtitles import read_subtitles

        read_subtitles(reading)
    elif paragraphs:
        plain.read_paragraphs(reading)
    else:
        plain.read_cells(reading, (0, len(text)))
    return reading


def without_markup(text: str, input_format: InputFormat) -> str:
    """The words of a piece of a document."""
    is_cue = input_format is InputFormat.SUBTITLES  # whose text has HTML's tags
    blocks = read(text, InputFormat.HTML if is_cue else input_format).blocks
    return " ".join(block.text for block in blocks) or text
