"""Finds the glossary entries that apply to a segment."""

import unicodedata
from collections.abc import Iterable

from livebeam_server.text.words import WholeWords, fold


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        terms = ((_plain(source), target) for source, target in entries)
        self._entries = sorted(terms, key=lambda entry: -len(entry[0]))

    def targets_for(self, source: str) -> list[str]:
        text, targets = _plain(source) if self._entries else "", []
        for term, target in self._entries:
            if term not in text:
                continue
            pattern, unmatched = WholeWords(term), text
            while found := pattern.find(text):
                # Blanked out, so that no shorter term matches within it.
                text = f"{text[: found.start()]}\0{text[found.end() :]}"
            if text is not unmatched:
                targets.append(target)
        return targets


def _plain(text: str) -> str:
    plain = fold(unicodedata.normalize("NFKC", text)).replace("\0", " ")
    return " ".join(plain.split())
