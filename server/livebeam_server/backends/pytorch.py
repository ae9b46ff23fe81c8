"""The PyTorch back end, for GPUs and half precision.

Weights, the cache and the products are in the chosen precision. Residuals, norms and the softmax
over the vocabulary stay in float32. Nothing between a step's uploads and its download of the best
tokens waits for the device or branches on its data, and keys are padded to a few lengths.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from livebeam_server.backends.eager import EagerBackend, waves
from livebeam_server.backends.forward import Tensor
from livebeam_server.backends.network import (
    Activation,
    Heads,
    Linear,
    Norm,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Floats, Indices, Ints, Prediction, Query, unpacked
from livebeam_server.common.source import NO_PADDING, Padding

_KEY_PADDING = 16
# Groups of up to this many rows, as all beams are, attend in one batch.
_ROWS_A_GROUP = 64

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: functional.relu,
    Activation.GELU: functional.gelu,
    Activation.GELU_TANH: partial(functional.gelu, approximate="tanh"),
    Activation.SILU: functional.silu,
}


class _Device:
    def __init__(self, name: str, dtype: Any) -> None:
        self.name = name
        self.dtype = dtype
        self._latest: tuple[object, Tensor] = (None, None)

    def floats(self, values: Floats, dtype: Any = None) -> Tensor:
        with self.allocating():
            return torch.from_numpy(values).to(self.name, dtype or self.dtype)

    def indices(self, values: NDArray[np.integer]) -> Tensor:
        """Every layer stores to the same slots, so the latest upload is kept."""
        if values is not self._latest[0]:
            uploaded = torch.from_numpy(values.astype(np.int64)).to(self.name, non_blocking=True)
            self._latest = (values, uploaded)
        return self._latest[1]

    @contextmanager
    def allocating(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(self.name) from error


@dataclass(slots=True)
class _Linear:
    weight: Tensor  # [outputs, inputs]
    bias: Tensor | None
    norm: Callable[[Tensor], Tensor] | None
    activation: Activation = Activation.NONE
    gated: bool = False

    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        inputs, dtype = self.weight.shape[1], self.weight.dtype
        active = _ACTIVATIONS[self.activation](x[:, :inputs])
        if self.gated:
            active = active.to(dtype) * x[:, inputs:]
        if self.norm:
            active = self.norm(active)
        y = functional.linear(active.to(dtype), self.weight, self.bias)
        return y if add_to is None else add_to + y


@dataclass(slots=True)
class _Table:
    device: _Device
    weight: Tensor

    def __call__(self, indices: Ints, scale: float = 1.0, add_to: Tensor | None = None) -> Tensor:
        rows = self.weight[self.device.indices(indices)].float() * scale
        return rows if add_to is None else add_to + rows


@dataclass(slots=True)
class _Batch:
    """Groups of rows, padded to one size. A group's rows attend to the same slots."""

    rows: Tensor  # [groups, rows]
    slots: Tensor  # [groups, keys], oldest first
    lengths: Tensor  # [groups, 1, 1]
    positions: Tensor  # [groups, rows, 1]
    silence: Padding
    masks: dict[int, Tensor] = field(default_factory=dict)  # by the id of the position bias

    def mask(self, bias: Floats | None, device: _Device) -> Tensor:
        """What to add to the scores: [groups, heads or 1, rows or 1, keys]."""
        if id(bias) not in self.masks:
            places = torch.arange(self.slots.shape[1], device=device.name)
            padding = (places >= self.lengths)[:, None]
            added = torch.zeros(padding.shape, dtype=device.dtype, device=device.name)
            if stand_ins := self.silence.rows:
                times = (self.silence.whole - self.lengths + stand_ins) / stand_ins
                counted = (places >= self.lengths - stand_ins) * times.log()
                added = counted[:, None].to(device.dtype)
            if bias is not None:
                reach = len(bias) // 2
                offsets = (places - self.positions).clamp(-reach, reach) + reach
                table = torch.from_numpy(bias).to(device.name, device.dtype, non_blocking=True)
                added = table[offsets].permute(0, 3, 1, 2)
            self.masks[id(bias)] = added.masked_fill(padding, -np.inf).contiguous()
        return self.masks[id(bias)]


@dataclass(slots=True)
class _Plan:
    batches: list[_Batch]
    order: Tensor  # [rows]: each row's place among all batches' padded rows
    longest: int


