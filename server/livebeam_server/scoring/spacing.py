"""Puts spaces around the characters that are tokens by themselves.

The tokenizers 13a, intl and zh were published as chains of substitutions. Each chain comes down to
the one pass here, over its own table of character classes.
"""

from collections.abc import Mapping

PLAIN = 0
ALONE = 1  # always a token by itself
MARK = 2  # a token by itself, except inside a number
DIGIT = 3
DASH = 4  # a token by itself after a digit


def class_table(members: Mapping[int, str]) -> bytes:
    """Each code point's class, from each class's characters. Those past its end are PLAIN."""
    table = bytearray(1 + ord(max("".join(members.values()))))
    for character_class, characters in members.items():
        for character in characters:
            table[ord(character)] = character_class
    return bytes(table)


def space_out_in_python(text: str, classes: bytes, /) -> str:
    kinds = [classes[code] if code < len(classes) else PLAIN for code in map(ord, text)]
    pieces = list(text)
    # Whether the previous character holds on to a mark that follows it. A digit does, and so does
    # the start of the text. In a run of marks every second one does, since the published rule
    # consumes characters in pairs.
    holds = True
    for i, kind in enumerate(kinds):
        if kind == PLAIN:
            holds = False
            continue
        if kind == MARK:
            alone = not holds or (i + 1 < len(kinds) and kinds[i + 1] != DIGIT)
            holds = not holds
        else:
            alone = kind == ALONE or (kind == DASH and i > 0 and kinds[i - 1] == DIGIT)
            holds = kind == DIGIT
        if alone:
            pieces[i] = f" {text[i]} "
    return "".join(pieces)


try:
    from livebeam_server.native._ngrams import space_out
except ImportError:
    space_out = space_out_in_python

__all__ = ["ALONE", "DASH", "DIGIT", "MARK", "class_table", "space_out"]
