"""Replays a step's layers as one CUDA graph, since launching their kernels takes longer than
running them. A graph has fixed shapes, so rows and keys are padded to powers of two."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from livebeam_server.backends.eager import EagerBackend, EagerNetwork
from livebeam_server.backends.forward import Tensor, waves
from livebeam_server.backends.network import Network, Recurrence
from livebeam_server.backends.pytorch.attention import StaticContext, links_in_use
from livebeam_server.backends.pytorch.device import Device
from livebeam_server.common.model import Context, Floats, Ints

log = logging.getLogger(__name__)

_FEWEST_ROWS, _FEWEST_KEYS = 4, 64

# The states [rows, model], and each alignment layer's weights.
_Decoded: TypeAlias = tuple[Tensor, list[Tensor]]


class _Shape(NamedTuple):
    rows: int
    own_keys: int
    source_keys: int
    attention: bool


def _padded(count: int, least: int) -> int:
    return max(1 << (int(count) - 1).bit_length(), least)


class GraphedNetwork(EagerNetwork):
    def __init__(
        self,
        operations: EagerBackend,
        network: Network,
        cache_bytes: int,
        device: Device,
        most_gathered_bytes: int,
    ) -> None:
        """A step whose rows would gather more than so many bytes in a layer runs without a graph,
        where rows share their copies."""
        super().__init__(operations, network, cache_bytes)
        self._device, layers = device, network.decoder.layers
        self._most_gathered = most_gathered_bytes * len(layers) // self.slot_bytes
        self._recurs = any(isinstance(layer.attention, Recurrence) for layer in layers)
        self._crosses = any(layer.cross_attention for layer in layers)
        slots = cache_bytes // self.slot_bytes if most_gathered_bytes else 0
        self._links = torch.zeros(slots, dtype=torch.int64, device=device.name)
        self._graphs: dict[_Shape, tuple[Tensor, Callable[[], _Decoded]]] = {}
        if self._links.is_cuda:
            self._stream, self._pool = (
                torch.cuda.Stream(device.name),
                torch.cuda.graph_pool_handle(),
            )

    def decode(
        self, tokens: Ints, own: Context, source: Context, attention: bool
    ) -> tuple[Tensor, list[Floats]]:
        rows, longest = len(tokens), int(source.lengths.max())
        shape = _Shape(
            _padded(rows, _FEWEST_ROWS),
            _padded(1 if self._recurs else own.lengths.max(), _FEWEST_KEYS),
            _padded(longest, _FEWEST_KEYS) * self._crosses,
            attention,
        )
        too_large = shape.rows * (shape.own_keys + shape.source_keys) > self._most_gathered
        if too_large or (self._recurs and len(next(waves(own))) < rows):
            states, weights = super().decode(tokens, own, source, attention)
        else:
            states, weights = self._replay(shape, tokens, own, source)
        summed = [torch.stack(weights).sum(0)[:rows, :longest].cpu().numpy()] if weights else []
        return states[:rows], summed

    def _replay(self, shape: _Shape, tokens: Ints, own: Context, source: Context) -> _Decoded:
        links = links_in_use(own.links, np.append(own.last, source.last * self._crosses))
        self._links[: len(links)].copy_(torch.from_numpy(links.astype(np.int64)), non_blocking=True)
        # A row of padding repeats the last, and so stores the same values to the same slot.
        repeated = np.arange(shape.rows).clip(max=len(tokens) - 1)
        columns = np.array([tokens, *own[1:], *source[1:]], np.int64).take(repeated, axis=1)
        if shape not in self._graphs:
            inputs = torch.from_numpy(columns).to(self._device.name)
            self._graphs[shape] = inputs, self._captured(partial(self._run, shape, inputs))
        inputs, replay = self._graphs[shape]
        inputs.copy_(torch.from_numpy(columns), non_blocking=True)
        return replay()

    def _run(self, shape: _Shape, inputs: Tensor) -> _Decoded:
        own: Any = StaticContext(self._links, inputs[1], inputs[2], inputs[3], shape.own_keys)
        source: Any = StaticContext(self._links, inputs[4], inputs[5], inputs[6], shape.source_keys)
        return super().decode(inputs[0], own, source, shape.attention)

    def _captured(self, run: Callable[[], _Decoded]) -> Callable[[], _Decoded]:
        if not self._links.is_cuda:
            return run
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._device.name)
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self._stream):
                run()  # what a library sets up at its first use cannot be captured
                # Other models' threads go on working meanwhile.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    outputs = run()
                finally:
                    graph.capture_end()
        except RuntimeError as error:  # which `run` raises again if the fault is its own
            log.warning("steps of this size run without a CUDA graph, and so slower: %s", error)
            return run
        finally:
            usual.wait_stream(self._stream)

        def replay() -> _Decoded:
            graph.replay()
            return outputs

        return replay
