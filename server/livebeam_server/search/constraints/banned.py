"""Phrases that must not appear, however they are cut into tokens."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from livebeam_server.common.model import NO_TOKENS, Ints
from livebeam_server.search.constraints.phrase import word_continuations
from livebeam_server.search.steering import Constraint, Row
from livebeam_server.search.vocabulary import PieceIndex, Vocabulary
from livebeam_server.text.words import WholeWords, fold, joins, spellings_of

_SPACES = re.compile(r"\s+")


class BannedPhrases(Constraint):
    """Bans each token that would complete a phrase, unless it also carries the word on.

    Texts, pieces and phrases are all matched folded, as UTF-8.
    """

    def __init__(
        self, phrases: Sequence[str], vocabulary: Vocabulary, spared: Collection[int] = ()
    ) -> None:
        """spared: tokens that a required word needs, though it may start with a banned one."""
        folded = {fold(phrase) for phrase in phrases}
        self._vocabulary = vocabulary
        self._spared = np.array(list(spared), np.int32)
        self._patterns = [WholeWords(phrase) for phrase in folded]
        self._always = np.concatenate([_holding(vocabulary, phrase) for phrase in folded])
        self._rests: dict[bytes, list[tuple[str, bytes]]] = {}
        for phrase in folded:
            for begun, rest in _cuts(phrase):
                self._rests.setdefault(begun, []).append((phrase, rest))
        self._longest = max(map(len, self._rests))

    def advise(self, row: Row) -> None:
        text, used = codecs.utf_8_decode(row.text, "ignore")
        text = _SPACES.sub(" ", fold(text))
        banned, whole = [self._always], text.encode()
        # The next token may finish a character, or abandon it.
        for recent in {whole + row.text[used:], whole}:
            for cut in range(max(len(recent) - self._longest, 0), len(recent) + 1):
                if rests := self._rests.get(recent[cut:]):
                    before = recent[:cut][-4:].decode(errors="ignore")
                    banned += [
                        _completing(self._vocabulary, phrase, rest)
                        for phrase, rest in rests
                        if not joins(before, phrase)
                    ]
        tokens = np.concatenate(banned)
        if len(self._spared):
            tokens = tokens[~np.isin(tokens, self._spared)]
            if ends := [found.end() for p in self._patterns if (found := p.find(text))]:
                # A spared token has completed a phrase, which only a longer word can undo.
                undoable = min(ends) == len(text)
                row.restrict(word_continuations(self._vocabulary) if undoable else NO_TOKENS)
        row.banned.append(tokens)

    def accepts(self, text: bytes) -> bool:
        folded = fold(text.decode(errors="ignore"))
        return not any(pattern.find(folded) for pattern in self._patterns)


def _cuts(phrase: str) -> Iterator[tuple[bytes, bytes]]:
    """Each way in which a text can end inside the phrase, and what would then complete it."""
    for at, character in enumerate(phrase):
        before, after = phrase[:at].encode(), phrase[at + 1 :].encode()
        yield before, character.encode() + after
        if before.endswith(b" "):  # the output may double a space
            yield before, b" " + character.encode() + after
        # A character that is cut between tokens cannot be folded.
        for encoded in map(str.encode, spellings_of(character)):
            for cut in range(1, len(encoded)):
                yield before + encoded[:cut], encoded[cut:] + after


@lru_cache(maxsize=4096)
def _completing(vocabulary: Vocabulary, phrase: str, rest: bytes) -> Ints:
    found = _folded(vocabulary)[0].starting_with(rest)
    tokens = [token for token, after in found if not joins(phrase, after.decode(errors="ignore"))]
    return np.array(tokens, np.int32)


@lru_cache(maxsize=1024)
def _holding(vocabulary: Vocabulary, phrase: str) -> Ints:
    """The tokens that hold the whole phrase after a break of their own, such as a space."""
    _, joined, starts = _folded(vocabulary)
    pattern = re.escape(phrase.encode())
    # These only spare the loop from the many matches inside words.
    pattern += b"(?![a-z0-9])" * joins(phrase, "a")
    pattern += (b"(?<![a-z0-9]%b)" % re.escape(phrase.encode())) * joins("a", phrase)
    tokens = []
    for found in re.finditer(pattern, joined):
        token = int(starts.searchsorted(found.start(), side="right")) - 1
        before = joined[starts[token] : found.start()]
        after = joined[found.end() : starts[token + 1] - 1].decode(errors="ignore")
        if before and not (joins(before.decode(errors="ignore"), phrase) or joins(phrase, after)):
            tokens.append(token)
    return np.array(tokens, np.int32)


@lru_cache(maxsize=1)
def _folded(vocabulary: Vocabulary) -> tuple[PieceIndex, bytes, Ints]:
    """The folded pieces: indexed, and joined by a byte that UTF-8 never uses, with their starts."""
    pieces = [
        fold(piece.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for piece in vocabulary.pieces
    ]
    starts = np.cumsum([0] + [len(piece) + 1 for piece in pieces], dtype=np.int32)
    return PieceIndex(pieces), b"\xff".join(pieces), starts
