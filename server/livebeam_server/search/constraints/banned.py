"""Phrases that must not appear, however they are cut into tokens."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.model import NO_TOKENS, Ints
from livebeam_server.search.constraint import Constraint, Row
from livebeam_server.search.specification import Specification, tidy, word_continuations
from livebeam_server.search.vocabulary import PieceIndex, Vocabulary, per_vocabulary
from livebeam_server.text.words import WholeWords, fold, joins, spellings_of

_SPACES = re.compile(r"\s+")
_CHARACTER_BYTES = 4  # at most


class BannedPhrases(Constraint):
    """Bans each token that would complete a phrase, unless it also carries the word on.

    Texts, pieces and phrases are all matched folded, as UTF-8.
    """

    def __init__(self, spec: Specification) -> None:
        self._bans = bans = _compiled(spec.steering.banned_phrases, spec.vocabulary)
        spared: set[int] = set()  # for a required word, though it may start with a banned one
        for role, text in [
            ("the prefix", tidy(spec.prefix)),
            *(("the required", r) for r in spec.required),
        ]:
            folded = fold(text)
            inside = [phrase for phrase in bans.phrases if phrase in folded]
            for phrase in inside:
                if WholeWords(phrase).find(folded):
                    asked = quoted(bans.phrases[phrase])
                    message = f"{asked} is banned, but {role} {quoted(text)} holds it"
                    raise RequestError(Reason.UNSATISFIABLE, message, "banned_phrases")
            if inside and text in spec.required:
                spared.update(spec.spell(text, spec.required[text]).tokens)
        self._spared = np.array(list(spared), np.int32)
        self.demands = [f"ban {quoted(phrase)}" for phrase in bans.phrases.values()]

    def constrain(self, row: Row) -> None:
        text, used = codecs.utf_8_decode(row.text, "ignore")
        text = _SPACES.sub(" ", fold(text))
        whole = text.encode()
        # The next token may finish a character, or abandon it.
        tokens = np.concatenate([self._bans.after(t) for t in {whole + row.text[used:], whole}])
        if len(self._spared):
            tokens = tokens[~np.isin(tokens, self._spared)]
            if ends := self._bans.ends_in(text):
                # A spared token has completed a phrase, which only a longer word can undo.
                undoable = min(ends) == len(text)
                longer = word_continuations(row.vocabulary) if undoable else NO_TOKENS
                row.restrict(row.vocabulary.mask(longer))
        row.banned.append(tokens)

    def accepts(self, text: bytes) -> bool:
        return not self._bans.ends_in(_SPACES.sub(" ", fold(text.decode(errors="ignore"))))


class _Bans:
    """A list of phrases, made ready once for all the segments that share it."""

    def __init__(self, phrases: Sequence[str], vocabulary: Vocabulary) -> None:
        self.phrases = {fold(phrase): phrase for phrase in map(tidy, phrases)}
        self._vocabulary = vocabulary
        reach = vocabulary.longest_piece + 1  # no token completes more of a phrase
        short = [phrase for phrase in self.phrases if len(phrase) <= reach]
        self._always = np.concatenate([NO_TOKENS, *(_holding(vocabulary, p) for p in short)])
        self._rests: dict[bytes, list[tuple[str, bytes]]] = {}
        for phrase in self.phrases:
            for begun, rest in _cuts(phrase, max(len(phrase) - reach, 0)):
                self._rests.setdefault(begun, []).append((phrase, rest))
        self._sizes = sorted({len(begun) for begun in self._rests}, reverse=True)
        self._after_start = lru_cache(maxsize=1024)(self._look_up)

    def after(self, text: bytes) -> Ints:
        """The tokens that may not follow. Only the longest start of a phrase at its end matters."""
        for size in self._sizes:
            if size <= len(text) and text[len(text) - size :] in self._rests:
                return self._after_start(text[-size - _CHARACTER_BYTES :], size)
        return self._always

    def ends_in(self, text: str) -> list[int]:
        matches = (WholeWords(phrase).find(text) for phrase in self.phrases if phrase in text)
        return [found.end() for found in matches if found]

    def _look_up(self, text: bytes, longest: int) -> Ints:
        banned = [self._always]
        for cut in range(len(text) - longest, len(text) + 1):
            before = text[:cut][-_CHARACTER_BYTES:].decode(errors="ignore")
            banned += [
                _completing(self._vocabulary, phrase, rest)
                for phrase, rest in self._rests.get(text[cut:], ())
                if not joins(before, phrase)
            ]
        return np.unique(np.concatenate(banned))


_compiled = lru_cache(maxsize=16)(_Bans)


def _cuts(phrase: str, first: int) -> Iterator[tuple[bytes, bytes]]:
    """Each way for a text to end inside the phrase, from `first` on, and what completes it."""
    for at, character in enumerate(phrase[first:], first):
        before, after = phrase[:at].encode(), phrase[at + 1 :].encode()
        yield before, character.encode() + after
        if before.endswith(b" "):  # the output may double a space
            yield before, b" " + character.encode() + after
        # A character that is cut between tokens cannot be folded.
        for encoded in map(str.encode, spellings_of(character)):
            for cut in range(1, len(encoded)):
                yield before + encoded[:cut], encoded[cut:] + after


@per_vocabulary(maxsize=4096)
def _completing(vocabulary: Vocabulary, phrase: str, rest: bytes) -> Ints:
    found = _folded(vocabulary)[0].starting_with(rest)
    tokens = [token for token, after in found if not joins(phrase, after.decode(errors="ignore"))]
    return np.array(tokens, np.int32)


@per_vocabulary(maxsize=1024)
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


@per_vocabulary(maxsize=1)
def _folded(vocabulary: Vocabulary) -> tuple[PieceIndex, bytes, Ints]:
    """The folded pieces: indexed, and joined by a byte that UTF-8 never uses, with their starts."""
    pieces = [
        fold(piece.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for piece in vocabulary.pieces
    ]
    starts = np.cumsum([0] + [len(piece) + 1 for piece in pieces], dtype=np.int32)
    return PieceIndex(pieces), b"\xff".join(pieces), starts
