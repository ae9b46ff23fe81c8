"""Finds what must not be translated, by its form alone.

Every pattern here is linear: each repeat is possessive, and either bounded or anchored on its left.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from livebeam_server.text.words import IDEOGRAPHS


class Kind(IntEnum):
    NAME = auto()  # a link, a path, code or a placeholder: it acts as a noun
    COUNT = auto()  # a number, or a placeholder for one
    ORNAMENT = auto()  # an emoji, a symbol, a colour code or a tag: no part of the grammar


class Verbatim(NamedTuple):
    start: int
    end: int
    kind: Kind = Kind.NAME


_COLOUR_CODE = r"\x1b\[[0-?]{0,40}+[ -/]?[@-~]|\x1b\][^\x07\x1b]*+(?:\x07|\x1b\\)|\x1b\(B"
_PRINTF = r"%(?:\d{1,2}\$|\(\w{1,64}+\))?[-+#0']{0,3}+(?:\d{1,3}+|\*)?(?:\.\d{1,3}+)?[hlzjt]{0,2}+"
_PICTURE = r"[\p{So}\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Co}--°]"
_DELIMITED = regex.compile(
    rf"""
    (?![A-Za-z](?<=[A-Za-z0-9].)|[\s.,"'(])(?:
      (?P<ORNAMENT> {_COLOUR_CODE}
        | </?[A-Za-z0-9][\w:-]*+(?:\s++[\w:-]++=[^<>]*+)?\s?/?>
        | [\d\#*]\ufe0f?\u20e3
        | (?:{_PICTURE}[\ufe0e\ufe0f\u200d\U000e0020-\U000e007f]*+)++
        | (?<!\S)(?:[:;]-?[()DP]|<3|:[a-z][a-z0-9_+-]{{1,30}}+:)(?![^\s.,!?])
        | (?=\\[nrt])(?<![:\\]\w{{0,40}})(?:\\[nrt])++(?![a-z_]) | (?:\\[nrt])++$ )
    | (?P<COUNT> (?<!\d){_PRINTF}[diuf]
        | \{{{{1,2}}\s?(?i:n|(?:\w{{1,20}}?)?(?:count|number|total)|num\w{{0,20}}+)\s?\}}{{1,2}}+ )
    | (?P<NAME> (?<!`)`{{1,3}}+[^`]++`{{1,3}}+
        | [$%\#]?\{{(?:[^{{}}]++|\{{(?:[^{{}}]++|\{{[^{{}}]*+\}})*+\}})*+\}}
        | %[A-Z_]{{2,40}}+% | (?<!\d){_PRINTF}[sxXeEgGcpr@] | %% | %\d{{1,2}}+
        | \$(?:[A-Za-z_]\w*+|\([\w\ .-]{{1,64}}+\))
        | &(?:[a-z]{{2,8}}+|\#\d{{1,7}}+|\#x\p{{AHex}}{{1,6}}+);
        | (?P<link> (?<![A-Za-z0-9])(?i:[a-z][a-z0-9+]{{1,15}}+://|www\.|mailto:|tel:(?=[+\d]))
            [^\s<>"“”„«»`\x1b{IDEOGRAPHS}]++ ) ) )
    """,
    regex.VERBOSE | regex.VERSION1,
)
# Most sentences have none of this, which is far quicker to find.
_may_be_delimited = re.compile(r"[^A-Za-z0-9 ,.'\"()?!’“”-]|[wW]{3}\.").search
_CHUNK = regex.compile(rf"(?V1)[^\s\0\"“”„«»…—–{IDEOGRAPHS}]++")
# Most words are only letters or only digits, which is quicker to see than that they are no code.
_PLAIN = r"(?:(?![a-z]{2,}+[A-Z])[^\W\d_]{0,64}+|\d{1,64}+)[.,]?"
_is_plain = re.compile(_PLAIN).fullmatch
_plain_words: Any = re.compile(rf"(?:{_PLAIN}(?: |\Z))*+", re.ASCII).match  # always matches
_is_code = regex.compile(
    r"""
    \w@\w | ^[@\#][^\W\d] | ^\#\p{AHex}{6}$              # addresses, handles and hashtags
    | ^(?:~|\.{1,2})?/[\w.] | \w\\|\\\w | ^[\w-]++/$     # paths
    | ^(?!(?:s?he|hi[sm]|her|yes|on|day|read|low|small)/)(?=.*[a-z]{2})
      [a-z0-9.-]++(?:/[a-z0-9.-]++){2}                   # but not he/she/they
    | [A-Za-z0-9]{2}\.[a-z][a-z0-9] | ^\*?\.[a-z]{2}     # domains, files and dotted names
    | ^[a-z]\.[a-z]{2,4}$ | [a-z]{2}\.(?:[A-Z]{2}|[A-Z][a-z]++[A-Z]|[ch]$)
    | ^v?\d++\.\d++\.\d                                  # versions and IP addresses
    | [^\W_]_++[^\W_] | ^__\w++$ | ^[a-z]{2,}+[A-Z][a-z] # identifiers
    | \w\(\) | \w(?:::|->|[=<>^~|])[\w/'] | ^--[a-z] | ^-[a-zA-Z]$
    | ^(?=.*\d.*\d)(?=.*[a-f]\d|.*\d[a-f]\d)[\da-f-]{7,}+$   # hashes
    | ^[A-Z]{1,8}+-?\d{4}                                # serial numbers
    """,
    regex.VERBOSE,
).search
_LONGEST_WORD = 64
_PAIRS = {")": "(", "]": "[", "}": "{"}


def find_verbatim(text: str, given: Iterable[tuple[int, int]] = ()) -> list[Verbatim]:
    """In order, and without overlaps. `given` are spans that the document's format has marked."""
    found = [Verbatim(*span) for span in given]
    for match in _DELIMITED.finditer(masked(text, found, " ")) if _may_be_delimited(text) else ():
        start, end = match.span()
        if match["link"]:
            end = start + len(_without_closers(match[0]))
        found.append(Verbatim(start, end, Kind[match.lastgroup or ""]))
    found = joined(found)
    return joined([*found, *_code(masked(text, found, "\0"))])


def joined(spans: Iterable[Verbatim]) -> list[Verbatim]:
    """Sorted, with those that touch or overlap made one."""
    merged: list[Verbatim] = []
    for span in sorted(spans, key=itemgetter(0)):
        if merged and span.start <= (last := merged[-1]).end:
            kind = last.kind if last.kind is span.kind else Kind.NAME
            merged[-1] = Verbatim(last.start, max(last.end, span.end), kind)
        else:
            merged.append(span)
    return merged


def masked(text: str, spans: Iterable[Verbatim], mask: str) -> str:
    pieces, position = [], 0
    for start, end, _ in spans:
        pieces += [text[position:start], mask * (end - start)]
        position = end
    return "".join(pieces) + text[position:]


def as_prose(text: str, spans: Sequence[Verbatim]) -> str:
    """With spaces for ornaments, and the other spans as words."""
    ornaments = [span for span in spans if span.kind is Kind.ORNAMENT]
    return masked(masked(text, spans, "X"), ornaments, " ")


def prose_length(text: str, given: Iterable[tuple[int, int]] = ()) -> int:
    """Without its long links, code and runs, each of which the model sees as one short word."""
    sizes = (end - start for start, end, _ in find_verbatim(text, given))
    return len(text) - sum(size for size in sizes if size > _LONGEST_WORD)


def _code(text: str) -> Iterator[Verbatim]:
    position = 0
    while chunk := _CHUNK.search(text, _plain_words(text, position).end()):
        position = chunk.end()
        if _is_plain(chunk[0]):
            continue
        opened = chunk[0].lstrip("([‘'¿¡")
        word = _without_closers(opened.removeprefix("**")).removesuffix("'s").removesuffix("’s")
        start = chunk.end() - len(opened.removeprefix("**"))
        # A run this long is no word of any language that has spaces.
        if word.isascii() if len(word) > _LONGEST_WORD else _is_code(word):
            yield Verbatim(start, start + len(word))


def _without_closers(word: str) -> str:
    """Without the sentence's punctuation, or a bracket that was opened before the word."""
    if word[-1:].isalnum():
        return word
    unopened = {closer: word.count(closer) - word.count(_PAIRS[closer]) for closer in _PAIRS}
    end = len(word)
    while end and ((last := word[end - 1]) in ".,;:!?'’*…" or unopened.get(last, 0) > 0):
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return word[:end]
