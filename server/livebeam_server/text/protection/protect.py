"""Rewrites a sentence as text that the model can read, with stand-ins for what it would damage."""

from collections.abc import Mapping, Sequence

import regex

from livebeam_server.common.normal_forms import normalize
from livebeam_server.text.icu import SELECTOR
from livebeam_server.text.languages.letters import Speller, respelled
from livebeam_server.text.languages.records import language_of
from livebeam_server.text.protection import numbers
from livebeam_server.text.protection.accelerators import HIDDEN, Accelerator
from livebeam_server.text.protection.edges import edges_of
from livebeam_server.text.protection.folding import folded
from livebeam_server.text.protection.glossary import Term
from livebeam_server.text.protection.placeholders import (
    LETTER,
    Protected,
    StandIns,
    is_spaced_letter,
)
from livebeam_server.text.protection.verbatim import Kind, Verbatim, find_verbatim, joined, masked
from livebeam_server.text.splitting import Span
from livebeam_server.text.words import is_unspaced

__all__ = ["Protected", "protect"]

_LONGEST_WORD = 64
_LONGEST_RUN = 600  # a key or a hash is shorter
# Joiners are a part of the spelling in Persian and in India's scripts.
_INVISIBLE = regex.compile(
    r"[[\p{Cc}\p{Cf}\p{Variation_Selector}\u034f]--[\s\u200c\u200d]]"
    r"|(?<![\p{Arabic}\u0900-\u0dff])[\u200c\u200d]",
    regex.VERSION1,
)
_WORD = regex.compile(
    rf"\p{{L}}(?<={LETTER})(?:{LETTER}|\p{{Cf}}|['’](?={LETTER})){{0,{_LONGEST_WORD}}}+"
    rf"|(?:(?!{LETTER})\p{{L}}\p{{M}}*+)++",
    regex.VERSION1,
)
_MARK = regex.compile(r"\p{M}")
_LATIN = regex.compile(r"\p{Latin}")
_SIGN = regex.compile(r"[^\s\w\0]")
_LONGEST_ACRONYM = 3


def protect(
    sentence: str,
    languages: tuple[str, str],
    speller: Speller,
    *,
    verbatim: Sequence[Span] = (),
    terms: Sequence[Term] = (),
    prefix: str = "",
    phrases: Sequence[str] = (),
    counts: Mapping[str, int] | None = None,
    accelerator: Accelerator | None = None,
) -> Protected:
    """No stand-in will be a word of the output's `prefix`, or of required or banned `phrases`.

    counts: the numbers that placeholders stand for. accelerator: the sentence has it hidden.
    """
    spans = find_verbatim(sentence, verbatim)
    prose = masked(sentence, spans, "\0")
    signs = numbers.signs_in(prose)
    keeps_money = numbers.model_can_keep(signs) and all(map(speller.copies, signs))
    fragile = numbers.find_numbers(prose, amounts=bool(signs) and not keeps_money)
    versions = numbers.find_versions(prose)
    spans, terms = _settle_overlaps(joined([*spans, *versions, *fragile]), terms, verbatim)
    taken = " ".join([sentence, prefix, *phrases, *(term.target for term in terms)])
    draft = _Draft(sentence, languages, speller, StandIns(taken), counts or {})
    draft.rewrite(spans, terms, is_label=bool(accelerator))
    protected = draft.finish(set(fragile), terms, prefix.lstrip())
    if accelerator:
        _keep_accelerator(protected, accelerator)
    protected.message = _message(sentence, verbatim)
    protected.long_run = _long_run(sentence, spans, verbatim)
    protected.banned = numbers.other_currencies(taken) if signs else ()
    has_small_term = any(term.target.islower() and term.target != term.source for term in terms)
    is_steered = bool(prefix or phrases)
    words = protected.text.strip(".…:").split()
    is_phrase = not {*words[1:]}.isdisjoint(language_of(languages[0]).phrase_openers.split())
    if accelerator and is_phrase and not (is_steered or protected.stand_ins.by_word or terms):
        protected.banned = (" ".join(words),)  # a model would copy "Save as", which is no name
    starts_sentence = next(filter(str.isalpha, sentence), "").isupper()
    protected.starts_with_capital = has_small_term and starts_sentence and not is_steered
    return protected


def _keep_accelerator(protected: Protected, accelerator: Accelerator) -> None:
    if not protected.text and HIDDEN in protected.lead:
        protected.lead = protected.lead.replace(HIDDEN, accelerator.mark)
        return
    characters = list(protected.lead.replace(HIDDEN, ""))
    if protected.text:
        protected.accelerator = accelerator
    else:  # a term of the glossary has taken the marked word's place
        accelerator.put_into(characters, ())
    protected.lead = "".join(characters)


