"""What to hold back from the translation of a source that is still growing."""

from livebeam_server.text.annotation import Word
from livebeam_server.text.words import STOPS, ends_sentence

MOST_HELD_WORDS = 5
_ALWAYS_HELD_WORDS = 2
_DOUBTFUL = 0.5


def shown_length(text: str, words: list[Word], source: str, previous: str) -> int:
    """How much of the text to show: all but at most its last MOST_HELD_WORDS words.

    The last words are guesses at how the sentence goes on. So are those from the first doubtful
    word near the end. But taking back a word that `previous` showed would only make it flicker.
    """
    kept = len(words) - _ALWAYS_HELD_WORDS
    for index in range(max(len(words) - MOST_HELD_WORDS, 0), kept):
        if words[index].probability < _DOUBTFUL:
            kept = index
            break
    length = words[kept - 1].end if kept > 0 else 0
    for word in words[max(kept, 0) :]:
        if previous.startswith(text[: word.end]):
            length = word.end
    if length == len(text) and not ends_sentence(source):
        return len(text.rstrip(STOPS))
    return length
