"""Writes a user's prefix, previous translation or phrase as the model would have written it."""

from itertools import groupby

import regex

from livebeam_server.text.languages.letters import Speller, alphabet_of, in_capitals
from livebeam_server.text.protection.protect import Protected
from livebeam_server.text.protection.stand_ins import StandIn
from livebeam_server.text.words import is_unspaced, joins
from livebeam_server.tokenizers import GAP

_could_start_any_word = regex.compile(r"(?!ht|ww)[A-Za-z]++|[^\w{%#@/<`$]").fullmatch


def as_output(text: str, protected: Protected, *, binding: bool = False) -> str:
    """binding: it is a prefix, so `protected` is altered to give back exactly this text."""
    lead = protected.lead
    text = "" if lead.startswith(text) else text.removeprefix(lead).lstrip()
    pieces, rest = list(text), text
    stand_ins = protected.stand_ins.by_word.values()
    for one in sorted(stand_ins, key=lambda one: -len(one.original)):
        for _ in range(one.times):
            if span := _find(one, rest, unfinished=binding):
                start, end = span
                before, after = map(
                    _is_spaced_letter, (text[start - 1 : start], text[end : end + 1])
                )
                if binding:
                    one.glued = before, after if end < len(text) else one.glued[1]
                    if not one.original.startswith(text[start:end]):
                        one.original = text[start:end]
                pieces[start:end] = [" " * before + one.word + " " * after] + [""] * (
                    end - start - 1
                )
                rest = rest[:start] + "\0" * (end - start) + rest[end:]
    if binding and rest != rest.upper():
        protected.capitals = False
    if protected.capitals:
        for at in range(1, len(rest)):
            pieces[at] = pieces[at] if rest[at] == "\0" else rest[at].replace("İ", "i").lower()
    return "".join(pieces)


def with_gaps(text: str, source: str, language: str, speller: Speller) -> tuple[str, list[str]]:
    """With a gap for each run of characters that only filling a gap can give, and those runs."""
    letters = alphabet_of(language).letters
    fillers = set(letters + in_capitals(letters, language) + source + GAP)

    def is_missing(character: str) -> bool:
        if character not in fillers or character.isspace() or speller.writes(character):
            return False
        return speller.folds(character) == character

    runs = [(missing, "".join(run)) for missing, run in groupby(text, is_missing)]
    gapped = "".join(GAP if missing else run for missing, run in runs)
    return gapped, [run for missing, run in runs if missing]


def _find(stand_in: StandIn, text: str, *, unfinished: bool) -> tuple[int, int] | None:
    """Where the text holds the original, or ends with the start of it."""
    original = stand_in.original
    capitalised = "" if stand_in.is_marker else original[0].upper() + original[1:]
    for form in filter(None, (original, stand_in.in_source, capitalised, capitalised.upper())):
        at = text.find(form)
        while at >= 0:
            end = at + len(form)
            edges = (text[at - 1 : at], form), (form, text[end : end + 1])
            if all(
                glued or not joins(*edge) for glued, edge in zip(stand_in.glued, edges, strict=True)
            ):
                return at, end
            at = text.find(form, end)
    if unfinished:
        for at in range(max(len(text) - len(original), 0), len(text)):
            begun = text[at:]
            is_start = original.startswith(begun) and not joins(text[at - 1 : at], begun)
            if is_start and not _could_start_any_word(begun):
                return at, len(text)
    return None


def _is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)
