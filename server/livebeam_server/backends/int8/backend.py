"""The native back end: int8 weights and activations, a float16 cache, and one call for a step."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, cycle, islice
from typing import Any

import numpy as np

from livebeam_server.backends.audio_encoder import Band, SlicedEncoder, Stage, Staging
from livebeam_server.backends.conformer import ConformerEncoder
from livebeam_server.backends.forward import Forward, source_tokens
from livebeam_server.backends.int8.calibration import CalibrationRun
from livebeam_server.backends.int8.calibration_cache import CalibrationCache
from livebeam_server.backends.int8.outliers import Moments, QuantizationStats, has_outliers
from livebeam_server.backends.int8.program import (
    OWN,
    POSITIONS,
    SHARED,
    SOURCE,
    STREAM,
    TOKENS,
    Cache,
    Instruction,
    Kind,
    Product,
    Program,
    Recorder,
    aligned,
)
from livebeam_server.backends.int8.screen import Output, Screen, find_screen
from livebeam_server.backends.network import (
    NO_CALIBRATION,
    Calibration,
    CalibrationPrompt,
    Heads,
    Network,
    Transducer,
)
from livebeam_server.backends.prediction import predict_where_asked
from livebeam_server.backends.transducer import TransducerModel, slot_bytes
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import NO_PADDING, Padding, Source
from livebeam_server.native import _kernels

# With a larger share of a ReLU's outputs positive, skipping the zeros costs more than it saves.
_SPARSE_UP_TO = 0.2
_SAMPLED = 6, 32, 20  # for a screen: rounds, sequences in each, and their tokens
# The same for a quick start, where a screen may take about a third of a second.
_SAMPLED_QUICKLY, _WIDEST_FITTED_QUICKLY = (1, 32, 20), 256
_OBSERVED = 32, 48  # for the layers' statistics: sequences, and their tokens
_ROWS_A_THREAD = 96  # two tiles of the blocked attention


class _Staging(Staging):
    """Runs the audio encoder's stages, each of which is recorded as a program."""

    def __init__(self, recorder: Recorder, padding: Padding) -> None:
        self._recorder, self._shared = recorder, recorder.context(SHARED, padding=padding)
        self.band_rows = _ROWS_A_THREAD * max(_kernels.threads(), 2)
        self.cache: dict[str, Any] = {}  # as Program.run takes it

    def stage(self, stage: Stage, inputs: int, outputs: int) -> Stage:
        run = self._recorded(stage(STREAM, Band(TOKENS, POSITIONS, self._shared)), inputs, outputs)

        def run_band(x: Floats, band: Band) -> Floats | None:
            out = run(x, tokens=band.positions, slots=band.slots, own=band.context, **self.cache)
            return out if outputs else None

        return run_band

    def on_host(self, product: Product) -> Callable[[Floats], Floats]:
        return self._recorded(product(STREAM), product.inputs, product.outputs)

    def _recorded(self, result: int | None, inputs: int, outputs: int) -> Callable[..., Floats]:
        instructions = [Instruction(Kind.LOAD, width=inputs), *self._recorder.take()]
        if result is not None:
            instructions.append(Instruction(Kind.SAVE, result, result, outputs))
        program = Program(self._recorder.heads, instructions)

        def run(x: Floats, **places: Any) -> Floats:
            out = np.empty((len(x), outputs), np.float32)
            loaded = np.ascontiguousarray(x)
            program.run(len(x), loaded=loaded, saved=out if outputs else None, **places)
            return out

        return run


def _new_cache(slots: int, layers: int, heads: Heads) -> dict[str, Any]:
    """As Program.run takes it."""
    entries = aligned(slots * layers * 4 * heads.key_width).view(np.float16)
    return {"cache": entries.reshape(-1, 2 * heads.key_width), "slot_count": slots}


