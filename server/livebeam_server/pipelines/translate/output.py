"""Puts what the model writes for one sentence into the user's terms, and warns of its faults."""

import re
from collections.abc import Iterator

from livebeam_server.common.errors import RequestError, ResultWarning, WarningKind, quoted
from livebeam_server.engine.messages import Found
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput, held_back
from livebeam_server.pipelines.translate.filling import Filling
from livebeam_server.pipelines.translate.laying import copied, laid_back, links_of
from livebeam_server.pipelines.translate.sentence import Sentence
from livebeam_server.search.reports import StopReason
from livebeam_server.text.annotation import token_texts, trimmed
from livebeam_server.text.languages.identification import language_name
from livebeam_server.text.languages.letters import speller_of
from livebeam_server.text.languages.tags import is_same_language
from livebeam_server.text.protection.checking import find_copied, find_faults, find_misplaced
from livebeam_server.text.protection.gaps import GapFiller
from livebeam_server.text.protection.placeholders import Restorer
from livebeam_server.text.words import is_unspaced
from livebeam_server.tokenizers import GAP, UNKNOWN_PIECE

_UNFINISHED_GAP = re.compile(rf"{GAP}[^\W\d]{{0,24}}$")
_has_gap = re.compile(re.escape(UNKNOWN_PIECE) + b"|" + re.escape(GAP.encode())).search


