"""Phrases that must appear. The beam keeps its width, however many there are."""

from dataclasses import dataclass

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.model import Doubles, Indices
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.options import group_width
from livebeam_server.search.specification import Phrase, Specification, tidy, word_continuations
from livebeam_server.text.words import WholeWords, joins

# What a phrase's token is worth, in log-probability, when candidates compete for the beam.
_REWARD = 4.0


@dataclass(slots=True)
class _Standing:
    text: bytes
    met: int  # tokens of the phrases that are in the text
    begun: int  # tokens of the phrase that the text ends inside
    steps: dict[int, int]  # each token that helps, and the progress that it makes
    word_is_open: bool  # the text ends with a phrase, which another letter would spoil
    # By the required tokens in place: the likeliest that any hypothesis wanted to end with.
    # All that have one root share this array, and learn from each other by it.
    endings: Doubles


class RequiredPhrases(Constraint):
    """Progress is the number of required tokens in place. The levels of progress take turns at the
    beam's places, after dynamic beam allocation (Post and Vilar, 2018). The best sum and the most
    progress come first, and within a turn candidates go by their sum plus a reward for progress.
    """

    def __init__(self, spec: Specification) -> None:
        options, steering, required = spec.options, spec.steering, spec.required
        # Leave out those that another one, or the prefix's whole words, already bring.
        texts, whole_words = [], tidy(spec.prefix).rpartition(" ")[0]
        for text in required:
            holders = [whole_words, *(one for one in required if one != text)]
            if not any(text in holder and WholeWords(text).find(holder) for holder in holders):
                texts.append(text)
        if not texts:
            self.lengths = range(0)
        phrases = [spec.spell(text, required[text]) for text in texts]
        max_tokens = options.max_tokens - (spec.forced_end is not None)
        room = max(max_tokens - len(spec.forced_start), 0)
        if (needed := sum(len(phrase.tokens) for phrase in phrases)) > room:
            message = (
                f"max_tokens leaves room for {room} tokens, and the required phrases take"
                f" {needed}: {', '.join(map(quoted, texts))}"
            )
            raise RequestError(Reason.UNSATISFIABLE, message, required[texts[-1]])
        self._phrases = [(phrase, WholeWords(phrase.text.decode())) for phrase in phrases]
        self._total, self._max_tokens, self._vocabulary = needed, max_tokens, spec.vocabulary
        self._hurries = not options.exhaustive  # which takes no short cuts
        is_narrow = self._hurries and group_width(options) == 1
        # Greedy search finds such phrases in its source, so it is pushed only at its end.
        self._is_copying = is_narrow and set(texts) <= set(steering.stand_ins)
        self._greedy = is_narrow and not self._is_copying
        self.demands = [
            *(f"require {quoted(phrase)}" for phrase in steering.required_phrases),
            *(f"glossary {quoted(phrase)}" for phrase in steering.glossary_targets),
        ]

    def follow(self, state: _Standing | None, tokens: list[int]) -> _Standing:
        if state:
            return self._assess(state.text + self._vocabulary.text(tokens), state.endings)
        return self._assess(self._vocabulary.text(tokens[1:]), np.full(self._total + 1, -np.inf))

    def constrain(self, row: Row) -> None:
        standing: _Standing = row.states.of[self]
        if standing.word_is_open:
            row.banned.append(word_continuations(self._vocabulary))
        if standing.met == self._total:
            return
        row.may_end = False
        row.wanted.append(np.array(list(standing.steps), np.int32))
        if row.is_beaten:  # and it has yet to pay for a phrase
            row.restrict(self._vocabulary.mask([]))
        # From here on, abandoning a begun phrase could leave too little room.
        elif self._max_tokens - row.length <= self._total - standing.met:
            most = max(standing.steps.values())
            best = [token for token, progress in standing.steps.items() if progress == most]
            row.restrict(self._vocabulary.mask(best))

    def rescore(self, row: Row, following: NextTokens) -> None:
        standing: _Standing = row.states.of[self]
        following.progress[:], following.reward = standing.met, _REWARD * self._greedy
        for token, progress in standing.steps.items():
            following.progress[following.tokens == token] = progress
        if not (self._hurries and standing.steps):
            return
        # A model that has nothing left to say would only ramble until the phrases were forced.
        # So would a hypothesis that is no further on than a likelier one that had nothing left.
        has_said_all = row.log_prob < standing.endings[standing.met :].max()
        if self._vocabulary.is_end[following.tokens[following.log_probs.argmax()]]:
            ending = row.log_prob + following.log_probs.max()
            standing.endings[standing.met] = max(standing.endings[standing.met], ending)
            has_said_all = True
        if has_said_all or (self._greedy and standing.begun):
            helps = following.progress > standing.met + standing.begun
            if (following.gains[helps] > -np.inf).any():
                following.gains[~helps] = -np.inf

    def reorder(self, sums: Doubles, progress: Indices) -> Indices | None:
        if self._is_copying or progress[0] == self._total:
            return None
        by_level = np.argsort(progress, kind="stable")  # each level's best sum first
        levels, turns = progress[by_level], np.empty(len(sums), np.intp)
        turns[by_level] = np.arange(len(sums)) - levels.searchsorted(levels)
        if not self._greedy:
            turns[0] = turns[progress.argmax()] = -1
        return np.lexsort((-(sums + _REWARD * progress), turns))

    def accepts(self, text: bytes) -> bool:
        return all(pattern.find(text.decode(errors="ignore")) for _, pattern in self._phrases)

    def _assess(self, encoded: bytes, endings: Doubles) -> _Standing:
        text = encoded.decode(errors="ignore")
        met, word_is_open, missing = 0, False, []
        for phrase, pattern in self._phrases:
            if found := pattern.find(text):
                met += len(phrase.tokens)
                word_is_open |= found.end() == len(text) and joins(text, "a")
            else:
                missing.append((phrase, self._stage(phrase, encoded)))
        steps: dict[int, int] = {}
        for phrase, stage in missing:
            token = phrase.tokens[stage]
            steps[token] = max(steps.get(token, 0), met + stage + 1)
        begun = max((stage for _, stage in missing), default=0)
        return _Standing(encoded, met, begun, steps, word_is_open, endings)

    def _stage(self, phrase: Phrase, text: bytes) -> int:
        """How many of the phrase's tokens the text ends with."""
        for stage in range(len(phrase.tokens) - 1, 0, -1):
            begun = phrase.stages[stage] or b" "
            if text.endswith(begun):
                before = text[: -len(begun)][-4:].decode(errors="ignore")
                if not joins(before, begun.decode(errors="ignore") or "a"):
                    return stage
        return 0
