"""Which of a model's languages would do for the one that a request names."""

from collections.abc import Iterator

from livebeam_server.text.languages.tags import is_in_usual_script, language_tag, script_of

MAX_TAG_LENGTH = 64
_ANY_SCRIPT = "-*"
_MAX_REMEMBERED_TAGS = 4096
_TWINS = {"no": "nb", "nb": "no"}


def fallbacks(code: str) -> Iterator[str]:
    """The tags that would do, best first: de-CH falls back to de, but sr-Latn not to sr.

    A bare language stands for its usual script, so a tag that names another one stops short of it.
    Chinese is the exception, since models that say zh read both of its scripts.
    """
    if len(code) > 2:  # there are few shorter ones
        _forget_old_tags()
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


def _forget_old_tags() -> None:
    """langcodes keeps every tag that it has parsed, and clients can send any number."""
    from langcodes import Language

    if len(Language._PARSE_CACHE) > _MAX_REMEMBERED_TAGS:
        Language._PARSE_CACHE.clear()
        Language._INSTANCES.clear()
