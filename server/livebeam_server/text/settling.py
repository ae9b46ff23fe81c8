"""Decides which of a segment's text is final."""

from os.path import commonprefix

from livebeam_server.text.words import WORD, ends_word


class Settler:
    def __init__(self, held_words: int = 0) -> None:
        """held_words: how many of the last words might yet be cut from the final text."""
        self._held_words = held_words
        self._length = 0
        self._shared = 0

    def advance(self, texts: list[str], certain: int) -> tuple[str, list[str]]:
        """Given all hypotheses on show, returns the newly settled text, and their tails.

        certain: how many characters at their start can no longer change.
        """
        tails = [text[self._length :] for text in texts]
        shared = commonprefix(tails)[: max(certain - self._length, 0)]  # noqa: RUF071
        if len(shared) == self._shared:
            return "", tails
        ends = [word.end() for word in WORD.finditer(shared)]
        whole = len(ends) - self._held_words - (not ends_word(shared[-1:]))
        cut = ends[whole - 1] if whole > 0 else 0
        self._length += cut
        self._shared = len(shared) - cut
        return shared[:cut], [tail[cut:] for tail in tails]