class NativeNetwork:
    def __init__(
        self,
        network: Network,
        cache_bytes: int,
        stats: Sequence[QuantizationStats] = (),
        screens: CalibrationCache | None = None,
    ) -> None:
        """stats: for its products in order, and then for its output layer."""
        self._network = network
        self._recorder = Recorder(network.heads, stats[:-1], tries_sparse=not network.quick_start)
        table = self._recorder.table(network.output.weight())
        self._output = Output(table.halves, network.output.bias, stats[-1] if stats else None)
        layers = range(len(network.decoder.layers))
        caches = [Cache(self._recorder, layer) for layer in layers]
        self._forward = Forward(self._recorder, network, caches, table)
        self._staging = _Staging(self._recorder, network.padding)
        self._audio = network.audio_encoder and SlicedEncoder(
            self._recorder, self._staging, network.audio_encoder, caches
        )
        self._aligns = bool(network.alignment_shares)
        self._choose_dense_layers()
        self.encoder = self._record_encoder()
        screen = None
        too_slow = network.quick_start and table.halves.shape[1] > _WIDEST_FITTED_QUICKLY
        if screens and self._output.ranks and not (self._audio or too_slow):
            screen = screens.screen(lambda: self._find_screen(screens.calibration))
        self.screen_rank = len(screen.reduce) if screen else None
        output = self._output.screened(screen) if screen else self._output.whole()
        self.decoder = self._record_decoder(output)
        # The same in two halves, for a step in which only some rows need the output layer.
        self.layers, self.output = self._record_decoder([]), self._output.alone(output)

        self.vocabulary_size, self.slot_bytes = len(table.halves), 2 * network.slot_size
        slots = cache_bytes // self.slot_bytes
        self._cache = self._staging.cache = _new_cache(slots, len(layers), network.heads)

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

    def measure(self, prompts: Sequence[CalibrationPrompt]) -> list[QuantizationStats]:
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
        states = CalibrationRun(self._network, None, sequences, length).sample(
            Program(self._network.heads, observing),
            [*islice(cycle(prompts), sequences)],
            table.shape[1],
            moments,
        )
        last = Moments(table.shape[1])
        for position in range(length):
            last.add(states[position::length], position)
        stats = [
            moments.stats(slice(start, start + product.inputs), product.linear.weight())
            for product, start in zip(products, starts, strict=True)
        ]
        return [*stats, last.stats(slice(None), table)]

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
        CalibrationRun(self._network, encoder, sequences, length).read(decoder)
        for tally in (tally for program in programs for tally in program.end_tally()):
            product = sparse.get(tally.instruction.layer)
            if product and tally.work > _SPARSE_UP_TO * sequences * length * product.inputs:
                product.make_dense()

    def _find_screen(self, calibration: Calibration) -> Screen | None:
        prompts = calibration.prompts()
        encoded = {text: calibration.encode(text) if text else () for _, text, _, _ in prompts}
        _kernels.return_freed_memory()
        turns = cycle(
            one._replace(before_source=(*one.before_source, *encoded[one.text])) for one in prompts
        )
        decoder, width = self._record_decoder(self._output.whole()), self._output.table.shape[1]
        quickly = self._network.quick_start
        rounds, sequences, length = _SAMPLED_QUICKLY if quickly else _SAMPLED
        run = CalibrationRun(self._network, self._record_encoder(), sequences, length)
        states = [run.sample(decoder, [*islice(turns, sequences)], width) for _ in range(rounds)]
        del run, decoder  # whose memory the fitting can use
        return find_screen(self._output, np.concatenate(states), quickly)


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

    def compile(
        self, network: Network, cache_bytes: int, calibration: Calibration = NO_CALIBRATION
    ) -> NativeNetwork:
        kept, stats = CalibrationCache(calibration, self._kernels), []
        if has_outliers(network):
            stats = kept.stats(lambda: NativeNetwork(network, 0).measure(calibration.prompts()))
        compiled = NativeNetwork(network, cache_bytes, stats, kept if self._screens else None)
        _kernels.return_freed_memory()
        return compiled

    def compile_transducer(self, network: Transducer, cache_bytes: int) -> TransducerModel:
        recorder = Recorder(network.encoder.heads, tries_sparse=False)
        staging, size = _Staging(recorder, NO_PADDING), slot_bytes(network, 2)
        caches = [Cache(recorder, layer) for layer in range(ConformerEncoder.CACHES)]
        staging.cache = _new_cache(cache_bytes // size, len(caches), recorder.heads)
        model = TransducerModel(recorder, staging, network, caches, cache_bytes // size, size)
        _kernels.return_freed_memory()
        return model
