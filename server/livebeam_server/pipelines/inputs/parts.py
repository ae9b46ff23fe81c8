"""Makes a sentence into the segment that an engine searches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import TokenSource
from livebeam_server.engine.messages import Ready, Segment
from livebeam_server.models.card import Pair
from livebeam_server.pipelines.inputs.prompting import prompted_segment
from livebeam_server.pipelines.request import Request
from livebeam_server.search.options import group_width
from livebeam_server.search.steering import Steering
from livebeam_server.text.formats import Block
from livebeam_server.text.formats.plain import Cell
from livebeam_server.text.languages.letters import is_unspaced_language, speller_of
from livebeam_server.text.protection.disguising import as_output, with_gaps
from livebeam_server.text.protection.folding import Unfolding, folded, folded_phrases, unfolding_of
from livebeam_server.text.protection.protect import Protected, protect
from livebeam_server.text.splitting import Span, within
from livebeam_server.text.token_spans import token_spans
from livebeam_server.text.words import WholeWords
from livebeam_server.tokenizers import GAP, Tokenizer

# Past this, or past half of max_tokens, stand-ins are only checked for afterwards.
_MOST_REQUIRED_STAND_INS = 48
_LONG_SENTENCE = 600
_LONG_LINK = re.compile(r"://[!-~]{64,4000}")


class Sentence(NamedTuple):
    block: Block
    span: Span  # in the block's text

    @property
    def text(self) -> str:
        return self.block.text[self.span[0] : self.span[1]]

    @property
    def in_source(self) -> Span:
        return self.block.span_in_source(self.span)


@dataclass(frozen=True, slots=True)
class Part:
    """A segment, and what only the front needs to know of it."""

    segment: Segment | None  # None: there is nothing to translate, and the lead is the translation
    sentence: Sentence
    steering: Steering  # as the user wrote it
    languages: Pair
    protected: Protected
    is_protected: bool = False  # if not, `protected` is only the sentence as it stands
    unreadable: str = ""  # the characters of the model's input that no token stands for
    fills: tuple[str, ...] = ()  # for the output's first gaps, which are the prefix's
    unfolding: Unfolding | None = None  # if the tokenizer folds any of the steering's characters
    gap: str | None = None  # the prefix's own spacing before it
    divided: bool = False  # it is one piece of a sentence
    token_spans: Sequence[Span] = ()  # of the segment's aligned tokens, in the model's input
    wants_sources: bool = False  # for its words
    is_chat: bool = False


def audio_part(audio: Segment, request: Request) -> Part:
    """Audio is one segment, which has no text and nothing to protect."""
    segment = replace(
        audio,
        steering=request.steering,
        watched=request.watched,
        traced=request.traced,
        deadline=request.deadline,
    )
    sentence = Sentence(Cell("", (0, 0)), (0, 0))
    return Part(segment, sentence, request.steering, ("", ""), Protected(""))


class PartMaker:
    def __init__(self, request: Request, model: Ready, tokenizer: Tokenizer) -> None:
        self._request, self._card = request, model.card
        self._model, self._source_size = model, model.source_vocabulary_size
        self._prompt = model.card.prompt(request.languages)
        self._languages = request.languages or ("", "")
        self._speller = speller_of(tokenizer)

    def part(self, sentence: Sentence, steering: Steering) -> Part:
        part = self._folded(self._part(sentence, steering))
        if self._card.language_model:  # which has no cross-attention to align by
            return replace(part, is_chat=self._request.chat)
        if self._request.alignments or sentence.block.needs_links(sentence.span):
            return self._aligned(replace(part, wants_sources=self._request.alignments))
        return part

    def _folded(self, part: Part) -> Part:
        """With its steering in the characters that the model writes."""
        if not part.segment or part.segment.steering.verbatim:
            return part
        given, speller = part.segment.steering, self._speller
        required = (*given.required_phrases, *given.glossary_targets)
        if not (given.prefix or required or given.banned_phrases):
            return part
        own = replace(
            given,
            prefix=folded(given.prefix, speller),
            required_phrases=folded_phrases(given.required_phrases, speller),
            glossary_targets=folded_phrases(given.glossary_targets, speller),
            stand_ins=folded_phrases(given.stand_ins, speller),
            banned_phrases=folded_phrases(given.banned_phrases, speller),
            unspaced=not self._request.languages or is_unspaced_language(self._languages[1]),
        )
        prefix = given.prefix
        for fill in part.fills:
            prefix = prefix.replace(GAP, fill, 1)
        segment = replace(part.segment, steering=own)
        return replace(part, segment=segment, unfolding=unfolding_of(prefix, required, speller))

    def _aligned(self, part: Part) -> Part:
        """Asks the engine for the attention to the text's own tokens."""
        if not part.segment or part.segment.source.cost > self._card.max_source_tokens:
            return part
        prompt, source = self._prompt, part.segment.source
        assert isinstance(source, TokenSource)
        end, skip = len(source.tokens) - len(prompt.tokens_after), len(prompt.text)
        tokens = source.tokens[len(prompt.tokens_before) : end]
        found = token_spans(prompt.text + part.protected.text, tokens, self._speller.tokenizer)
        spans = [(max(start - skip, 0), stop - skip) for start, stop in found if stop > skip]
        segment = replace(part.segment, aligned=range(end - len(spans), end))
        return replace(part, segment=segment, token_spans=spans)

    def _part(self, sentence: Sentence, steering: Steering) -> Part:
        if len(text := sentence.text) > _LONG_SENTENCE and _prose_length(text) > _LONG_SENTENCE:
            segment, _ = self._segment(text, steering)
            # It will be divided or refused, so any more work on it would only hold others up.
            if segment.input_tokens > self._card.max_source_tokens:
                return Part(segment, sentence, steering, self._languages, Protected(text))
        protected = self._protected(sentence, steering) if self._request.protect else None
        return protected or self.unprotected(sentence, steering)

    def unprotected(self, sentence: Sentence, steering: Steering) -> Part:
        text = sentence.text
        terms = self._request.glossary.terms_in(text)
        targets = (term.target for term in sorted(terms, key=lambda term: -len(term.source)))
        own = replace(steering, glossary_targets=tuple(dict.fromkeys(targets)))
        segment, unreadable = self._segment(text, own)
        plain = Protected(text, terms=terms)
        return Part(segment, sentence, steering, self._languages, plain, unreadable=unreadable)

    def _protected(self, sentence: Sentence, steering: Steering) -> Part | None:
        protected = protect(
            sentence.text,
            self._languages,
            self._speller,
            verbatim=within(sentence.block.verbatim, sentence.span),
            terms=self._request.glossary.terms_in(sentence.text),
            prefix=steering.prefix,
            phrases=(*steering.required_phrases, *steering.banned_phrases),
        )
        if not protected.text:
            if steering.prefix_is_whole:
                protected.lead = steering.prefix.strip()
            elif not protected.lead.startswith(steering.prefix.strip()):
                return None  # only the model can say how it goes on
        part = Part(None, sentence, steering, self._languages, protected, is_protected=True)
        if not protected.text:
            return part
        own, fills = self._disguised(steering, protected)
        segment, unreadable = self._segment(protected.text, own)
        return replace(part, segment=segment, unreadable=unreadable, fills=fills)

    def _disguised(
        self, steering: Steering, protected: Protected
    ) -> tuple[Steering, tuple[str, ...]]:
        """The steering in the model's terms, and the letters of the prefix that it cannot write."""
        prefix, is_whole = steering.prefix.lstrip(), steering.prefix_is_whole
        if protected.trail and prefix.rstrip().endswith(protected.trail):
            prefix, is_whole = prefix.rstrip().removesuffix(protected.trail), True
        elif is_whole:
            protected.trail = ""
        if is_whole:
            protected.stand_ins.required.clear()
        prefix, fills = self._with_gaps(as_output(prefix, protected, binding=True), protected)
        copied = f"{protected.lead} {protected.trail}"
        required = [
            as_output(phrase, protected)
            for phrase in steering.required_phrases
            if not (phrase in copied and WholeWords(phrase).find(copied))
        ]
        banned = (
            *(as_output(one, protected) for one in steering.banned_phrases),
            *protected.banned,
        )
        gapped = (self._with_gaps(phrase, protected)[0] for phrase in banned)
        own = replace(
            steering,
            prefix=prefix,
            prefix_is_whole=is_whole,
            previous=as_output(steering.previous, protected),
            required_phrases=tuple(filter(None, required)),
            glossary_targets=tuple(dict.fromkeys(protected.targets)),
            stand_ins=(*protected.targets, *self._to_require(protected.stand_ins.required)),
            # A word with a gap is matched as if the gap were closed.
            banned_phrases=tuple(filter(str.strip, (one.replace(GAP, "") for one in gapped))),
        )
        return own, tuple(fills)

    def _with_gaps(self, text: str, protected: Protected) -> tuple[str, list[str]]:
        if text.isascii():
            return text, []
        return with_gaps(text, protected.text, self._languages[1], self._speller)

    def _to_require(self, words: list[str]) -> tuple[str, ...]:
        """No request may fail for the sake of a stand-in."""
        options, encode = self._request.options, self._speller.tokenizer.encode_target
        words = list(filter(self._speller.spells, dict.fromkeys(words[:_MOST_REQUIRED_STAND_INS])))
        has_room = 2 * sum(len(encode(f" {word}")) for word in words) <= options.max_tokens
        # Markers start with the same tokens.
        may_repeat = len(words) == 1 or not 0 < options.no_repeat_ngram_size < 4
        # Greedy search takes a required phrase early, and would take the stand-ins with it.
        is_hasty = group_width(options) == 1 and self._request.steering.required_phrases
        return tuple(words) if has_room and may_repeat and not is_hasty else ()

    def _segment(self, text: str, steering: Steering) -> tuple[Segment, str]:
        request, prompt = self._request, self._prompt
        if self._card.language_model:
            tokenizer = self._speller.tokenizer
            return prompted_segment(text, steering, request, self._model, tokenizer), ""
        tokens, unreadable = self._speller.tokenizer.encode_source(prompt.text + text)
        source = (*prompt.tokens_before, *tokens, *prompt.tokens_after)
        if not source or min(source) < 0 or max(source) >= self._source_size:
            message = (
                f"text must make one or more tokens, with ids from 0 to {self._source_size - 1}"
            )
            raise RequestError(Reason.INVALID_FIELD, message, "text")
        segment = Segment(
            source=TokenSource(source),
            options=request.options,
            steering=steering,
            prompt=(self._card.start_token,),
            forced_start=prompt.forced_start,
            watched=request.watched,
            traced=request.traced,
            deadline=request.deadline,
        )
        return segment, unreadable


def _prose_length(text: str) -> int:
    return len(_LONG_LINK.sub("", text, count=4))
