"""Keeps an amount of money in its currency, while the model words it as the language does."""

import re
from typing import NamedTuple

import regex


class Currency(NamedTuple):
    sign: str
    banned: tuple[str, ...]  # these can mean nothing else
    mention: re.Pattern[str]


# Models put one of these for another, since that is what translators often did.
_CURRENCIES = [
    Currency("€", ("€", "EUR", "euro", "euros"), re.compile(r"(?i)€|\beur(?:o(?!p)|\b)")),
    Currency(
        "$", ("$", "USD", "dollar", "dollars", "dolari"), re.compile(r"(?i)\$|usd|d[oó]ll?ar")
    ),
    Currency(
        "£", ("£", "GBP"), re.compile(r"(?i)£|gbp|pound|pfund|livre|\blir[eă]|libra|sterl|pond")
    ),
]
# Those whose words for them are above.
_LANGUAGES = frozenset(("de", "en", "es", "fr", "it", "nl", "pt", "ro"))
_SIGN = regex.compile(r"\p{Sc}")


def signs_in(text: str) -> set[str]:
    return set(_SIGN.findall(text))


def model_can_keep(signs: set[str]) -> bool:
    """With one currency, it is enough to ban the others."""
    return len(signs) == 1 and any(one.sign in signs for one in _CURRENCIES)


def other_currencies(text: str) -> list[str]:
    """The signs and names of those that the text does not mention."""
    return [word for one in _CURRENCIES if not one.mention.search(text) for word in one.banned]


def lost_currencies(source: str, output: str, language: str) -> list[str]:
    if language not in _LANGUAGES:
        return []
    return [
        one.sign for one in _CURRENCIES if one.sign in source and not one.mention.search(output)
    ]