class SentenceOutput(SegmentOutput):
    def __init__(self, sentence: Sentence, lane: Lane) -> None:
        super().__init__(sentence.segment, sentence.in_source, lane)
        self._sentence, tokenizer, language = sentence, lane.engine.tokenizer, sentence.languages[1]
        self._has_gaps = sentence.is_protected and tokenizer.unknown_token is not None
        self._restorer = Restorer(sentence.protected, language, sentence.steering.required_phrases)
        self._filler = GapFiller(sentence.protected.text, language, speller_of(tokenizer))
        self._filling: Filling | None = None
        self._is_plain = not (sentence.unfolding or self._restorer.changes_starts)
        self._streams = sentence.block.streams(sentence.span) and not self._restorer.settles_late
        self._settled = ""  # before it is laid back

    def gap_before(self, position: int, last_character: str) -> str:
        sentence = self._sentence
        if sentence.gap is not None:
            return sentence.gap
        gap = sentence.block.copy((position, self.span[0]))
        # A source without spaces may be translated into a language with them.
        needs_space = last_character and not is_unspaced(last_character)
        return " " if needs_space and not gap and self.segment else gap

    async def result(self) -> Result:
        if not self.mailbox:
            warnings = list(_source_warnings(self._sentence))
            result = Result([copied(self._sentence)], StopReason.COPIED, warnings=warnings)
        elif isinstance(outcome := await self.mailbox.closed(), RequestError):
            raise self._explained(outcome)
        else:
            result = await self.read(outcome)
        if detected := self._sentence.detected:
            result.detected = *detected, 0.0
        terms = self._sentence.protected.terms
        result.glossary_terms = list(dict.fromkeys(term.source for term in terms))
        return result

    def _starts(self, outputs: list[bytes]) -> tuple[list[str], int]:
        if self._is_plain and not _has_gap(b"".join(outputs)):  # as most are
            texts, certain = super()._starts(outputs)
        else:
            starts = [self._start(output) for output in outputs]
            texts, certain = [text for text, _ in starts], min((n for _, n in starts), default=0)
        return texts, certain if self._streams else 0

    def _start(self, output: bytes) -> tuple[str, int]:
        text, known = self._decoded(output)
        shown = certain = self._restorer.start(text[:known].partition(GAP)[0])
        if GAP in text or known < len(text):
            shown = self._restorer.start(self._filler.guess(text).lstrip())
        return shown, len(certain)

    def _traced_text(self, output: bytes, *, whole: bool) -> str:
        """A word with a gap is left until it is whole, so that none is redrawn."""
        text, _ = self._decoded(output)
        if whole:
            return "".join(self._restorer.tokens([self._filler.guess(text)]))
        return self._restorer.start(self._filler.guess(_UNFINISHED_GAP.sub("", text)).lstrip())

    def _decoded(self, output: bytes) -> tuple[str, int]:
        """Without a tokenizer's leading space, or a character whose last bytes are to come.

        Also gives the length of the start whose spelling is known.
        """
        if self._has_gaps and UNKNOWN_PIECE in output:
            for fill in self._sentence.fills:
                output = output.replace(UNKNOWN_PIECE, fill.encode(), 1)
            output = output.replace(UNKNOWN_PIECE, GAP.encode())
        text, unfolding = output.decode(errors="ignore").lstrip(), self._sentence.unfolding
        return unfolding.start(text) if unfolding else (text, len(text))

    def _laid(self, settled: str) -> str:
        self._settled += settled
        laid = self._sentence.block.lay_back(self._sentence.span, self._settled)
        return laid.text[self.shown_length :]

    async def _token_texts(self, tokens: list[int], pieces: list[bytes]) -> list[str]:
        """As the model wrote them, with a GAP for each unknown token that no letter fits."""
        assert self.segment
        unknown = self.lane.engine.tokenizer.unknown_token
        if self._has_gaps and unknown in tokens:
            fills = iter(self._sentence.fills)
            for index, token in enumerate(tokens):
                if token == unknown:
                    pieces[index] = next(fills, GAP).encode()
        texts, unfolding = token_texts(pieces), self._sentence.unfolding
        texts = unfolding.tokens(texts) if unfolding else texts
        if GAP not in texts:
            return texts
        self._filling = self._filling or Filling(self.segment, self._filler, self.lane)
        return await self._filling.filled(tokens, texts)

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        sentence, restored = self._sentence, texts
        if sentence.is_protected:
            restored = self._restorer.tokens(trimmed([text.replace(GAP, "") for text in texts]))
        hypothesis = super()._hypothesis(found, rank, restored)
        if found.required_lengths:
            required = self._restored_length(texts, found.required_lengths[rank])
            hypothesis = held_back(hypothesis, sentence.text, sentence.steering.previous, required)
        links = links_of(sentence, restored, found.attention[rank]) if found.attention else []
        return laid_back(hypothesis, sentence, links)

    def _restored_length(self, texts: list[str], length: int) -> int:
        """What the whole words of an output's start come to. Its `length` counts no gaps."""
        if not (self._sentence.is_protected and length):
            return length
        output = "".join(texts).replace(GAP, "")
        length += sum(map(len, self._sentence.fills))
        return len(self._restorer.start(output[:length] + " ").rstrip())

    def _warnings(self, output: str, *, truncated: bool) -> list[ResultWarning]:
        assert self.segment
        sentence, protected = self._sentence, self._sentence.protected
        warnings = [*_source_warnings(sentence), *super()._warnings(output, truncated=truncated)]
        if sentence.is_protected and self.segment.given_output is None:
            output = output.replace(GAP, "")
            complete = not (truncated or sentence.steering.source_incomplete)
            faults = (
                *find_misplaced(output, protected.stand_ins),
                *find_faults(protected, output, sentence.languages, complete=complete),
            )
            warnings += [ResultWarning(*fault) for fault in faults]
        return warnings

    def _advice_on_gaps(self) -> str:
        if not self._sentence.is_protected:
            return super()._advice_on_gaps()
        if self._sentence.unreadable:
            return "it may be copying a character of the source that it cannot read"
        return f"no letter of the language fits there, but {super()._advice_on_gaps()}"

    def _explained(self, error: RequestError) -> RequestError:
        """The engine quotes the steering that it was given, stand-ins and all."""
        segment, message = self.segment, str(error)
        if not (segment and self._sentence.is_protected):
            return error
        given, own = segment.steering, self._sentence.steering
        phrases = (*given.required_phrases, *given.glossary_targets, *given.banned_phrases)
        originals = {
            phrase: self._restorer.phrase(phrase) for phrase in (*phrases, *given.stand_ins)
        }
        for phrase, original in (originals | {given.prefix: own.prefix}).items():
            message = message.replace(quoted(phrase), quoted(original))
        return RequestError(error.reason, message, error.field)


def _source_warnings(sentence: Sentence) -> Iterator[ResultWarning]:
    if language := sentence.other_language:
        if sentence.segment:
            outcome = ", and not in the source language"
        elif is_same_language(language, sentence.languages[1]):
            outcome = " already, so it was copied"
        else:
            outcome = ", which the model does not read, so it was copied"
        message = f"{quoted(sentence.text, 30)} is in {language_name(language)}{outcome}"
        yield ResultWarning(WarningKind.OTHER_LANGUAGE, message)
    if unreadable := "".join(dict.fromkeys(sentence.unreadable.replace(" ", ""))):
        message = f"the model cannot read these characters of the source: {quoted(unreadable)}"
        yield ResultWarning(WarningKind.UNREADABLE_CHARACTERS, message)
    yield from (ResultWarning(*fault) for fault in find_copied(sentence.protected))
    if sentence.divided:
        message = "a sentence was too long for the model, and was translated in parts"
        yield ResultWarning(WarningKind.DIVIDED, message)
