"""A small random model for the real search and engine, and plain searches to check them by."""

import itertools
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from livebeam_server.backends.prediction import predict
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Ready
from livebeam_server.models.card import Card, Prompt
from livebeam_server.search.options import StopRule
from tests.engines import Text, run, text_with

START, END = 0, 1
# Words, word endings, a bare space, and characters cut into bytes.
PIECES = [
    b"",
    b"",
    b" a",
    b" b",
    b"a",
    b"b",
    b" ab",
    b" ",
    b" \xc3",
    b"\xa4",
    b"\xe6\x97\xa5",
    b".",
]


class Markov:
    """The next token depends on the source and the last two tokens, so a lost past shows."""

    slot_bytes = 1

    def __init__(self, size, seed=0, spread=1.5, end_bonus=0.0, ends=(END,)):
        self.vocabulary_size = size
        self._slots = {}

        @cache
        def logits(source, recent):
            random = np.random.default_rng([seed, zlib.crc32(repr(source).encode()), *recent])
            values = (spread * random.standard_normal(size)).astype(np.float32)
            values[list(ends)] += end_bonus
            return values

        self.logits = lambda source, tokens: logits(source, tuple(tokens[-2:]))

    def log_probs(self, source, tokens):
        values = self.logits(source, tokens).astype(float)
        return values - np.logaddexp.reduce(values)

    def encode(self, sources, slots, context):
        for root, source in zip(dict.fromkeys(context.last.tolist()), sources, strict=True):
            self._slots[root] = (source.tokens, ())

    def step(self, tokens, own, source, query):
        slots = own.last.tolist()
        for slot, token, length in zip(slots, tokens.tolist(), own.lengths, strict=True):
            read, past = self._slots[own.links[slot]]
            self._slots[slot] = (read, (*past, token))
            assert length == len(past) + 1
        assert [self._slots[s][0] for s in slots] == [self._slots[r][0] for r in source.last]
        return predict(np.array([self.logits(*self._slots[slot]) for slot in slots]), query)


class Pieces:
    """Reads a source by its characters, and spells a target with the longest pieces that fit."""

    unknown_token = None

    def __init__(self, pieces):
        self.pieces = pieces

    def encode_source(self, text):
        return [ord(character) % len(self.pieces) for character in text], ""

    def encode_target(self, text):
        rest, tokens = b" " + text.lstrip().encode(), []
        while fits := [piece for piece in self.pieces if piece and rest.startswith(piece)]:
            tokens.append(self.pieces.index(max(fits, key=len)))
            rest = rest[len(max(fits, key=len)) :]
        return tokens


def toy(seed=0, pieces=PIECES, ends=(END,), slots=100_000, card=(), **shape):
    settings = {
        "architecture": "markov",
        "start_token": START,
        "end_tokens": ends,
        "max_source_tokens": 64,
        "max_output_tokens": 1024,
        "raw_prompt": Prompt(),
        "prompts": {("en", "de"): Prompt()},
    }
    model = Markov(len(pieces), seed, ends=ends, **shape)
    ready = Ready(Card(**settings | dict(card)), "", "toy", "float32", slots, len(pieces))
    return LoadedModel(model, Pieces(list(pieces)), ready)


def job(source="x", **settings):
    return text_with(source, ("en", "de"), **{"max_tokens": 12} | settings)


def search(loaded, **settings):
    return run(loaded, [job(**settings)])[0][0]


@dataclass
class Plain:
    """Searches written from their definitions. Each returns (score, tokens), best first."""

    loaded: LoadedModel
    job: Text

    def extensions(self, total, tokens):
        options, source = (
            self.job.request.options,
            self.loaded.tokenizer.encode_source(self.job.source)[0],
        )
        text = b"".join(self.loaded.tokenizer.pieces[token] for token in tokens)
        visible = text.decode(errors="ignore").strip()
        may_end = len(tokens) >= options.min_tokens and (visible or options.allow_empty)
        for token, log_prob in enumerate(
            self.loaded.model.log_probs(tuple(source), (START, *tokens))
        ):
            if may_end or token not in self.loaded.card.end_tokens:
                yield total + log_prob, (*tokens, token)

    def is_over(self, tokens):
        return (
            tokens[-1] in self.loaded.card.end_tokens
            or len(tokens) == self.job.request.options.max_tokens
        )

    def score(self, total, length):
        return total / length**self.job.request.options.length_penalty

    def enumerate(self):
        finished, live = [], [(0.0, ())]
        while live:
            for total, tokens in self.extensions(*live.pop()):
                if self.is_over(tokens):
                    finished.append((self.score(total, len(tokens)), tokens))
                else:
                    live.append((total, tokens))
        return sorted(finished, reverse=True)

    def beam(self):
        options, width = self.job.request.options, self.job.request.options.beam_width
        finished, live = [], [(0.0, ())]
        for length in itertools.count(1):
            ranked = sorted((c for one in live for c in self.extensions(*one)), reverse=True)
            finished += [(self.score(s, length), t) for s, t in ranked[:width] if self.is_over(t)]
            finished.sort(reverse=True)
            live = [(total, tokens) for total, tokens in ranked if not self.is_over(tokens)][:width]
            if not live or (width == 1 and finished):
                break
            if options.stop_rule == StopRule.COUNT:
                if len(finished) >= (options.stop_count or width):
                    break
            elif len(finished) >= width:
                grows = options.stop_rule == StopRule.CERTAIN and options.length_penalty > 0
                hope = self.score(live[0][0], options.max_tokens if grows else length)
                if hope <= finished[width - 1][0]:
                    break
        return finished
