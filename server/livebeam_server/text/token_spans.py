"""Where each of a source's tokens stands in its text. Not every tokenizer library can say."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from livebeam_server.text.annotation import token_texts
from livebeam_server.text.formats import Span
from livebeam_server.tokenizers import Tokenizer

# A tokenizer may drop a character or two that `_plain` keeps.
_SLACK = 2


def token_spans(text: str, tokens: Sequence[int], tokenizer: Tokenizer) -> Iterator[Span]:
    """A token with no text of its own, such as a lone space, gets the character that follows."""
    # A tokenizer has source_pieces if its source may have a vocabulary of its own.
    pieces = getattr(tokenizer, "source_pieces", tokenizer.pieces)
    plain = [*map(_plain, text)]
    owners = [offset for offset, letters in enumerate(plain) for _ in letters] + [len(text)]
    letters, position, reach = "".join(plain), 0, 0
    own = [pieces[token] if token < len(pieces) else b"" for token in tokens]
    for piece, token_text in zip(own, token_texts(own), strict=True):
        wanted = "".join(map(_plain, token_text))
        at = letters.find(wanted, position, position + len(wanted) + reach + _SLACK)
        if wanted and at >= 0:
            position, reach = at + len(wanted), 0
            yield owners[at], owners[position - 1] + 1
        else:  # the unknown token has no piece, and may stand for any number of characters
            reach += len(wanted) if piece else len(letters)
            yield owners[position], min(owners[position] + 1, len(text))


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """The same for a character as for whatever a tokenizer normalises it to."""
    decomposed = unicodedata.normalize("NFKD", character).casefold()
    return "".join(one for one in decomposed if unicodedata.category(one)[0] not in "CZ")
