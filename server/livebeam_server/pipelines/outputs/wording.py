"""Puts what the model writes for one segment into the user's terms."""

import re

from livebeam_server.common.errors import RequestError, quoted
from livebeam_server.pipelines.inputs.parts import Part
from livebeam_server.text.annotation import decoded, token_texts, trimmed
from livebeam_server.text.languages.letters import speller_of
from livebeam_server.text.protection.gaps import GapFiller
from livebeam_server.text.protection.restoring import Restorer
from livebeam_server.tokenizers import GAP, UNKNOWN_PIECE, Tokenizer

_UNFINISHED_GAP = re.compile(rf"{GAP}[^\W\d]{{0,24}}$")
_has_gap = re.compile(re.escape(UNKNOWN_PIECE) + b"|" + re.escape(GAP.encode())).search


class Wording:
    def __init__(self, part: Part, tokenizer: Tokenizer) -> None:
        self._part, self._tokenizer = part, tokenizer
        self._has_gaps = part.is_protected and tokenizer.unknown_token is not None
        self._verbatim = bool(part.segment and part.segment.steering.verbatim)
        # An answer's first space is SentencePiece's own, where that gives every text one.
        self._own_space = b" " * (part.is_chat and _adds_space(tokenizer))
        language = part.languages[1]
        self.restorer = Restorer(part.protected, language, part.steering.required_phrases)
        self.filler = GapFiller(part.protected.text, language, speller_of(tokenizer))
        self._is_plain = not (self._verbatim or part.unfolding or self.restorer.changes_starts)

    def plain_starts(self, outputs: list[bytes]) -> list[str] | None:
        """Unfinished outputs that need only decoding, as most do. None if any needs `start`."""
        if not self._is_plain or _has_gap(b"".join(outputs)):
            return None
        return [output.decode(errors="ignore").lstrip() for output in outputs]

    def start(self, output: bytes) -> tuple[str, int]:
        """An unfinished output, and how much of that will not change, however it goes on."""
        text, known = self._decoded(output)
        if self._verbatim:
            return text, len(text)
        shown = certain = self.restorer.start(text[:known].partition(GAP)[0])
        if GAP in text or known < len(text):
            shown = self.restorer.start(self.filler.guess(text).lstrip())
        return shown, 0 if self.restorer.settles_late else len(certain)

    def traced(self, output: bytes, *, whole: bool) -> str:
        """The same, but a word with a gap is left until it is whole, so that none is redrawn."""
        text, _ = self._decoded(output)
        if self._verbatim:
            return text
        if whole:
            return "".join(self.restorer.tokens([self.filler.guess(text)]))
        return self.restorer.start(self.filler.guess(_UNFINISHED_GAP.sub("", text)).lstrip())

    def token_texts(self, tokens: list[int]) -> list[str]:
        """As the model wrote them, with a GAP for each unknown token that is still to be filled."""
        pieces, unknown = self._tokenizer.pieces, self._tokenizer.unknown_token
        # A model may have more logits than its tokenizer has tokens.
        written = [pieces[token] if token < len(pieces) else b"" for token in tokens]
        if self._verbatim:
            first = next((at for at, piece in enumerate(written) if piece), 0)
            written[first] = written[first].removeprefix(self._own_space)
            return decoded(written)
        if self._has_gaps and unknown in tokens:
            fills = iter(self._part.fills)
            for index, token in enumerate(tokens):
                if token == unknown:
                    written[index] = next(fills, GAP).encode()
        texts, unfolding = token_texts(written), self._part.unfolding
        return unfolding.tokens(texts) if unfolding else texts

    def restored(self, texts: list[str]) -> list[str]:
        """Any gaps that are left are closed."""
        if not self._part.is_protected:
            return texts
        return self.restorer.tokens(trimmed([text.replace(GAP, "") for text in texts]))

    def length_of(self, texts: list[str], length: int) -> int:
        """What the whole words of an output's start come to. Its `length` counts no gaps."""
        if not (self._part.is_protected and length):
            return length
        output = "".join(texts).replace(GAP, "")
        length += sum(map(len, self._part.fills))
        return len(self.restorer.start(output[:length] + " ").rstrip())

    def explained(self, error: RequestError) -> RequestError:
        """The engine quotes the steering that it was given, stand-ins and all."""
        segment, message = self._part.segment, str(error)
        if not (segment and self._part.is_protected):
            return error
        given, own = segment.steering, self._part.steering
        phrases = (*given.required_phrases, *given.glossary_targets, *given.banned_phrases)
        originals = {
            phrase: self.restorer.phrase(phrase) for phrase in (*phrases, *given.stand_ins)
        }
        for phrase, original in (originals | {given.prefix: own.prefix}).items():
            message = message.replace(quoted(phrase), quoted(original))
        return RequestError(error.reason, message, error.field)

    def _decoded(self, output: bytes) -> tuple[str, int]:
        """Without a tokenizer's leading space, or a character whose last bytes are to come.

        Also gives the length of the start whose spelling is known.
        """
        if self._verbatim:
            text = output.removeprefix(self._own_space).decode(errors="ignore")
            return text, len(text)
        if self._has_gaps and UNKNOWN_PIECE in output:
            for fill in self._part.fills:
                output = output.replace(UNKNOWN_PIECE, fill.encode(), 1)
            output = output.replace(UNKNOWN_PIECE, GAP.encode())
        text, unfolding = output.decode(errors="ignore").lstrip(), self._part.unfolding
        return unfolding.start(text) if unfolding else (text, len(text))


def _adds_space(tokenizer: Tokenizer) -> bool:
    return any(tokenizer.pieces[token][:1] == b" " for token in tokenizer.encode_target("a")[:1])
