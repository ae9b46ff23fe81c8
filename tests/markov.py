"""A small random model for the real search and engine, and plain searches to check them by."""

import itertools
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from livebeam_server.backends.reference import predict
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Job, Submit
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.models.card import Card, Prompt
from livebeam_server.search.options import SearchOptions, StopRule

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

    def __init__(self, size, seed=0, spread=1.5, end_bonus=0.0, ends=(END,)):
        self.vocabulary_size = size
        self.states = {}
        self._ids = itertools.count()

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

    def encode(self, sources):
        roots = [next(self._ids) for _ in sources]
        self.states |= {root: (root, tuple(s), ()) for root, s in zip(roots, sources, strict=True)}
        return np.array(roots, np.int32)

    def step(self, states, tokens, query):
        grown = [next(self._ids) for _ in states]
        for new, state, token in zip(grown, states.tolist(), tokens.tolist(), strict=True):
            root, source, past = self.states[state]
            self.states[new] = (root, source, (*past, token))
        logits = np.array([self.logits(*self.states[state][1:]) for state in grown])
        return np.array(grown, np.int32), predict(logits, query)

    def release(self, root):
        self.states = {state: held for state, held in self.states.items() if held[0] != root}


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
    return LoadedModel(model, Pieces(list(pieces)), Card(**settings | dict(card)), slots, 1)


def job(source="x", **settings):
    """Takes search options and the job's own fields alike."""
    options = {name: settings.pop(name) for name in SearchOptions.__slots__ if name in settings}
    return Job(source, ("en", "de"), SearchOptions(**{"max_tokens": 12} | options), **settings)


def run(loaded, jobs, starts=None, max_rows=256):
    """Submits each job before the step given in `starts`. Returns the outcomes, and the reports."""
    scheduler, starts = Scheduler(loaded, max_rows), starts or [0] * len(jobs)
    outcomes, reports = {}, []
    while len(outcomes) < len(jobs):
        for index, start in enumerate(starts):
            if start == len(reports):
                scheduler.submit(Submit(index, index, jobs[index]))
        reports.append(scheduler.step())
        outcomes.update(reports[-1].outcomes)
    return [outcomes[index] for index in range(len(jobs))], reports


def search(loaded, **settings):
    return run(loaded, [job(**settings)])[0][0]


@dataclass
class Plain:
    """Searches written from their definitions. Each returns (score, tokens), best first."""

    loaded: LoadedModel
    job: Job

    def extensions(self, total, tokens):
        options, source = self.job.options, self.loaded.tokenizer.encode_source(self.job.source)[0]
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
            tokens[-1] in self.loaded.card.end_tokens or len(tokens) == self.job.options.max_tokens
        )

    def score(self, total, length):
        return total / length**self.job.options.length_penalty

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
        options, width = self.job.options, self.job.options.beam_width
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
