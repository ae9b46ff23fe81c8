"""The last check: compares a translation with its source, for faults that need no dictionary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import regex

from livebeam_server.common.errors import WarningKind, quoted
from livebeam_server.text.languages.letters import weighted_length
from livebeam_server.text.languages.records import base_language
from livebeam_server.text.protection.numbers import lost_currencies
from livebeam_server.text.protection.placeholders import Protected, StandIns
from livebeam_server.text.splitting import sentence_ends
from livebeam_server.text.words import WORD, is_unspaced

_NUMBER = regex.compile(r"\d++(?:[.,:]\d++|[ \xa0\u202f]\d{3}\b)*+")
_DIGITS = regex.compile(r"\d+")
_AFTERNOON = regex.compile(r"(?i)\s?(?:p\.?m\b|o['’]clock)")
_ORDINAL = regex.compile(r"\d\d?(?:st|nd|rd|th)")
_ORDERED = regex.compile(r"^(?:%[-+#0-9.]{0,8}+[a-zA-Z@]|\{\})")
_LOOP = re.compile(r"\b([^\W\d].{1,39}?)\1{2}|(\D{1,4}?)\2{7}")
_MAY_BE_WORDS = regex.compile(
    r"(?!(?:bin|docs|etc|lib|src|tests?|usr|var)/)[a-z]++(?:/[a-z]++){2,}"
)
_LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
# Up to here, a number may rightly be written as a word.
_LARGEST_IN_WORDS = 12
# A translation is hardly ever this much shorter than its source, or longer.
_LEAST_SHARE, _LEAST_SHARE_OF_FEWER_SENTENCES, _MOST_SHARE = 0.55, 0.8, 2.5
_SHORTEST_TO_MEASURE = 24
_ECHO_WORDS = 5
_FEWEST_COPIED_WORDS = 3


def find_copied(protected: Protected) -> Iterator[tuple[WarningKind, str]]:
    """What the model was not given, though a reader may have expected it translated."""
    if protected.unreadable:
        message = f"the model cannot read {quoted(protected.unreadable)}, so that was copied"
        yield WarningKind.UNREADABLE_CHARACTERS, f"{message}; is the source language right?"
    if protected.message:
        message = f"the ICU message {quoted(protected.message, 30)} was copied"
        advice = "it is translated only in plain text that is split, if its braces are balanced"
        yield WarningKind.UNTRANSLATED, f"{message}; {advice}"
    for text in (protected.lead, *(one.original for one in protected.stand_ins.by_word.values())):
        if _MAY_BE_WORDS.fullmatch(text):
            yield WarningKind.UNTRANSLATED, f"{quoted(text)} was taken for a path, and copied"
    if run := protected.long_run:
        message = f"{quoted(run, 20)} runs on for {len(run)} characters, so it was copied"
        yield WarningKind.UNTRANSLATED, message


def find_faults(
    protected: Protected, output: str, languages: tuple[str, str], *, complete: bool = True
) -> Iterator[tuple[WarningKind, str]]:
    """The output is as the model wrote it. complete: it should cover all of the source."""
    source, stand_ins = protected.text, protected.stand_ins
    if complete and (lost := _lost_numbers(source, output, stand_ins)):
        yield WarningKind.NUMBER_CHANGED, f"the translation lacks the number {', '.join(lost[:8])}"
    if complete and (signs := lost_currencies(source, output, languages[1])):
        yield WarningKind.NUMBER_CHANGED, f"the translation lacks the currency {', '.join(signs)}"
    if complete and _is_short(source, output, languages):
        message = "the translation is so short that part of the source may be missing"
        yield WarningKind.TEXT_LOST, message
    if repeated := _repetition(source, output):
        words = (one for one in repeated.split() if not stand_ins.restore(one, whole=True).changes)
        shown = quoted(text) if (text := " ".join(words)) else "itself"
        yield WarningKind.REPETITION, f"the translation repeats {shown}"
    elif weighted_length(output) > _MOST_SHARE * weighted_length(source) + _SHORTEST_TO_MEASURE:
        message = "the translation is so long that the model may have invented text"
        yield WarningKind.REPETITION, message
    different = base_language(languages[0]) != base_language(languages[1])
    if complete and different and _is_copied(source, output):
        yield WarningKind.UNTRANSLATED, "the model left the text untranslated"


def find_misplaced(output: str, stand_ins: StandIns) -> Iterator[tuple[WarningKind, str]]:
    """The output is as the model wrote it."""
    met = stand_ins.restore(output, whole=True).met
    if lost := stand_ins.lacking(met):
        names = ", ".join(quoted(one.original) for one in lost[:8])
        advice = ", so it was put at the end" if lost[0].is_marker else ""
        yield WarningKind.PLACEHOLDER_MISPLACED, f"the model left out {names}{advice}"
    ordered = [one for one in stand_ins.by_word.values() if _ORDERED.search(one.original)]
    places = {one: place for place, one in enumerate(met)}
    if (found := [places[one] for one in ordered if one in places]) != sorted(found):
        message = "the model changed the order of placeholders that have no names or numbers"
        yield WarningKind.PLACEHOLDER_MISPLACED, message


def _lost_numbers(source: str, output: str, stand_ins: StandIns) -> list[str]:
    if not _NUMBER.search(source):
        return []
    written = {form for number in set(_NUMBER.findall(output)) for form in _forms(number)}
    lost, replaced = [], stand_ins.restore(source, whole=True).changes
    for found in _NUMBER.finditer(source):
        if found.start() in replaced:
            continue
        whole, *parts = _forms(found[0])
        is_hour = len(parts[0]) <= 2 and _AFTERNOON.match(source, found.end())
        if is_hour and str(int(parts[0]) + 12) in written:
            continue
        if _ORDINAL.fullmatch(source, found.start(), found.end() + 2):  # le XIXe siècle
            continue
        needed = [part for part in parts if len(part) > 2 or int(part) > _LARGEST_IN_WORDS]
        if len(parts) > 1:
            needed = [part for part in parts if part != "0"]
        if whole not in written and not written.issuperset(needed):
            lost.append(found[0])
    return lost


def _forms(number: str) -> list[str]:
    """All its digits, and then each run of them, whatever their script and separators."""
    runs = _DIGITS.findall(number)
    if not number.isascii():
        runs = ["".join(str(unicodedata.decimal(digit)) for digit in run) for run in runs]
    return [run.lstrip("0") or "0" for run in ("".join(runs), *runs)]


def _is_short(source: str, output: str, languages: tuple[str, str]) -> bool:
    length = weighted_length(source)
    if not _LETTERS.search(output):
        return True
    share = weighted_length(output) / length
    if length < _SHORTEST_TO_MEASURE or share >= _LEAST_SHARE_OF_FEWER_SENTENCES:
        return False
    counts = [
        len(sentence_ends(text, base_language(language)))
        for text, language in zip((source, output), languages, strict=True)
    ]
    return share < _LEAST_SHARE or counts[1] < counts[0]


def _repetition(source: str, output: str) -> str:
    scale = 2 if is_unspaced(output) else 1
    # A long phrase that comes twice, unless the source repeats one too.
    phrase, times = _commonest(output, _ECHO_WORDS * scale)
    if times > 1 and times > _commonest(source, 2)[1]:
        return phrase
    loop = _LOOP.search(output)
    return (loop[1] or loop[2]) if loop and not _LOOP.search(source) else ""


def _commonest(text: str, size: int) -> tuple[str, int]:
    words = [word.strip(".,;:!?") for word in WORD.findall(text.lower())]
    counts = Counter(zip(*(words[at:] for at in range(size)), strict=False))
    return next(((" ".join(run), count) for run, count in counts.most_common(1)), ("", 0))


def _is_copied(source: str, output: str) -> bool:
    """Names are rightly copied, so only words in small letters count."""
    words = [word for word in _LETTERS.findall(source) if not word[0].isupper()]
    written = set(_LETTERS.findall(output))
    copied = sum(word in written for word in words)
    return copied >= _FEWEST_COPIED_WORDS and copied >= 0.8 * len(words)
