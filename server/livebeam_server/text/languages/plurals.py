"""Which numbers take which plural form, from Unicode's CLDR."""

from collections.abc import Mapping
from functools import lru_cache

from babel import Locale, UnknownLocaleError

from livebeam_server.text.languages.records import base_language

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# The best examples come first: models write small numbers as words.
_NUMBERS = (*range(13, 112), *range(12, -1, -1))


@lru_cache(maxsize=256)
def numbers_by_category(language: str, *, ordinal: bool = False) -> Mapping[str, list[int]]:
    """Examples for each form that the language has. An unknown language counts as English does."""
    try:
        locale = Locale(base_language(language))
    except (UnknownLocaleError, ValueError):
        locale = Locale("en")
    rule = locale.ordinal_form if ordinal else locale.plural_form
    # A form for fractions or millions has no example, and is most like that of a few things.
    return {
        category: [n for n in _NUMBERS if rule(n) == category] or [22]
        for category in CATEGORIES
        if category in rule.tags or category == "other"
    }
