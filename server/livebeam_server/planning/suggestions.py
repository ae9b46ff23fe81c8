"""Names a hub model that is likely to have a language pair, without asking the hub."""

from livebeam_server.text.languages.tags import language_tag
from livebeam_server.tokenizers.sentencepiece import M2M100_LANGUAGES

_WITH_ENGLISH = "af ar bg ca cs cy da de es et eu fi fr ga gl hi hu hy id is it mk ml mr mt nl ru"
_WITH_ENGLISH += " sk sq sv tl uk ur vi zh"
# OPUS-MT's small models for one pair, by source language.
_OPUS_MT = {
    **{source: ["en"] for source in f"{_WITH_ENGLISH} bn ja ka ko lv pl th tr".split()},
    "en": f"{_WITH_ENGLISH} el he ro sw".split(),
    "de": ["en", "es", "fr"],
    "es": ["de", "en", "fr"],
    "fr": ["de", "en", "es"],
}
_OPUS_MT_BIG = {("en", "pt"), ("en", "tr")}


def likely_model(source: str, target: str) -> str | None:
    """None unless the tags name two different languages."""
    pair = (_language(source), _language(target))
    if not all(pair) or pair[0] == pair[1]:
        return None
    if pair[1] in _OPUS_MT.get(pair[0], ()):
        return "Helsinki-NLP/opus-mt-{}-{}".format(*pair)
    if pair in _OPUS_MT_BIG:
        return "Helsinki-NLP/opus-mt-tc-big-{}-{}".format(*pair)
    if set(pair) <= {*M2M100_LANGUAGES["m2m100"].split(), "nb"}:
        return "facebook/m2m100_418M"
    return "facebook/nllb-200-distilled-600M"


def _language(tag: str) -> str:
    from langcodes import Language  # slow to import

    language = language_tag(tag).partition("-")[0]
    is_code = len(language) in (2, 3) and language.isascii() and language.isalpha()
    return language if is_code and Language.make(language).is_valid() else ""