def _message(sentence: str, given: Sequence[Span]) -> str:
    if "{" not in sentence:
        return ""
    found = SELECTOR.search(masked(sentence, (Verbatim(*span) for span in given), " "))
    return sentence[found.start() :] if found else ""


def _long_run(sentence: str, spans: Sequence[Verbatim], given: Sequence[Span]) -> str:
    marked = {start for start, _ in given}
    runs = (sentence[a:b] for a, b, _ in spans if b - a > _LONGEST_RUN and a not in marked)
    return next((run for run in runs if "://" not in run[:_LONGEST_WORD]), "")


def _settle_overlaps(
    spans: list[Verbatim], terms: Sequence[Term], given: Sequence[Span]
) -> tuple[list[Verbatim], Sequence[Term]]:
    """A term within a link or code is no match, but a term may hold a name like Node.js."""
    if not (spans and terms):
        return spans, terms
    inner = {at for span in spans for at in range(span.start + 1, span.end)}
    marked = {at for span in given for at in range(*span)}
    terms = [
        term
        for term in terms
        if inner.isdisjoint(term[:2]) and marked.isdisjoint(range(term.start, term.end))
    ]
    covered = {at for term in terms for at in range(term.start, term.end)}
    return [span for span in spans if span.start not in covered], terms


class _Draft:
    def __init__(
        self,
        sentence: str,
        languages: tuple[str, str],
        speller: Speller,
        stand_ins: StandIns,
        counts: Mapping[str, int],
    ) -> None:
        self._counts = counts
        self._sentence = sentence
        self._languages = languages
        self._source, self._target = map(language_of, languages)
        self._speller = speller
        self._stand_ins = stand_ins
        self._pieces = list(sentence)
        self._spans: list[Verbatim] = []
        self._capitals = False
        self._is_title = False  # a label in Title Case, which a model would copy as a name
        self._own_letters = 0  # those that are left to translate
        self._foreign: list[str] = []

    def rewrite(self, spans: list[Verbatim], terms: Sequence[Term], *, is_label: bool) -> None:
        self._spans = list(spans)
        prose = masked(self._sentence, spans, "\0")
        self._capitals = prose.isupper() and sum(map(str.isalpha, prose)) > _LONGEST_ACRONYM
        self._is_title = is_label and prose.replace(HIDDEN, "").istitle()
        prose = masked(prose, (Verbatim(term.start, term.end) for term in terms), "\0")
        invisible = [found.start() for found in _INVISIBLE.finditer(self._sentence)]
        if not (invisible or self._capitals) and self._is_readable(prose):
            self._own_letters = sum(map(str.isalpha, prose))
            return
        for at in invisible:
            self._pieces[at] = ""
        for found in _SIGN.finditer(prose):
            if self._pieces[at := found.start()] and not self._speller.reads(found[0]):
                if plain := respelled(found[0], self._speller.reads):
                    self._pieces[at] = plain
                else:
                    self._spans.append(Verbatim(at, at + 1, Kind.ORNAMENT))
        for number, found in enumerate(_WORD.finditer(prose)):
            self._rewrite_word(found[0], found.span(), first=not number)
        self._spans = joined(self._spans)

    def finish(self, fragile: set[Verbatim], terms: Sequence[Term], prefix: str) -> Protected:
        sentence, pieces = self._sentence, self._pieces
        foreign = " ".join(self._foreign)
        unreadable = foreign if len(foreign) > 2 * self._own_letters else ""
        start, end, lead, trail = edges_of(sentence, self._spans, self._target)
        if start == end or not self._own_letters:
            return Protected("", lead=self._copy(terms), terms=terms, unreadable=unreadable)

        follows_lead = prefix.startswith(lead) or lead.startswith(prefix)
        if not follows_lead or (terms and terms[0].start < start):
            start, lead = 0, ""
        if terms and terms[-1].end > end:
            end, trail = len(sentence), ""
        targets = [self._for_term(term.target) for term in terms]
        for term, target in zip(terms, targets, strict=True):
            self._replace(term.start, term.end, target)
        for span in self._spans:
            if start <= span.start < end:
                self._stand_in(span, is_number=span in fragile)
        pieces[:start], pieces[end:] = [""] * start, [""] * (len(pieces) - end)
        text = "".join(pieces)
        protected = Protected(text, self._stand_ins, lead, trail, self._capitals, terms, targets)
        protected.unreadable = unreadable
        protected.pieces = pieces[:end] if text != sentence else ()
        return protected

    def _is_readable(self, prose: str) -> bool:
        characters = set(prose) - {"\0"}
        return not _MARK.search("".join(characters)) and all(map(self._speller.reads, characters))

    def _reads(self, word: str) -> bool:
        """A vocabulary may have a few small letters of a script that its model does not know."""
        reads = self._speller.reads
        if not all(map(reads, word)):
            return False
        return bool(_LATIN.search(word)) or 2 * sum(map(reads, word.upper())) > len(word)

    def _rewrite_word(self, word: str, span: Span, *, first: bool) -> None:
        plain = word
        if not word.isascii() and not is_unspaced(word):
            plain = normalize("NFC", _INVISIBLE.sub("", word))
        if self._capitals or (self._is_title and not first):
            plain = self._recased(plain, first=first)
        is_own = is_unspaced(word) and self._source.unspaced
        if is_own or self._reads(plain):
            self._own_letters += len(plain)
        elif _LATIN.search(plain) and (stand_in := self._for_word(plain)):
            plain = stand_in
        else:
            self._keep_foreign(span)
            return
        if plain != word:
            self._replace(*span, plain)

    def _recased(self, word: str, *, first: bool) -> str:
        """The vocabulary has the shortest spelling for the usual case: monday, Monday or MONDAY."""
        encode = self._speller.tokenizer.encode_source
        forms = [word.capitalize()] if first else [word.lower(), word.capitalize()]
        lengths = {form: len(encode(f" {form}")[0]) for form in (*forms, word)}
        return min(forms + [word] * (lengths[word] == 1), key=lengths.__getitem__)

    def _for_word(self, word: str) -> str | None:
        """A name must come through. Any other word is only put right if the model copies it."""
        name = word[:-2] if word.endswith(("'s", "’s")) else word
        if not (plain := respelled(name, self._speller.reads)):
            return None
        own = self._source.letters
        is_name = not name.islower() and not self._capitals
        is_name &= any(not self._speller.reads(one) and one.lower() not in own for one in name)
        if not is_name:
            self._own_letters += len(word)
        is_writable = all(map(self._speller.writes, plain))
        if is_writable and self._stand_ins.respell(name, plain, is_name=is_name):
            self._stand_ins.required += [plain] * is_name
        elif is_name:
            plain = self._stand_ins.mark(name).word
        return plain + word[len(name) :]

    def _keep_foreign(self, span: Span) -> None:
        start, end = span
        self._foreign.append(self._sentence[start:end])
        between = self._sentence[self._spans[-1].end : start] if len(self._foreign) > 1 else ""
        if between in (" ", ", ", "-"):
            start = self._spans.pop().start
        self._spans.append(Verbatim(start, end))

    def _for_term(self, target: str) -> str:
        """The model copies a term that it finds in the source, and fits the sentence around it."""
        target = " ".join(normalize("NFC", target).split())
        plain = respelled(target, self._speller.copies)
        if plain and self._speller.spells(plain) and self._stand_ins.respell(target, plain):
            return plain
        plain = folded(target, self._speller)
        if plain != target and self._speller.spells(plain) and self._is_readable(target):
            return target
        marker = self._stand_ins.mark(self._cased(target))
        if self._target.unspaced:
            marker.glued = bool(is_unspaced(target[0])), bool(is_unspaced(target[-1]))
        return marker.word

    def _stand_in(self, span: Verbatim, *, is_number: bool) -> None:
        sentence, (start, end, kind) = self._sentence, span
        number = self._counts.get(sentence[start:end])
        is_counter = kind is Kind.COUNT and not is_number and number is None
        if is_counter and numbers.counts_one(sentence[start:end], sentence[end:], self._source):
            number = 1
        marker = self._stand_ins.mark(sentence[start:end], counts=kind is Kind.COUNT, number=number)
        if is_number:
            marker.in_source = marker.original
            marker.original = numbers.localised(marker.original, *self._languages)
        # A marker must be a word by itself. The spaces that make it one are taken out again.
        before = is_spaced_letter("".join(self._pieces[max(start - _LONGEST_WORD, 0) : start])[-1:])
        after = is_spaced_letter("".join(self._pieces[end : end + _LONGEST_WORD])[:1])
        if after and marker.word == str(number):  # an ordinal, whose ending the model chooses
            after = False
            self._stand_ins.suffixed.add(marker.word)
        marker.glued = before, after
        self._replace(start, end, " " * before + marker.word + " " * after)

    def _replace(self, start: int, end: int, text: str) -> None:
        self._pieces[start:end] = [text] + [""] * (end - start - 1)

    def _copy(self, terms: Sequence[Term]) -> str:
        self._pieces = list(self._sentence)
        for term in terms:
            self._replace(term.start, term.end, self._cased(term.target))
        return "".join(self._pieces)

    def _cased(self, target: str) -> str:
        return self._target.in_capitals(target) if self._capitals else target
