"""The numbers and currencies that models get wrong, and how each language writes them."""

from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError

from livebeam_server.text.languages.records import Language, base_language, language_of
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

# A number with one dot is a version after a name or a word such as "version", or where it counts
# nothing in a sentence about software. These words are English: elsewhere few decimals have dots.
_DOTTED = regex.compile(r"(?<![\w.,\p{Sc}])(?<!\p{Sc} )(v?)\d{1,4}+\.(?:\d{1,2}+|x)(?![.,]?\d)")
_NAMED = regex.compile(
    r"(?r)(?:(?i:version|release|build|revision|firmware|kernel|section|chapter|figure|table)s?:?"
    r"|\b(?!(?:The|An?|In|At|On|By|To|Of|For|With|From|About|Around|Only|Nearly|Almost|Over|Just"
    r"|Some|Another|After|Add|Use|Take|Wait|Rated|[A-Z][a-z]+day|EUR|USD|GBP|CHF)\b)"
    r"\w*\p{Lu}[\w+#]*|[<>~^=]=) ?"
)
_UNIT = regex.compile(
    r"\s?[%°]|[\s-]?(?:[mb]illion|trillion|per|percent\w*|times|point|star|degree|magnitude|year"
    r"|month|week|day|hour|minute|second|mile|met(?:er|re)|kilo\w+|inch(?:es)?|feet|foot|pound|ton"
    r"|tonne|lit(?:er|re)|euro|dollar|[kcm]?[mgl]|bn|[ap]\.?m|[kKMGT](?:i?B|Hz|W))s?\b"
)
_SOFTWARE = regex.compile(
    r"(?i)\b(?:version|releas|support|upgrad|downgrad|updat|install|compatib|deprecat|migrat)"
    r"|\b(?:or|and) (?:later|newer|older|earlier)\b|\b(?:since|(?:fixed|added|removed|new) in) \d"
)
_COUNTS_NOTHING = regex.compile(
    r"\s?(?:[^\w\s]|$)| (?:or|and|to|is|was|are|were|has|will|in|on|with|but|for|from|if)\b"
)
_LINK = regex.compile(r",? (?:or|and|to) |, |\s?[-–/]\s?")
_FOLLOWING_WORDS = regex.compile(r"(?: \p{L}++(?![(/\w])){1,4}")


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


def find_versions(text: str) -> list[Verbatim]:
    """Such as the 1.8 that a model would make 1,8."""
    found: list[Verbatim] = []
    dotted = list(_DOTTED.finditer(text)) if _has_number(text) else []
    is_about_software = dotted and _SOFTWARE.search(text)
    for number in dotted:
        start, end = number.span()
        if _UNIT.match(text, end):
            continue
        is_version = (
            number[1]
            or number[0].endswith("x")
            or _NAMED.match(text, max(start - 40, 0), start)
            or (found and _LINK.fullmatch(text, found[-1].end, start))
            or (is_about_software and _COUNTS_NOTHING.match(text, end))
        )
        if is_version:
            found.append(Verbatim(start, end))
    return found


def counts_one(placeholder: str, rest: str, language: Language) -> bool:
    """Whether the words after a count are a singular, as in "%d new file was found"."""
    following = _FOLLOWING_WORDS.match(rest)
    if not (following and language.plural_word) or placeholder.endswith("f"):
        return False
    ends = (*language.phrase_openers.split(), *language.after_counted.split())
    words = list(takewhile(lambda word: word not in ends, following[0].lower().split()))
    nouns = [word for word in words if not regex.fullmatch(language.no_noun, word)]
    return bool(nouns) and not any(regex.fullmatch(language.plural_word, word) for word in words)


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
