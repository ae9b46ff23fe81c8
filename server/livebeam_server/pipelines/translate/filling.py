"""Fills the gaps in a segment's outputs. Where several letters could fit, it asks the model."""

import math
from dataclasses import replace
from itertools import accumulate

from livebeam_server.engine.messages import Segment
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.search.options import Steering
from livebeam_server.text.protection.gaps import Choice, GapFiller, word_around
from livebeam_server.tokenizers import GAP

_MOST_QUESTIONS = 8  # for one segment. Past that, the vocabulary decides.


class Filling:
    def __init__(self, segment: Segment, filler: GapFiller, lane: Lane) -> None:
        self._segment = replace(
            segment, steering=Steering(), watched=False, traced=False, aligned=None
        )
        self._filler, self._lane = filler, lane
        self._answers: dict[tuple[str, str], Choice] = {}

    async def filled(self, tokens: list[int], texts: list[str]) -> list[str]:
        """A gap that no letter fits is left."""
        output, filled = "".join(texts), list(texts)
        for index, at in enumerate(accumulate(map(len, texts[:-1]), initial=0)):
            if texts[index] != GAP:
                continue
            choices, word = self._filler.choices(output, at), word_around(output, at)
            if len(choices) > 1 and word not in self._answers and self._may_ask:
                self._answers[word] = await self._likeliest(choices, tokens, texts, index)
            if choices:
                answer = self._answers.get(word)
                filled[index] = (answer if answer and answer in choices else choices[0]).letter
        return filled

    @property
    def _may_ask(self) -> bool:
        return len(self._answers) < _MOST_QUESTIONS

    async def _likeliest(
        self, choices: list[Choice], tokens: list[int], texts: list[str], gap: int
    ) -> Choice:
        """By the likelihood of the output so far, with each one's proxy, and the token after."""
        engine = self._lane.engine
        first = len(self._segment.forced_start)
        starts = [at for at in range(first + 1, len(texts)) if texts[at][:1].isspace()]
        start = max((at for at in starts if at < gap), default=first)
        end = min((at for at in starts if at > gap), default=len(tokens))
        end -= end == len(tokens) and tokens[-1] in engine.ready.card.end_tokens
        before, after = "".join(texts[start:gap]), "".join(texts[gap + 1 : end])
        words = [engine.tokenizer.encode_target(before + one.proxy + after) for one in choices]
        outputs = [(*tokens[:start], *word, *tokens[end : end + 1]) for word in words]
        if max(map(len, outputs)) > engine.ready.card.max_output_tokens:
            return choices[0]
        asked = [await self._lane.submit(replace(self._segment, given_output=o)) for o in outputs]
        log_probs = [(await mailbox.found()).hypotheses[0].log_prob for mailbox in asked]
        # The model alone favours a non-word that keeps its own tokens: "ö|nderung" to "änder|ung".
        # Ids go by frequency, so by Zipf's law they tell how common each spelling's pieces are.
        priors = [-sum(map(math.log1p, word)) for word in words]
        scores = [log_prob + prior for log_prob, prior in zip(log_probs, priors, strict=True)]
        return choices[scores.index(max(scores))]
