"""Finds where sentences end. It corrects sentencex, which keeps a quotation in one piece."""

import re
from collections.abc import Iterable, Iterator

from sentencex import get_sentence_boundaries

from livebeam_server.text.protection.verbatim import Kind, find_verbatim, masked
from livebeam_server.text.words import STOPS

_MARKS = '"“”„«»‹›‘‚()[]「」『』（）《》'
_HIDDEN = dict.fromkeys(map(ord, _MARKS), " ")
_SINGLE_QUOTE = re.compile(r"(?<!\w)['’]|['’](?!\w)")
_STOP = re.compile(f"[{STOPS}]")
# What still belongs to a sentence after its stop. French sets a space before the closing mark.
_CLOSERS = re.compile(r"(?:[\"”’'»›)\]」』）》]|[“‘«‹](?!\w)|\s[»›](?!\w))*+")
# A short aside or title within a sentence: The film "Stop! Or My Mom Will Shoot" was a flop.
_ASIDE = re.compile(r"(?<=\w )(?:\([^()]{1,80}+(?<![.!?])\)|[\"“][^\"“”]{1,60}+(?<![.!?,])[\"”])")
# Even after a word that could be an abbreviation: "No." She left.
_QUOTED_STOP = re.compile(r"(?<![\w.])\w{2,}+\.[\"”’'»]++(?=\s++[\"“‘'«]?[A-Z])")
_NEXT_LETTER = re.compile(r"[\s\"“„«‘'(\[]{0,8}+(.?)")
_LAST_WORD = re.compile(r"(?<![\w.])[\w.]{1,12}$")

# Titles and the like, which are followed by a name or a number. sentencex lacks these.
_TITLES = {
    language: frozenset(titles.split())
    for language, titles in {
        "de": "Hr Hrn Fr Frl Dr Prof Nr St Abs Art bzw ca sog vgl inkl ggf",
        "en": "Ms Mx Fr Pvt Cpl Supt Insp Cllr",
        "es": "Sr Sra Srta Sres Dr Dra D Dña Ud Uds Prof Av Lic",
        "fr": "M MM Mme Mmes Mlle Mlles Me Mgr Dr Pr St Ste av bd cf art",
        "it": "Sig Sigg Dott Dr Prof Avv Ing On",
        "nl": "Dhr dhr Mevr mevr Mw mw Dr dr Prof prof",
        "pt": "Sr Sra Srta Dr Dra Prof Av Exmo Exma",
        "ro": "Dl dl Dna dna Dra dra Dlui dlui Dnei dnei Dr dr Prof prof Ing Sf Str Bd Nr",
    }.items()
}
# These write "the 2nd floor" as "2. Stock".
_DOTTED_ORDINALS = frozenset("bs cs da de et fi hr hu is lv nb nn no pl sk sl sr tr".split())  # noqa: SIM905
_GERMAN_OPENERS = re.compile(r"\s+(?:D(?:er|ie|as|ann|anach)|E[rs]|Sie|Ich|Wir|Ein|Eine|I[mn])\b")


def library_ends(window: str, language: str) -> list[int]:
    """Where sentencex ends each sentence but the last."""
    return [found["end_index"] for found in get_sentence_boundaries(language, window)][:-1]


def sentence_ends(window: str, language: str, given: Iterable[tuple[int, int]] = ()) -> list[int]:
    """The same, also within quotes and brackets, but never within a link, code or `given`."""
    if not _STOP.search(window, 0, len(window) - 1):
        return []
    spans = find_verbatim(window, given)
    plain = masked(window, (span for span in spans if span.kind is Kind.ORNAMENT), " ")
    plain = masked(plain, (span for span in spans if span.kind is not Kind.ORNAMENT), "X")
    plain = _ASIDE.sub(lambda aside: _STOP.sub(",", aside[0]), plain)
    bare = _SINGLE_QUOTE.sub(" ", plain.translate(_HIDDEN))
    ends = set(_true_ends(plain, bare, language))
    ends |= {found.end() for found in _QUOTED_STOP.finditer(plain)}
    # A code or tag that touches the stop closes this sentence. An emoji after it goes either way.
    closing = {span.start: span.end for span in spans if span.kind is Kind.ORNAMENT}
    return sorted(closing.get(end, end) for end in ends)


def _true_ends(plain: str, bare: str, language: str) -> Iterator[int]:
    start = 0
    for cut in library_ends(bare, language):
        stop, start = start + len(bare[start:cut].rstrip()), cut
        closers = _CLOSERS.match(plain, stop)
        following = closers and _NEXT_LETTER.match(plain, closers.end())
        assert closers
        assert following
        if following[1] in ",;:" or (closers[0] and following[1].islower()):
            continue  # "Stop!" he said.
        if not _is_abbreviated(plain, stop, language):
            yield closers.end()


def _is_abbreviated(text: str, stop: int, language: str) -> bool:
    word = text[stop - 1 : stop] == "." and _LAST_WORD.search(text, max(stop - 14, 0), stop - 1)
    if not word or not text[stop : stop + 1].isspace():
        return False
    if word[0].isdigit() and len(word[0]) <= 3 and language in _DOTTED_ORDINALS:
        return word.start() > 0 and not _GERMAN_OPENERS.match(text, stop)
    return word[0] in _TITLES.get(language, ())
