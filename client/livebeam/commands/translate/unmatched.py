"""Warns when a glossary has no effect on a whole file."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from livebeam.commands.reporting import report_warning

if TYPE_CHECKING:
    from livebeam.sdk.options import TranslateOptions
    from livebeam.v1.decoding_pb2 import Result

_WORD = re.compile(r"\w+")
_MOST_WORDS = 100_000


class GlossaryWatch:
    def __init__(self, options: TranslateOptions) -> None:
        # Empty once a term has matched.
        self._entries = cast("list[tuple[str, str]]", options.get("glossary") or [])
        self._words: set[str] = set()

    def add(self, source: str, results: Iterable[Result]) -> None:
        if any(result.glossary_terms for result in results):
            self._entries = []
        if self._entries and len(self._words) < _MOST_WORDS:
            self._words.update(_WORD.findall(source.lower()))

    def close(self) -> None:
        if not (self._entries and self._words):
            return
        targets = (target for _, target in self._entries if _WORD.search(target))
        cause = "a term must stand as whole words, in the same form and language as in the text"
        if found := next(filter(self._is_in_text, targets), None):
            cause = f"the text has its target {found!r}, so its columns may be swapped"
        report_warning(f"no term of the glossary matched; {cause}")

    def _is_in_text(self, term: str) -> bool:
        return self._words.issuperset(_WORD.findall(term.lower()))
