"""Shares a translation that the user gave for a whole text out among the text's segments."""

from typing import NamedTuple

from livebeam_server.text.languages.letters import weighted_length
from livebeam_server.text.splitting import BREAK, Span, sentences

# A sentence that falls this far short of its source is taken for a part of its translation.
_LEAST_SHARE = 0.7
_LEAST_SHORTFALL = 8
_LONGEST_SHARE = 8192  # longer than a segment's output can be


class Share(NamedTuple):
    text: str = ""
    gap: str = ""  # the spacing before it
    whole: bool = False  # more of the translation follows, so this is all of its segment's

    def after(self, gap: str) -> tuple["Share", str | None]:
        """Given what the source has before the segment. Also the spacing to use in its place."""
        if marks := gap.strip():
            return self._replace(text=self.text.removeprefix(marks).lstrip()), None
        return self, self.gap if self.text and (self.gap or not gap) else None


class GivenTranslation:
    """It is split only once, however many texts it serves."""

    def __init__(self, text: str = "", language: str = "") -> None:
        self.text = text
        self._spans = list(sentences(text, language, protect=True))

    def sentence(self, index: int) -> Span | None:
        return self._spans[index] if index < len(self._spans) else None


class Pairing:
    """Pairs lines by their position, and the sentences within a line by their length."""

    def __init__(self, given: GivenTranslation) -> None:
        self._given = given
        self._index = 0
        self._position = 0

    def take(self, source: str, *, ends_line: bool, last: bool) -> Share:
        """The next segment's share. It never takes text from beyond a line break.

        Nor is it ever left for a later line: a line's last segment gets all the rest of that line.
        """
        text = self._given.text
        if not (span := self._given.sentence(self._index)):
            return Share()
        start, expected = span[0], weighted_length(source)
        gap = text[max(self._position, start - _LONGEST_SHARE) : start]
        if last:
            return Share(text[start : start + _LONGEST_SHARE], gap)
        while True:
            self._index, self._position = self._index + 1, span[1]
            own = text[start : min(span[1], start + _LONGEST_SHARE)]
            following = self._given.sentence(self._index)
            after = text[
                span[1] : min(following[0] if following else len(text), span[1] + _LONGEST_SHARE)
            ]
            if BREAK.search(after):
                return Share(own, gap, whole=True)
            if not following:
                return Share(own + after, gap)
            longer = text[start : min(following[1], start + _LONGEST_SHARE)]
            if not (ends_line or _fits_better(longer, own, expected)):
                return Share(own, gap, whole=True)
            span = following


def _fits_better(longer: str, shorter: str, expected: int) -> bool:
    length = weighted_length(shorter)
    falls_short = length < min(_LEAST_SHARE * expected, expected - _LEAST_SHORTFALL)
    return falls_short and length * weighted_length(longer) < expected**2
