"""The numbers that models get wrong, and how each language writes them."""

from functools import cache

import regex

from livebeam_server.text.languages.letters import base_language
from livebeam_server.text.protection.verbatim import Kind, Verbatim, masked

# Between the thousands, and before the fraction.
_SEPARATORS = {
    language: separators
    for separators, languages in {
        (",", "."): "en he hi ja ko ms ta th zh",
        (".", ","): "ca da de el es hr id is it nl pt ro sl sr tr vi",
        ("\xa0", ","): "bg cs et fi fr hu lt lv nb no pl ru sk sv uk",
    }.items()
    for language in languages.split()
}
_SPACES = " \xa0\u202f"
_NUMBER = r"\d++(?:[.,\xa0\u202f]\d++){0,20}+"
_AMOUNT = regex.compile(
    rf"(?:\b[A-Z]{{1,2}})?\p{{Sc}} ?{_NUMBER}(?:(?:[kKmMbB]|bn|mn|tn)\b)?"
    rf"|(?<![\d.,\xa0\u202f]){_NUMBER}\s?\p{{Sc}}(?! ?\d)"
)
# Telephone numbers and dates. Then such as 10³ and 1½, and long numbers.
_FRAGILE = regex.compile(
    rf"""
    (?=[\d\p{{No}}+(⁺⁻])(?<![\d.,])(?:
      (?P<NAME> \+\d{{1,3}}+(?:[\ -]\(?\d{{1,8}}+\)?){{2,6}}+ | \(\d{{3}}\)\ ?\d{{3}}-\d{{4}}
        | \b\d{{1,8}}+(?:-\d{{1,8}}+){{2,8}}+ | \b\d{{3}}-\d{{4}}\b
        | \b\d{{1,4}}+/\d{{1,2}}+/\d{{1,4}}+ )
    | (?P<COUNT> (?:{_NUMBER}\ ?)?[⁺⁻]?\p{{No}}[\p{{No}}⁄]*+
        | (?=\d{{5}}|\d++[.,\xa0\u202f]\d{{3}}){_NUMBER}(?:[eE][-+]?\d++)?
        | \b\d{{1,3}}+(?:\ \d{{3}}\b){{2,}}+ )
    )""",
    regex.VERBOSE,
)
_has_number = regex.compile(r"\p{N}").search
_DIGITS = regex.compile(rf"\d++(?:[.,]\d++|[{_SPACES}]\d{{3}}\b)*+")


def find_numbers(text: str, *, amounts: bool) -> list[Verbatim]:
    """The long ones, and amounts of money if asked. A model may reword the short ones."""
    if not _has_number(text):
        return []
    found = [Verbatim(*amount.span()) for amount in _AMOUNT.finditer(text)] if amounts else []
    numbers = _FRAGILE.finditer(masked(text, found, "\0"))
    return found + [
        Verbatim(*one.span(), Kind.NAME if one["NAME"] else Kind.COUNT) for one in numbers
    ]


def localised(text: str, source_language: str, target_language: str) -> str:
    """With the target's separators, if it holds one number that is well formed in the source's."""
    theirs, ours = (
        _SEPARATORS.get(base_language(tag)) for tag in (source_language, target_language)
    )
    numbers = _DIGITS.findall(text)
    if not (theirs and ours and len(numbers) == 1 and _well_formed(*theirs).fullmatch(numbers[0])):
        return text
    groups = _SPACES if theirs[0].isspace() else theirs[0]
    swaps = dict.fromkeys(map(ord, groups), ours[0]) | {ord(theirs[1]): ours[1]}
    return text.replace(numbers[0], numbers[0].translate(swaps))


@cache
def _well_formed(group: str, decimal: str) -> regex.Pattern[str]:
    group = _SPACES if group.isspace() else group
    return regex.compile(rf"(?:\d{{1,3}}(?:[{group}]\d{{3}})++|\d++)(?:[{decimal}]\d++)?")
