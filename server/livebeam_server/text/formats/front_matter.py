"""The YAML or TOML at the top of a Markdown page, of which readers see only a few values."""

import re
from collections.abc import Iterator

import yaml

from livebeam_server.text.formats.block import Reading, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.tokens import add_aside, syntax_with, tokens_of

_front_matter = re.compile(
    r"\ufeff?(?P<fence>---|\+\+\+)[ \t]*\r?\n"
    r"(?=(?:\s*+#[^\n]*+)*+\s*+(?:[\w\"' .-]{1,99}(?::\s| ?=)|\[[\w.]+\]\s))"
    r"(?P<entries>.*?\n)(?:---|\+\+\+|\.\.\.)[ \t]*(?=[\r\n]|\Z)",
    re.DOTALL,
).match
_SHOWN = "(?i:title|subtitle|linkTitle|sidebar_label|description|summary|excerpt)"
# No TOML library gives offsets.
_TOML_ENTRY = re.compile(
    rf"""^{_SHOWN}[ \t]*=[ \t]*(?P<quote>(["'])(?:\2\2)?)(?P<value>(?:\\.|.)*?)(?P=quote)""",
    re.MULTILINE | re.DOTALL,
)
_is_no_text = re.compile(r"(?i:null|true|false|[\W\d_]*)").fullmatch
_TEXT = r"(?P<wrap>[\r\n]\s*)|.[^\\'\r\n]*"
_IN_DOUBLE_QUOTES = {'"': '\\"', "\\": "\\\\"}
# For each style of string: its tokens, and how a translation's characters are written in it.
_STYLES = {
    '"': (
        r"""(?P<escaped>\\["\\/])|(?P<space>\\[nt]|\\\s+)"""
        r"|(?P<coded>\\x[\da-fA-F]{2}|\\u(?![dD][89a-fA-F])[\da-fA-F]{4})"
        rf"|(?P<verbatim>(?:\\[uU][\da-fA-F]{{4,8}})+|\\.)|{_TEXT}",
        _IN_DOUBLE_QUOTES,
    ),
    "'": (rf"(?P<escaped>'')|{_TEXT}", {"'": "''"}),
    "literal": (_TEXT, {"'": "’"}),  # TOML's, which has no way to write an apostrophe
    "block": (_TEXT, {}),
    "plain": (_TEXT, _IN_DOUBLE_QUOTES),
}


def read_front_matter(builder: Builder) -> int:
    """Returns where it ends."""
    reading = builder.reading
    if not (whole := _front_matter(reading.source)):
        return int(reading.source.startswith("\ufeff"))
    find_values = _yaml_values if whole["fence"] == "---" else _toml_values
    for style, span in find_values(reading, whole.span("entries")):
        if style == "plain":  # a translation may hold a colon, or be a word such as "No"
            reading.quote(span, _IN_DOUBLE_QUOTES)
        pattern, spellings = _STYLES[style]
        tokens = tokens_of(re.compile(pattern), reading.source, span)
        add_aside(builder, tokens, syntax_with(spellings))
    return whole.end()


def _yaml_values(reading: Reading, entries: Span) -> Iterator[tuple[str, Span]]:
    source, offset = reading.source, entries[0]
    try:
        tokens = list(yaml.scan(source[offset : entries[1]]))
    except yaml.YAMLError:
        reading.omit(entries, "the front matter is not valid YAML")
        return
    for key, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_key = isinstance(colon, yaml.ValueToken) and not key.start_mark.column
        if not (is_key and re.fullmatch(_SHOWN, str(getattr(key, "value", "")))):
            continue
        start, end = offset + value.start_mark.index, offset + value.end_mark.index
        if not isinstance(value, yaml.ScalarToken):
            if not isinstance(value, yaml.KeyToken | yaml.BlockEndToken):  # or there is no value
                reading.omit((start, source.index("\n", start)), "it is not a plain string")
        elif value.style in ("|", ">"):
            yield "block", (source.index("\n", start), end)
        elif value.style:
            yield value.style, (start + 1, end - 1)
        elif not _is_no_text(value.value):
            yield "plain", (start, end)


def _toml_values(reading: Reading, entries: Span) -> Iterator[tuple[str, Span]]:
    for entry in _TOML_ENTRY.finditer(reading.source, *entries):
        yield '"' if entry[2] == '"' else "literal", entry.span("value")
