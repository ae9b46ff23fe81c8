"""Phrases that must not appear, however they are cut into tokens."""

import codecs
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from livebeam_server.protocol import Ints
from livebeam_server.search.steering import Constraint, Row
from livebeam_server.search.vocabulary import PieceIndex, Vocabulary
from livebeam_server.words import WholeWords, joins


class BannedPhrases(Constraint):
    """Bans each token that would complete a phrase, unless it also carries the word on.

    Matching is on bytes with ASCII letters lowered, against each usual casing of the phrase.
    """

    def __init__(self, phrases: Sequence[str], vocabulary: Vocabulary) -> None:
        self._patterns = [WholeWords(phrase, ignore_case=True) for phrase in phrases]
        self._index = _lowered(vocabulary)
        spellings = {
            (spelling, spelling.encode().lower())
            for p in phrases
            for spelling in (p, p.lower(), p.upper(), p.capitalize(), p.title())
        }
        # What is left of each phrase, by each of its beginnings, the empty one included.
        self._rests: dict[bytes, set[tuple[str, bytes]]] = {}
        for spelling, encoded in spellings:
            for cut in range(len(encoded)):
                self._rests.setdefault(encoded[:cut], set()).add((spelling, encoded[cut:]))
        self._longest = max(map(len, self._rests))
        self._completing: dict[tuple[bytes, str], Ints] = {}
        self._vocabulary = vocabulary
        self._phrases = {encoded: spelling for spelling, encoded in spellings}
        self._always = self._holding_a_phrase()

    def advise(self, row: Row) -> None:
        row.banned.append(self._always)
        text, used = codecs.utf_8_decode(row.text, "ignore")
        whole = re.sub(r"\s+", " ", text).encode().lower()
        # The next token may finish a character, or abandon it.
        for recent in {whole + row.text[used:], whole}:
            for cut in range(max(len(recent) - self._longest, 0), len(recent) + 1):
                if recent[cut:] in self._rests:
                    before = recent[:cut][-4:].decode(errors="ignore")[-1:]
                    row.banned.append(self._tokens_completing(recent[cut:], before))

    def accepts(self, text: bytes) -> bool:
        decoded = text.decode(errors="ignore")
        return not any(pattern.find(decoded) for pattern in self._patterns)

    def _tokens_completing(self, begun: bytes, before: str) -> Ints:
        key = (begun, "a" if joins(before, "a") else "")
        if key not in self._completing:
            tokens = [
                token
                for phrase, rest in self._rests[begun]
                if not joins(before, phrase)
                for text in ((rest, b" " + rest) if begun.endswith(b" ") else (rest,))
                for token, after in self._index.starting_with(text)
                if not joins(phrase, after.decode(errors="ignore"))
            ]
            self._completing[key] = np.array(tokens, np.int32)
        return self._completing[key]

    def _holding_a_phrase(self) -> Ints:
        """The tokens that hold a whole phrase after a break of their own, such as a space."""
        joined, starts = _joined(self._vocabulary)
        tokens = []
        for encoded, phrase in self._phrases.items():
            at = -1
            while (at := joined.find(encoded, at + 1)) >= 0:
                token = int(starts.searchsorted(at, side="right")) - 1
                before = joined[starts[token] : at]
                after = joined[at + len(encoded) : starts[token + 1] - 1].decode(errors="ignore")
                inside_word = joins(before.decode(errors="ignore"), phrase) or joins(phrase, after)
                if before and not inside_word:
                    tokens.append(token)
        return np.array(tokens, np.int32)


@lru_cache(maxsize=1)
def _lowered(vocabulary: Vocabulary) -> PieceIndex:
    return PieceIndex([piece.lower() for piece in vocabulary.pieces])


@lru_cache(maxsize=1)
def _joined(vocabulary: Vocabulary) -> tuple[bytes, Ints]:
    """All pieces, lowered and parted by a byte that UTF-8 never uses, and where each starts."""
    sizes = [0] + [len(piece) + 1 for piece in vocabulary.pieces]
    return b"\xff".join(vocabulary.pieces.tolist()).lower(), np.cumsum(sizes, dtype=np.int32)
