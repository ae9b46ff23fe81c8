"""The numbers and currencies that models get wrong, and how each language writes them."""

from functools import lru_cache
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError

from livebeam_server.text.languages.records import base_language, language_of
from livebeam_server.text.protection.verbatim import Kind, Verbatim, masked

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


class Currency(NamedTuple):
    sign: str
    banned: tuple[str, ...]  # these can mean nothing else
    mention: regex.Pattern[str]


# Models put one of these for another, since that is what translators often did.
_CURRENCIES = [
    Currency("€", ("€", "EUR", "euro", "euros"), regex.compile(r"(?i)€|\beur(?:o(?!p)|\b)")),
    Currency(
        "$", ("$", "USD", "dollar", "dollars", "dolari"), regex.compile(r"(?i)\$|usd|d[oó]ll?ar")
    ),
    Currency(
        "£", ("£", "GBP"), regex.compile(r"(?i)£|gbp|pound|pfund|livre|\blir[eă]|libra|sterl|pond")
    ),
]
_SIGN = regex.compile(r"\p{Sc}")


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
    if len(numbers := _DIGITS.findall(text)) != 1:
        return text
    theirs, ours = (_separators(base_language(tag)) for tag in (source_language, target_language))
    if not (theirs and ours):
        return text
    groups, decimal = _SPACES if theirs[0].isspace() else theirs[0], theirs[1]
    well_formed = rf"(?:\d{{1,3}}(?:[{groups}]\d{{3}})++|\d++)(?:[{decimal}]\d++)?"
    if not regex.fullmatch(well_formed, numbers[0]):
        return text
    swaps = dict.fromkeys(map(ord, groups), ours[0]) | {ord(decimal): ours[1]}
    return text.replace(numbers[0], numbers[0].translate(swaps))


@lru_cache(maxsize=256)
def _separators(language: str) -> tuple[str, str] | None:
    """Between the thousands, and before the fraction."""
    try:
        symbols = Locale(language).number_symbols["latn"]
    except (UnknownLocaleError, ValueError):
        return None
    return symbols["group"].replace("\u202f", "\xa0"), symbols["decimal"]  # more fonts have that


def signs_in(text: str) -> set[str]:
    return set(_SIGN.findall(text))


def model_can_keep(signs: set[str]) -> bool:
    """With one currency, it is enough to ban the others."""
    return len(signs) == 1 and any(one.sign in signs for one in _CURRENCIES)


def other_currencies(text: str) -> list[str]:
    """The signs and names of those that the text does not mention."""
    return [word for one in _CURRENCIES if not one.mention.search(text) for word in one.banned]


def lost_currencies(source: str, output: str, language: str) -> list[str]:
    if not language_of(language).known_currencies:
        return []
    return [
        one.sign for one in _CURRENCIES if one.sign in source and not one.mention.search(output)
    ]
