"""Makes a sentence into the segment that an engine searches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from livebeam_server.common.source import TokenSource
from livebeam_server.engine.messages import Segment
from livebeam_server.models.card import Pair
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.generate import prompted_segment
from livebeam_server.pipelines.request import NO_STEERING, Request, check_tokens, requiring
from livebeam_server.search.options import Steering, group_width
from livebeam_server.text.alignment import token_spans
from livebeam_server.text.formats import Block, InputFormat
from livebeam_server.text.languages.identification import Guess, other_language
from livebeam_server.text.languages.letters import speller_of
from livebeam_server.text.languages.records import language_of
from livebeam_server.text.languages.tags import ANY_LANGUAGE, fallbacks, is_same_language
from livebeam_server.text.protection.accelerators import find_accelerator
from livebeam_server.text.protection.folding import Unfolding, folded, folded_phrases, unfolding_of
from livebeam_server.text.protection.gaps import with_gaps
from livebeam_server.text.protection.placeholders import Protected, as_output
from livebeam_server.text.protection.protect import protect
from livebeam_server.text.protection.verbatim import find_verbatim, masked, prose_length
from livebeam_server.text.splitting import Span, within
from livebeam_server.text.words import WholeWords, fold
from livebeam_server.tokenizers import GAP

# Past this, or past half of max_tokens, stand-ins are only checked for afterwards.
_MOST_REQUIRED_STAND_INS = 48
_LONG_SENTENCE = 600


@dataclass(frozen=True, slots=True)
class Sentence:
    block: Block
    span: Span  # in the block's text
    steering: Steering = NO_STEERING  # as the user wrote it
    gap: str | None = None  # the prefix's own spacing before it
    divided: bool = False  # it is one piece of a longer one
    detected: Guess | None = None  # if the request names no source language
    # SentenceMaker adds the rest.
    segment: Segment | None = None  # None: there is nothing to translate, and the lead is all
    languages: Pair = ("", "")
    protected: Protected = field(default_factory=lambda: Protected(""))
    is_protected: bool = False  # if not, `protected` is only the sentence as it stands
    other_language: str = ""  # if it is surely not in the request's source language
    unreadable: str = ""  # the characters of the model's input that no token stands for
    fills: tuple[str, ...] = ()  # for the output's first gaps, which are the prefix's
    unfolding: Unfolding | None = None  # if the tokenizer folds any of the steering's characters
    token_spans: Sequence[Span] = ()  # of the segment's aligned tokens, in the model's input
    wants_sources: bool = False  # for its words

    @property
    def text(self) -> str:
        return self.block.text[self.span[0] : self.span[1]]

    @property
    def prose(self) -> str:
        """Without its links, code and placeholders, which are in no language."""
        spans = find_verbatim(self.text, within(self.block.verbatim, self.span))
        return masked(self.text, spans, " ")

    @property
    def in_source(self) -> Span:
        return self.block.span_in_source(self.span)


class SentenceMaker:
    def __init__(self, request: Request, engine: Engine) -> None:
        self._request, self._engine, self.card = request, engine, engine.ready.card
        self._prompt = self.card.prompt(request.languages)
        self._languages = request.languages or ("", "")
        self._speller = speller_of(engine.tokenizer)

    def made(self, sentence: Sentence) -> Sentence:
        """With its segment, unless it is to be copied."""
        if not (language := self._other_language(sentence)):
            return self._made(sentence)
        sentence, target = replace(sentence, other_language=language), self._languages[1]
        if not is_same_language(language, target) and (pair := self._pair_from(language)):
            return SentenceMaker(self._request.between(pair), self._engine)._made(sentence)
        if not sentence.text.startswith(sentence.steering.prefix.strip()):
            return self._made(sentence)  # only the model can say how it goes on
        copy = Protected("", lead=sentence.text)
        return replace(sentence, languages=self._languages, protected=copy, is_protected=True)

    def _other_language(self, sentence: Sentence) -> str:
        if not self._request.text_options.protect or self._request.given_output is not None:
            return ""
        return other_language(sentence.prose, self._languages[0])

    def _pair_from(self, language: str) -> Pair | None:
        pairs = ((tag, self._languages[1]) for tag in (*fallbacks(language), ANY_LANGUAGE))
        return next((pair for pair in pairs if pair in self.card.prompts), None)

    def _made(self, sentence: Sentence) -> Sentence:
        sentence = self._folded(self._with_segment(replace(sentence, languages=self._languages)))
        if self._prompt.template:  # a language model has no cross-attention to align by
            return sentence
        alignments = bool(self._request.text_options.alignments)
        if alignments or sentence.block.needs_links(sentence.span):
            return self._aligned(replace(sentence, wants_sources=alignments))
        return sentence

    def checked(self, sentence: Sentence) -> Sentence:
        if sentence.segment:
            self._request.check(sentence.segment, self.card)
        return sentence

    def _folded(self, sentence: Sentence) -> Sentence:
        """With its steering in the characters that the model writes."""
        if not sentence.segment:
            return sentence
        given, speller = sentence.segment.steering, self._speller
        required = (*given.required_phrases, *given.glossary_targets)
        if not (given.prefix or required or given.banned_phrases):
            return sentence
        own = replace(
            given,
            prefix=folded(given.prefix, speller),
            required_phrases=folded_phrases(given.required_phrases, speller),
            glossary_targets=folded_phrases(given.glossary_targets, speller),
            stand_ins=folded_phrases(given.stand_ins, speller),
            banned_phrases=folded_phrases(given.banned_phrases, speller),
            unspaced=not self._request.languages or language_of(self._languages[1]).unspaced,
        )
        prefix = given.prefix
        for fill in sentence.fills:
            prefix = prefix.replace(GAP, fill, 1)
        segment = replace(sentence.segment, steering=own)
        return replace(sentence, segment=segment, unfolding=unfolding_of(prefix, required, speller))

    def _aligned(self, sentence: Sentence) -> Sentence:
        """Asks the engine for the attention to the text's own tokens."""
        if not sentence.segment or sentence.segment.source.cost > self.card.max_source_tokens:
            return sentence
        prompt, source = self._prompt, sentence.segment.source
        assert isinstance(source, TokenSource)
        end, skip = len(source.tokens) - len(prompt.tokens_after), len(prompt.text)
        tokens = source.tokens[len(prompt.tokens_before) : end]
        found = token_spans(prompt.text + sentence.protected.text, tokens, self._speller.tokenizer)
        spans = [(max(start - skip, 0), stop - skip) for start, stop in found if stop > skip]
        segment = replace(sentence.segment, aligned=range(end - len(spans), end))
        return replace(sentence, segment=segment, token_spans=spans)

    def _with_segment(self, sentence: Sentence) -> Sentence:
        text, verbatim = sentence.text, within(sentence.block.verbatim, sentence.span)
        # A format's inline code is kept from the model even without `protect`.
        if self._request.text_options.protect or verbatim:
            if len(text) > _LONG_SENTENCE and prose_length(text, verbatim) > _LONG_SENTENCE:
                segment, _ = self._segment(text, sentence.steering)
                # It will be divided or refused, so any more work on it would be wasted.
                if segment.input_tokens > self.card.max_source_tokens:
                    return replace(sentence, segment=segment, protected=Protected(text))
            protected = self._protected(sentence)
            # A copy has no tokens, and so no likelihood.
            if protected and (protected.segment or self._request.given_output is None):
                return protected
        return self.unprotected(sentence)

    def unprotected(self, sentence: Sentence) -> Sentence:
        text = sentence.text
        terms = self._request.glossary.terms_in(text)
        segment, unreadable = self._segment(text, requiring(terms, sentence.steering))
        return replace(
            sentence,
            segment=segment,
            languages=self._languages,
            protected=Protected(text, terms=terms),
            unreadable=unreadable,
        )

    def _protected(self, sentence: Sentence) -> Sentence | None:
        steering, text, accelerator = sentence.steering, sentence.text, None
        verbatim = within(sentence.block.verbatim, sentence.span)
        is_plain = self._request.text_options.input_format == InputFormat.TEXT
        if is_plain and not (steering.prefix or verbatim):
            accelerator = find_accelerator(text, self._speller)
            text = accelerator.hidden_in(text) if accelerator else text
        protected = protect(
            text,
            self._languages,
            self._speller,
            verbatim=verbatim,
            terms=self._request.glossary.terms_in(text),
            prefix=steering.prefix,
            phrases=(*steering.required_phrases, *steering.banned_phrases),
            counts=self._request.counts,
            accelerator=accelerator,
        )
        if not protected.text:
            if steering.prefix_is_whole:
                protected.lead = steering.prefix.strip()
            elif not protected.lead.startswith(steering.prefix.strip()):
                return None  # only the model can say how it goes on
            return replace(sentence, protected=protected, is_protected=True)
        own, fills = self._disguised(steering, protected)
        segment, unreadable = self._segment(protected.text, own)
        return replace(
            sentence,
            segment=segment,
            protected=protected,
            is_protected=True,
            unreadable=unreadable,
            fills=fills,
        )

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
        # Even one that there is no room to require is put back, so no ban on it could be kept.
        kept = [word for word in protected.stand_ins.required if fold(word) in map(fold, banned)]
        gapped = (self._with_gaps(phrase, protected)[0] for phrase in banned)
        own = replace(
            steering,
            prefix=prefix,
            prefix_is_whole=is_whole,
            previous=as_output(steering.previous, protected),
            required_phrases=tuple(filter(None, required)),
            glossary_targets=tuple(dict.fromkeys(protected.targets)),
            stand_ins=(
                *protected.targets,
                *kept,
                *self._to_require(protected.stand_ins.whole_words),
            ),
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
        if prompt.template:
            steering = replace(steering, one_line=True)
            return prompted_segment(prompt.template, text, steering, request, self._engine), ""
        tokens, unreadable = self._engine.tokenizer.encode_source(prompt.text + text)
        source = (*prompt.tokens_before, *tokens, *prompt.tokens_after)
        check_tokens(source, self._engine.ready.source_vocabulary_size)
        start = (self.card.start_token,)
        segment = request.segment(TokenSource(source), steering, start, prompt.forced_start)
        return segment, unreadable
