"""Runs a network on seeded tokens and its own samples, to learn what its activations are like."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livebeam_server.backends.int8.outliers import Moments
from livebeam_server.backends.int8.program import Kind, Program
from livebeam_server.backends.network import CalibrationPrompt, Network
from livebeam_server.common.model import Context, Floats, Ints, Query

_SAMPLED_FROM = 16  # best tokens
_INTERRUPTED = 0.1  # of the steps


class CalibrationRun:
    """Sequences of one length side by side, in a cache of their own."""

    def __init__(
        self, network: Network, encoder: Program | None, sequences: int, length: int
    ) -> None:
        self._encoder, self._random = encoder, np.random.default_rng(0)
        self._sources, self._outputs = np.arange(2 * sequences * length, dtype=np.int32).reshape(
            2, sequences, length
        )
        slots = 2 * self._sources.size
        self._links = np.arange(slots, dtype=np.int32) - 1
        shape = (len(network.decoder.layers) * slots, 2 * network.heads.key_width)
        self._cache = {"cache": np.empty(shape, np.float16), "slot_count": slots}

    def read(self, decoder: Program) -> None:
        """Encodes random sources, and prefills random outputs."""
        self._encode([])
        tokens = self._random_tokens(decoder).ravel()
        decoder.run(len(tokens), tokens=tokens, **self._places(self._outputs.ravel()))

    def sample(
        self,
        decoder: Program,
        prompts: Sequence[CalibrationPrompt],
        width: int,
        moments: Moments | None = None,
    ) -> Floats:
        """Samples an output for each prompt and a random source. Returns states [tokens, width].

        moments: is given the products' inputs, from the columns that their instructions name.
        """
        self._encode(prompts)
        rows, length = self._outputs.shape
        # Now and then a random token interrupts, which keeps an output from looping or ending.
        forced, is_forced = (
            self._random_tokens(decoder),
            self._random.random((rows, length)) < _INTERRUPTED,
        )
        is_forced[:, 0] = True
        for row, prompt in enumerate(prompts):
            start = prompt.output_start[:length]
            forced[row, : len(start)], is_forced[row, : len(start)] = start, True
        states, sampled = np.empty((length, rows, width), np.float32), forced[:, 0]
        observed = np.empty((rows, moments.width if moments else 0), np.float32)
        for t in range(length):
            tokens = np.where(is_forced[:, t], forced[:, t], sampled)
            places = self._places(self._outputs[:, t].copy())
            places |= {"observed": observed} if moments else {}
            best = decoder.predict(
                rows, Query(_SAMPLED_FROM), tokens=tokens, saved=states[t], **places
            )
            if moments:
                moments.add(observed, t)
            chosen = (best.log_probs + self._random.gumbel(size=best.tokens.shape)).argmax(axis=1)
            sampled = best.tokens[np.arange(rows), chosen]
        return states.transpose(1, 0, 2).reshape(-1, width)

    def _random_tokens(self, program: Program) -> Ints:
        """[sequences, length]. Most vocabularies start with their commonest tokens."""
        table = next(one.table for one in program.instructions if one.kind == Kind.EMBED)
        assert table is not None
        draws = self._random.random(self._sources.shape)
        return (len(table) * draws**3).astype(np.int32)

    def _encode(self, prompts: Sequence[CalibrationPrompt]) -> None:
        if not self._encoder:
            return
        tokens, slots = self._random_tokens(self._encoder), self._sources.ravel()
        for source, (before, _, after, _) in zip(tokens, prompts, strict=False):
            room = len(source) // 2
            source[: len(before[:room])] = before[:room]
            source[len(source) - len(after[:room]) :] = after[:room]
        context = self._whole_source(slots)
        self._encoder.run(
            len(slots), tokens=tokens.ravel(), slots=slots, own=context, **self._cache
        )

    def _whole_source(self, slots: Ints) -> Context:
        length = self._sources.shape[1]
        sequences, positions = np.divmod(slots % self._sources.size, np.int32(length))
        lengths = np.full(len(slots), length, np.int32)
        return Context(self._links, self._sources[sequences, -1], lengths, positions)

    def _places(self, slots: Ints) -> dict[str, Any]:
        source = self._whole_source(slots)
        own = Context(self._links, slots, source.positions + 1, source.positions)
        return {"slots": slots, "own": own, "source": source, **self._cache}
