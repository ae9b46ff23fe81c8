"""Maps models' and users' language codes to one form of BCP 47, and says which do for which.

langcodes is imported on first use, so that a model with only two-letter codes starts without it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

# The source language of a model that reads any.
ANY_LANGUAGE = "mul"
MAX_TAG_LENGTH = 64
_ANY_SCRIPT = "-*"

# Where models use a code otherwise than the registry does. For example, NLLB has both Twi and Akan,
# which the registry merges, and OPUS-MT has its own code for Brazilian Portuguese.
_MODELS_USAGE = {
    **{"tw": "tw", "twi": "tw", "prs": "prs", "tl": "tl", "tgl": "tl", "fil": "tl"},
    **{"fuv": "ff", "pbt": "ps", "quy": "qu", "ns": "nso", "pob": "pt-BR"},
}
_RETIRED = {"bh", "in", "iw", "ji", "jw", "mo", "sh"}
_TWINS = {"no": "nb", "nb": "no"}


def language_tag(code: str) -> str:
    """zho_hant gives zh-Hant, and PT-br gives pt-BR. What is no tag is only put in lower case."""
    code = code.lower().replace("_", "-")
    if len(code) == 2 and code not in _RETIRED:
        return _MODELS_USAGE.get(code, code)

    from langcodes import Language

    language, hyphen, rest = code.partition("-")
    try:
        if language in _MODELS_USAGE:
            return Language.get(_MODELS_USAGE[language] + hyphen + rest, normalize=False).to_tag()
        return Language.get(code).prefer_macrolanguage().to_tag()
    except ValueError:
        return code


def script_of(tag: str) -> str:
    """The script that the tag names, or else the likeliest: Cyrl for sr, and Latn for sr-ME."""
    from langcodes import Language

    try:
        return Language.get(tag).maximize().script or ""
    except ValueError:
        return ""


def tokens_by_tag(controls: Mapping[str, int], pattern: re.Pattern[str]) -> dict[str, int]:
    """The tokens whose names match, by the tag of the code in the pattern's group.

    A language that the model has only in its usual script goes by its bare code: kor_Hang is ko.
    """
    tokens: dict[str, int] = {}
    for name, token in controls.items():
        if found := pattern.fullmatch(name):
            tokens.setdefault(language_tag(found[found.lastindex or 0]), token)
    languages = {tag: tag.partition("-")[0] for tag in tokens}
    forms = Counter(languages.values())
    return {
        language if forms[language] == 1 and is_in_usual_script(tag) else tag: tokens[tag]
        for tag, language in languages.items()
    }


def is_in_usual_script(tag: str) -> bool:
    script, usual = script_of(tag), script_of(tag.partition("-")[0])
    return script == usual or (script, usual) == ("Hang", "Kore")  # Kore is Hangul with Han


def fallbacks(code: str) -> Iterator[str]:
    """The tags that would do, best first: de-CH falls back to de, but sr-Latn not to sr.

    A bare language stands for its usual script, so a tag that names another one stops short of it.
    Chinese is the exception, since models that say zh read both of its scripts.
    """
    yield (tag := language_tag(code))  # which mostly does, and then langcodes is never imported
    yield from (other for other in _wider(tag) if other != tag)


def is_same_language(spoken: str, target: str) -> bool:
    tags = list(fallbacks(spoken[:MAX_TAG_LENGTH]))
    return any(matching(tags, tag) for tag in fallbacks(target))


def _wider(tag: str) -> list[str]:
    from langcodes import Language

    try:
        asked = Language.get(tag, normalize=False)
    except ValueError:
        return []  # a model of one's own may call its languages anything
    language, *subtags = tag.split("-")
    tags = ["-".join([language, *subtags[:count]]) for count in range(len(subtags), 0, -1)]
    in_script = f"{language}-{script_of(tag)}"
    bare = [language, _TWINS.get(language, language)]
    if is_in_usual_script(tag):
        tags += [f"{language}-{asked.territory}"] * bool(asked.territory) + [*bare, in_script]
    else:
        tags += [in_script] + bare * (not asked.script or language == "zh")
    if not asked.script:
        tags += [f"{language}-{script_of(language)}", language + _ANY_SCRIPT]
    return list(dict.fromkeys(tags))


def matching(offered: list[str], fallback: str) -> list[str]:
    """The offered tags that fit one of the `fallbacks`. An empty one takes them all."""
    if fallback.endswith(_ANY_SCRIPT):
        start = fallback.removesuffix("*")
        return [tag for tag in offered if tag.startswith(start) and tag[len(start) :].istitle()]
    return [tag for tag in offered if fallback in ("", tag)]
