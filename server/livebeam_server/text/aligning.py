"""Shares a translation that the user gave for a whole text out among the text's segments."""

from typing import NamedTuple

from livebeam_server.text.splitting import sentences

# A sentence this much shorter than its source is taken for a false break, as after "Im 19."
_LEAST_SHARE = 0.3


class Part(NamedTuple):
    text: str
    gap: str | None  # the spacing before it, where it has any text
    whole: bool  # more of the translation follows, so this is all of its segment's


class Aligner:
    """Pairs sentences by their position."""

    def __init__(self, translation: str, language: str) -> None:
        self._text = translation
        self._spans = sentences(translation, language)
        self._next = next(self._spans, None)
        self._position = 0

    def take(self, source_length: int, *, last: bool) -> Part:
        """The last segment gets all that is left: one sentence may be translated as several."""
        if not self._next:
            return Part("", None, False)
        start = end = self._next[0]
        gap = self._text[self._position : start]
        while self._next and not last:
            end, self._next = self._next[1], next(self._spans, None)
            ends_line = self._next and "\n" in self._text[end : self._next[0]]
            if self._next and (ends_line or end - start >= _LEAST_SHARE * source_length):
                self._position = end
                return Part(self._text[start:end], gap, True)
        self._next = None
        return Part(self._text[start:], gap, False)
