"""The native back end: int8 weights and activations, a float16 cache, and one call for a step."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, islice

import numpy as np

from livebeam_server.backends.audio_encoder import SlicedEncoder
from livebeam_server.backends.forward import Forward, predict_where_asked, source_tokens
from livebeam_server.backends.int8.audio import NativeStaging
from livebeam_server.backends.int8.calibration import Rehearsal
from livebeam_server.backends.int8.calibration_cache import cached_fits, cached_screen
from livebeam_server.backends.int8.outliers import Fit, Moments, needs_fits
from livebeam_server.backends.int8.program import (
    OWN,
    SOURCE,
    TOKENS,
    Cache,
    Instruction,
    Kind,
    Program,
    Recorder,
    aligned,
)
from livebeam_server.backends.int8.screen import Output, Screen, find_screen
from livebeam_server.backends.network import NO_CUES, Cue, Cues, Network
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import Source
from livebeam_server.native import _kernels

# With a larger share of a ReLU's outputs positive, skipping the zeros costs more than it saves.
_SPARSE_UP_TO = 0.2
_REHEARSED = 6, 32, 20  # for a screen: rounds, sequences in each, and their tokens
_OBSERVED = 32, 48  # for fits: sequences, and their tokens


class NativeNetwork:
    def __init__(
        self,
        network: Network,
        cache_bytes: int,
        screens: bool,
        cues: Cues,
        fits: Sequence[Fit] = (),
        kernels: str = "",
    ) -> None:
        """fits: for its products in order, and then for its output layer.

        kernels: the instruction set in use.
        """
        self._network, self._recorder = network, Recorder(network.heads, fits[:-1])
        table = self._recorder.table(network.output.weight())
        self._output = Output(table.halves, network.output.bias, fits[-1] if fits else None)
        layers = range(len(network.decoder.layers))
        caches = [Cache(self._recorder, layer) for layer in layers]
        self._forward = Forward(self._recorder, network, caches, table)
        self._staging = NativeStaging(self._recorder, network.padding)
        self._audio = network.audio_encoder and SlicedEncoder(
            self._recorder, self._staging, network.audio_encoder, caches
        )
        self._aligns = bool(network.alignment_shares)
        self._choose_dense_layers()
        self.encoder = self._record_encoder()
        screen = (
            self._find_screen(cues, kernels)
            if screens and self._output.ranks and not self._audio
            else None
        )
        self.screen_rank = len(screen.reduce) if screen else None
        output = self._output.screened(screen) if screen else self._output.whole()
        self.decoder = self._record_decoder(output)
        # The same in two halves, for a step in which only some rows need the output layer.
        self.layers, self.output = self._record_decoder([]), self._output.alone(output)

        self.vocabulary_size, self.slot_bytes = len(table.halves), 2 * network.slot_size
        slots = cache_bytes // self.slot_bytes
        entries = aligned(slots * self.slot_bytes).view(np.float16)
        self._cache = self._staging.cache = {
            "cache": entries.reshape(-1, 2 * network.heads.key_width),
            "slot_count": slots,
        }

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> None:
        tokens = source_tokens(self._network, sources)
        assert self.encoder
        self.encoder.run(len(tokens), tokens=tokens, slots=slots, own=context, **self._cache)

    def encode_audio(self, features: Floats, slots: Ints, context: Context) -> Iterator[float]:
        assert self._audio
        return self._audio.encode(features, slots, context)

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        weights, heads = None, self._network.heads.queries
        if query.attention and self._aligns:  # each head has its own, so that threads share none
            weights = np.zeros((len(tokens), heads * source.lengths.max()), np.float32)
        places = {"slots": own.last, "own": own, "source": source, **self._cache}
        arrays = {"tokens": tokens, "weights": weights, **places}
        if query.whole is None and (query.counts is None or query.counts.all()):
            prediction = self.decoder.predict(len(tokens), query, **arrays)
        else:
            states = np.empty((len(tokens), self._output.table.shape[1]), np.float32)
            self.layers.run(len(tokens), saved=states, **arrays)
            prediction = predict_where_asked(self._predict, states, query)
        if weights is not None:
            prediction.attention = weights.reshape(len(tokens), heads, -1).sum(axis=1)
        return prediction

    def find_fits(self, cues: Sequence[Cue]) -> list[Fit]:
        """From the inputs that each product gets while the network samples."""
        products = self._recorder.products
        *starts, width = accumulate((product.inputs for product in products), initial=0)
        columns = {product.packed: start for product, start in zip(products, starts, strict=True)}
        observing = [
            one._replace(column=columns[one.layer]) if one.layer in columns else one
            for one in self.decoder.instructions
        ]
        (sequences, length), moments = _OBSERVED, Moments(width)
        table = self._output.table
        states = Rehearsal(self._network, None, sequences, length).sample(
            Program(self._network.heads, observing),
            [*islice(cycle(cues), sequences)],
            table.shape[1],
            moments,
        )
        last = Moments(table.shape[1])
        for position in range(length):
            last.add(states[position::length], position)
        fits = [
            moments.fit(slice(start, start + product.inputs), product.linear.weight())
            for product, start in zip(products, starts, strict=True)
        ]
        return [*fits, last.fit(slice(None), table)]

    def _predict(self, states: Floats, query: Query) -> Prediction:
        return self._output.answer(self.output, states, query)

    def _record_encoder(self) -> Program | None:
        if not self._network.encoder:
            return None
        self._forward.encode(TOKENS, TOKENS, OWN)
        return Program(self._network.heads, self._recorder.take())

    def _record_decoder(self, output: list[Instruction]) -> Program:
        states, _ = self._forward.decode(TOKENS, OWN, SOURCE, attention=True)
        if norm := self._network.output.norm:
            self._recorder.norm(norm)(states)
        save = Instruction(Kind.SAVE, states, states, self._output.table.shape[1])
        return Program(self._network.heads, [*self._recorder.take(), save, *output])

    def _choose_dense_layers(self) -> None:
        sparse = {product.packed: product for product in self._recorder.products if product.sparse}
        if not sparse:
            return
        encoder, decoder = self._record_encoder(), self._record_decoder([])
        programs = [program for program in (encoder, decoder) if program]
        for program in programs:
            program.start_tally()
        sequences, length = 2, 8
        Rehearsal(self._network, encoder, sequences, length).read(decoder)
        for tally in (tally for program in programs for tally in program.end_tally()):
            product = sparse.get(tally.instruction.layer)
            if product and tally.work > _SPARSE_UP_TO * sequences * length * product.inputs:
                product.make_dense()

    def _find_screen(self, cues: Cues, kernels: str) -> Screen | None:
        return cached_screen(
            cues, kernels, lambda: find_screen(self._output, self._sample_states(cues))
        )

    def _sample_states(self, cues: Cues) -> Floats:
        tasks = cues.read() or [Cue()]
        encoded = {text: cues.encode(text) if text else () for _, text, _, _ in tasks}
        _kernels.return_freed_memory()
        turns = cycle(
            [cue._replace(before_source=(*cue.before_source, *encoded[cue.text])) for cue in tasks]
        )
        decoder, width = self._record_decoder(self._output.whole()), self._output.table.shape[1]
        rounds, sequences, length = _REHEARSED
        rehearsal = Rehearsal(self._network, self._record_encoder(), sequences, length)
        return np.concatenate(
            [rehearsal.sample(decoder, [*islice(turns, sequences)], width) for _ in range(rounds)]
        )


class NativeBackend:
    precision = "int8"

    def __init__(self, threads: int, instruction_set: str = "", screens: bool = True) -> None:
        available = _kernels.instruction_sets()
        if instruction_set and instruction_set not in available:
            raise StartupError(
                f"--kernels {instruction_set}: this processor runs only {', '.join(available)}"
            )
        self._kernels = instruction_set or available[0]
        _kernels.configure(self._kernels, threads)
        self.name, self._screens = f"native-{self._kernels}", screens

    def compile(self, network: Network, cache_bytes: int, cues: Cues = NO_CUES) -> NativeNetwork:
        fits = []
        if needs_fits(network):
            fits = cached_fits(
                cues,
                self._kernels,
                lambda: NativeNetwork(network, 0, False, cues).find_fits(cues.read() or [Cue()]),
            )
        compiled = NativeNetwork(network, cache_bytes, self._screens, cues, fits, self._kernels)
        _kernels.return_freed_memory()
        return compiled
