"""Decides which of a segment's text is final."""

from os.path import commonprefix

from livebeam_server.text.words import WORD, ends_word


def readable(text: bytes) -> str:
    """Without a tokenizer's leading space, or a character whose last bytes are still to come."""
    return text.decode(errors="ignore").lstrip()


class Settler:
    def __init__(self, held_words: int = 0) -> None:
        """held_words: how many of the last words might yet be cut from the final text."""
        self._held_words = held_words
        self._length = 0
        self._shared = 0

    def advance(self, texts: list[bytes]) -> tuple[str, list[str]]:
        """Given all hypotheses on show, returns the newly settled text, and their tails."""
        tails = [readable(text)[self._length :] for text in texts]
        shared = commonprefix(tails)  # noqa: RUF071 (by characters, as meant)
        if len(shared) == self._shared:
            return "", tails
        ends = [word.end() for word in WORD.finditer(shared)]
        whole = len(ends) - self._held_words - (not ends_word(shared[-1:]))
        cut = ends[whole - 1] if whole > 0 else 0
        self._length += cut
        self._shared = len(shared) - cut
        return shared[:cut], [tail[cut:] for tail in tails]

    def finish(self, text: str) -> str:
        return text[self._length :]