class _Cache:
    def __init__(self, device: _Device, slots: int, heads: Heads) -> None:
        self._device, self._heads = device, heads
        with device.allocating():
            self._entries = torch.empty(
                (slots, 2, heads.keys, heads.size), dtype=device.dtype, device=device.name
            )

    def store(self, slots: Ints, x: Tensor, column: int) -> None:
        entries = x[:, column : column + 2 * self._heads.key_width].to(self._device.dtype)
        shaped = entries.reshape(-1, *self._entries.shape[1:])
        self._entries.index_copy_(0, self._device.indices(slots), shaped)

    def attend(self, x: Tensor, context: _Plan, bias: Floats | None = None) -> Tensor:
        outputs = []
        for batch in context.batches:
            mask = batch.mask(bias, self._device)
            attended = functional.scaled_dot_product_attention(
                *self._gather(x, batch), mask, scale=1.0
            )
            outputs.append(attended.transpose(1, 2).reshape(-1, self._heads.query_width))
        return torch.cat(outputs)[context.order]

    def weights(self, x: Tensor, context: _Plan, shares: Floats) -> Floats:
        outputs, parts = [], self._device.floats(shares, torch.float32)[:, None, None]
        for batch in context.batches:
            queries, keys, _ = self._gather(x, batch)
            scores = queries.float() @ keys.float().mT + batch.mask(None, self._device)
            summed = (scores.softmax(3) * parts).sum(1).flatten(0, 1)  # [groups * rows, keys]
            outputs.append(functional.pad(summed, (0, context.longest - summed.shape[1])))
        weights: Floats = torch.cat(outputs)[context.order].cpu().numpy()
        return weights

    def recur(self, x: Tensor, own: Context, add_to: Tensor) -> Tensor:
        inputs, gates = x.float().chunk(2, 1)
        kept, upload = gates.sigmoid(), self._device.indices
        # In any precision, a key and a value leave room for a state in float32.
        states = self._entries.flatten(1).view(torch.float32)[:, : self._heads.key_width]
        for wave in waves(own):
            rows, slots = upload(wave), own.last[wave]
            follows = upload(own.positions[wave, None]) > 0
            before = states[upload(own.links[slots])].where(follows, 0)
            states[upload(slots)] = inputs[rows].lerp(before, kept[rows])
        return add_to + states[upload(own.last)].relu()

    def _gather(self, x: Tensor, batch: _Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, keys and values, each [groups, heads, rows or keys, head size]."""
        heads, entries = self._heads, self._entries[batch.slots]
        if heads.keys < heads.queries:
            entries = entries.repeat_interleave(heads.queries // heads.keys, 3)
        keys, values = entries.permute(2, 0, 3, 1, 4)
        queries = x[:, : heads.query_width].reshape(-1, heads.queries, heads.size)
        return queries.to(self._device.dtype)[batch.rows].transpose(1, 2), keys, values


class TorchBackend(EagerBackend):
    def __init__(self, device: str, precision: str, threads: int) -> None:
        if device.startswith("cuda"):
            _check_gpu(device)
            # cuDNN's attention would compile again for each new shape.
            torch.backends.cuda.enable_cudnn_sdp(False)
        torch.set_num_threads(threads)
        self._device = _Device(device, getattr(torch, precision))
        self.name = f"pytorch-{device}"
        self.precision = precision
        self.cache_item_bytes: int = self._device.dtype.itemsize
        self.band_rows = 256 if device == "cpu" else 2048

    def linear(self, linear: Linear) -> _Linear:
        read, bias, norm, activation, gated = linear
        # What leaves a feed-forward block with no bias, as T5's are, can overflow float16.
        overflows = self.precision == "float16" and activation and bias is None
        place = partial(self._device.floats, dtype=torch.float32 if overflows else None)
        return _Linear(
            place(read()),
            None if bias is None else place(bias),
            self.norm(norm) if norm else None,
            activation,
            gated,
        )

    def norm(self, norm: Norm) -> Callable[[Tensor], Tensor]:
        gain = self._device.floats(norm.gain, torch.float32)
        bias = None if norm.bias is None else self._device.floats(norm.bias, torch.float32)

        def normalize(x: Tensor) -> Tensor:
            if norm.centered:
                return functional.layer_norm(x.float(), gain.shape, gain, bias, norm.epsilon)
            x = functional.rms_norm(x.float(), gain.shape, gain, norm.epsilon)
            return x if bias is None else x + bias

        return normalize

    def gelu(self, x: Tensor, width: int) -> Tensor:
        return functional.gelu(x)

    def tensor(self, values: Floats) -> Tensor:
        return self._device.floats(values)

    def table(self, weight: Floats) -> _Table:
        return _Table(self._device, self._device.floats(weight))

    def tied_table(self, product: _Linear) -> _Table:
        return _Table(self._device, product.weight)

    def predict(self, logits: Tensor, query: Query) -> Prediction:
        logits, upload = logits.float(), self._device.indices
        normalizers = logits.logsumexp(1)
        extra = normalizers[:0]
        if query.extra:
            rows = upload(query.extra.rows())
            extra = logits[rows, upload(query.extra.tokens)] - normalizers[rows]
        whole = None
        if query.whole is not None:
            rows = upload(query.whole)
            whole = logits[rows] - normalizers[rows, None]
        if query.excluded:
            places = (
                query.excluded.rows().astype(np.int64) * logits.shape[1] + query.excluded.tokens
            )
            logits.view(-1).index_fill_(0, upload(places), -np.inf)
        if query.allowed:
            rows = upload(query.allowed.rows)
            allowed = torch.from_numpy(unpacked(query.allowed.bits, logits.shape[1]))
            logits[rows] = logits[rows].where(allowed.to(logits.device), -np.inf)
        count = min(query.count, logits.shape[1])
        best, best_tokens = logits.topk(count)

        # One download. A float32 holds any token's number exactly.
        parts = (best_tokens.float(), best - normalizers[:, None], extra, normalizers)
        flat = torch.cat([part.flatten() for part in parts]).cpu().numpy()
        host = np.split(flat, np.cumsum([part.numel() for part in parts[:-1]]))
        tokens = np.zeros((len(logits), query.count), np.int32)
        log_probs = np.full(tokens.shape, -np.inf, np.float32)
        tokens[:, :count] = host[0].reshape(len(logits), count)
        log_probs[:, :count] = host[1].reshape(len(logits), count)
        whole = None if whole is None else whole.cpu().numpy()
        return Prediction(tokens, log_probs, host[2], host[3], whole_log_probs=whole)

    def cache(self, slots: int, heads: Heads) -> _Cache:
        return _Cache(self._device, slots, heads)

    def rotate(self, x: Tensor, heads: int, frequencies: Floats, positions: Ints) -> None:
        on_host = positions.astype(np.float32)[:, None, None] * frequencies
        angles = torch.from_numpy(on_host).to(self._device.name, non_blocking=True)
        halves = x[:, : 2 * heads * len(frequencies)].unflatten(1, (heads, 2, -1))  # a view
        low, high = halves.float().unbind(2)
        cos, sin = angles.cos(), angles.sin()
        halves.copy_(torch.stack((low * cos - high * sin, high * cos + low * sin), 2))

    def normalize_heads(self, norm: Norm, first: int, end: int) -> Callable[[Tensor], None]:
        size, normalize = len(norm.gain), self.norm(norm)

        def in_place(x: Tensor) -> None:
            heads = x[:, first * size : end * size].unflatten(1, (-1, size))  # a view
            heads.copy_(normalize(heads))

        return in_place

    def context(self, context: Context, window: int = 0, padding: Padding = NO_PADDING) -> _Plan:
        context = context.within(window)
        by_last = np.argsort(context.last, kind="stable")
        _, starts, sizes = np.unique(context.last[by_last], return_index=True, return_counts=True)
        # The encoder's groups are whole sources: a long one must not pad all the short ones.
        size_classes = np.ceil(np.log2(np.maximum(sizes / _ROWS_A_GROUP, 1)))
        batches, order, taken = [], np.empty(len(by_last), np.int64), 0
        for size_class in np.unique(size_classes):
            own = size_classes == size_class
            # [groups, rows]. A smaller group repeats its last row.
            places = np.minimum(np.arange(sizes[own].max()), sizes[own, None] - 1)
            rows = by_last[starts[own, None] + places]
            order[rows.ravel()] = taken + np.arange(rows.size)
            taken += rows.size
            batches.append(self._batch(context, rows, padding))
        return _Plan(batches, self._device.indices(order), int(context.lengths.max()))

    def _batch(self, context: Context, rows: Indices, padding: Padding) -> _Batch:
        last, lengths = context.last[rows[:, 0]], context.lengths[rows[:, 0]]
        keys = -(-int(lengths.max()) // _KEY_PADDING) * _KEY_PADDING
        slots = np.empty((keys, len(rows)), np.int32)
        slots[0] = last
        for back in range(1, keys):
            slots[back] = context.links[slots[back - 1]]
        # Padding is masked, but must not be a slot that was never written: NaN times 0 is NaN.
        slots = np.take_along_axis(slots, np.maximum(lengths - 1 - np.arange(keys)[:, None], 0), 0)
        upload = self._device.indices
        positions = upload(context.positions[rows][..., None])
        return _Batch(
            upload(rows), upload(slots.T), upload(lengths[:, None, None]), positions, padding
        )


def _check_gpu(device: str) -> None:
    if (count := torch.cuda.device_count()) <= int(device.partition(":")[2] or 0):
        build = "" if torch.version.cuda or torch.version.hip else ", as it is a CPU-only build"
        raise StartupError(
            f"--device {device}: PyTorch {torch.__version__} sees {count} GPUs{build}"
        )
