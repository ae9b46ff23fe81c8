"""Decides which of a segment's text is final, and what to hold back while its source grows."""

from os.path import commonprefix

from livebeam_server.text.annotation import Word
from livebeam_server.text.words import STOPS, WORD, ends_sentence, ends_word

MOST_HELD_WORDS = 5
_ALWAYS_HELD_WORDS = 2
_DOUBTFUL = 0.5


def shown_words(count: int, *, trusted: int, shown: int, least_held: int, most_held: int) -> int:
    """How many words to show of the translation of a source that is still growing.

    The last words are guesses at how the sentence goes on, and so are those after the trusted ones.
    But taking back a word that is on show would only make it flicker.
    """
    return max(min(max(trusted, count - most_held), count - least_held), shown)


def shown_length(text: str, words: list[Word], source: str, previous: str) -> int:
    """For a single call, which trusts the words before the first doubtful one near the end."""
    last = range(max(len(words) - MOST_HELD_WORDS, 0), len(words))
    kept = shown_words(
        len(words),
        trusted=next((at for at in last if words[at].probability < _DOUBTFUL), len(words)),
        shown=sum(previous.startswith(text[: word.end]) for word in words),
        least_held=_ALWAYS_HELD_WORDS,
        most_held=MOST_HELD_WORDS,
    )
    length = words[kept - 1].end if kept else 0
    if length == len(text) and not ends_sentence(source):
        return len(text.rstrip(STOPS))
    return length


class Settler:
    def __init__(self, held_words: int = 0) -> None:
        """held_words: how many of the last words might yet be cut from the final text."""
        self._held_words = held_words
        self._length = 0  # of the settled text
        self._shared = 0  # the characters after it that are known to be final, but end no word

    def advance(self, texts: list[str], certain: int) -> tuple[str, list[str]]:
        """Given all hypotheses on show, returns the newly settled text, and their tails.

        certain: how many characters at their start can no longer change.
        """
        length, shared_before = self._length, self._shared
        tails = [text[length:] for text in texts]
        if certain <= length + shared_before:
            return "", tails
        extremes = [min(tails), max(tails)]  # what these two share, all do
        if extremes[0][: shared_before + 1] != extremes[1][: shared_before + 1]:
            return "", tails
        shared = commonprefix(extremes)[: certain - length]  # noqa: RUF071
        ends = [word.end() for word in WORD.finditer(shared)]
        whole = len(ends) - self._held_words - (not ends_word(shared[-1:]))
        cut = ends[whole - 1] if whole > 0 else 0
        self._length += cut
        self._shared = len(shared) - cut
        return shared[:cut], [tail[cut:] for tail in tails]
