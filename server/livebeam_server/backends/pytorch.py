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
    """Groups of rows, padded to one size. Each row attends to a stretch of its group's slots."""

    rows: Tensor  # [groups, rows]
    slots: Tensor  # [groups, keys], oldest first
    starts: Tensor  # [groups, rows, 1]
    lengths: Tensor  # the same
    positions: Tensor  # the same
    silence: Padding
    masks: dict[int, Tensor] = field(default_factory=dict)  # by the id of the position bias

    def mask(self, bias: Floats | None, device: _Device) -> Tensor:
        """What to add to the scores: [groups, heads or 1, rows, keys]."""
        if id(bias) not in self.masks:
            places = torch.arange(self.slots.shape[1], device=device.name) - self.starts
            padding = ((places < 0) | (places >= self.lengths))[:, None]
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
            attended = functional.scaled_dot_product_attention(
                *self._gather(x, batch, bias), scale=1.0
            )
            by_head = attended.reshape(len(attended), self._heads.queries, -1, self._heads.size)
            outputs.append(by_head.transpose(1, 2).reshape(-1, self._heads.query_width))
        return torch.cat(outputs)[context.order]

    def weights(self, x: Tensor, context: _Plan, shares: Floats) -> Floats:
        outputs, parts = [], self._device.floats(shares, torch.float32)[:, None, None]
        for batch in context.batches:
            queries, keys, _, mask = self._gather(x, batch, None)
            scores = queries.float() @ keys.float().mT + mask
            by_head = scores.softmax(3).reshape(len(scores), len(shares), -1, scores.shape[3])
            summed = (by_head * parts).sum(1).flatten(0, 1)  # [groups * rows, keys]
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

    def _gather(self, x: Tensor, batch: _Batch, bias: Floats | None) -> tuple[Tensor, ...]:
        """The queries, keys and values, each [groups, key heads, any, head size], and the mask.

        Query heads that share a key head count as further rows, so that no key is copied for them.
        """
        heads, mask = self._heads, batch.mask(bias, self._device)
        keys, values = self._entries[batch.slots].permute(2, 0, 3, 1, 4)
        queries = x[:, : heads.query_width].reshape(-1, heads.queries, heads.size)
        queries = queries.to(self._device.dtype)[batch.rows].transpose(1, 2)
        if (sharing := heads.queries // heads.keys) > 1:
            queries = queries.reshape(len(queries), heads.keys, -1, heads.size)
            mask = mask.repeat(1, 1, sharing, 1) if bias is None else mask
            mask = mask.reshape(len(queries), -1, queries.shape[2], keys.shape[2])
        return queries, keys, values, mask


class TorchBackend(EagerBackend):
    def __init__(self, device: str, precision: str, threads: int) -> None:
        if device.startswith("cuda"):
            _check_gpu(device)
            # cuDNN's attention would compile again for each new shape.
            torch.backends.cuda.enable_cudnn_sdp(False)
            has_bfloat16 = torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8
            precision = precision or ("bfloat16" if has_bfloat16 else "float16")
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
        newest = _newest_of_runs(context)
        by_group = np.argsort(context.last[newest], kind="stable")
        _, starts, sizes = np.unique(
            context.last[newest][by_group], return_index=True, return_counts=True
        )
        # A prefill's group is large, and so is a long source's: neither may pad all the others.
        size_classes = np.ceil(np.log2(np.maximum(sizes / _ROWS_A_GROUP, 1)))
        size_classes[sizes == 1] = -1
        batches, order, taken = [], np.empty(len(by_group), np.int64), 0
        for size_class in np.unique(size_classes):
            own = size_classes == size_class
            # [groups, rows]. A smaller group repeats its last row.
            places = np.minimum(np.arange(sizes[own].max()), sizes[own, None] - 1)
            rows = by_group[starts[own, None] + places]
            order[rows.ravel()] = taken + np.arange(rows.size)
            taken += rows.size
            batches.append(self._batch(context, rows, newest[rows], padding))
        return _Plan(batches, self._device.indices(order), int(context.lengths.max()))

    def _batch(self, context: Context, rows: Indices, newest: Indices, padding: Padding) -> _Batch:
        upload, lengths = self._device.indices, context.lengths[rows]
        reaches = newest - rows + lengths  # how far back from its group's last slot each row looks
        counts = reaches.max(1, keepdims=True)
        keys = -(-int(counts.max()) // _KEY_PADDING) * _KEY_PADDING
        slots = self._chains(context.links, context.last[newest[:, 0]], keys)
        # Padding is masked, but must not be a slot that was never written: NaN times 0 is NaN.
        slots = slots.gather(1, upload(np.maximum(counts - 1 - np.arange(keys), 0)))
        by_row = (counts - reaches, lengths, context.positions[rows])
        starts, sizes, positions = (upload(one[..., None]) for one in by_row)
        return _Batch(upload(rows), slots, starts, sizes, positions, padding)

    def _chains(self, links: Ints, last: Ints, length: int) -> Tensor:
        """[chains, at least length]: slots, newest first. Each round doubles the links' stride."""
        used = int(last.max()) + 1
        while (highest := int(links[:used].max())) >= used:
            used = highest + 1
        jumps = self._device.indices(links[:used].clip(min=0))
        slots = self._device.indices(last[:, None])
        while slots.shape[1] < length:
            slots, jumps = torch.cat((slots, jumps[slots]), 1), jumps[jumps]
        return slots


def _newest_of_runs(context: Context) -> Indices:
    """[rows]: for each row, the last of the rows that follow on from it, as a prefill's do."""
    links, last, lengths, _ = context
    follows = (links[last[1:]] == last[:-1]) & (lengths[1:] > 1)
    ends = np.flatnonzero(np.append(~follows, True))
    return ends.repeat(np.diff(ends, prepend=-1))


def _check_gpu(device: str) -> None:
    if (count := torch.cuda.device_count()) <= int(device.partition(":")[2] or 0):
        build = "" if torch.version.cuda or torch.version.hip else ", as it is a CPU-only build"
        raise StartupError(
            f"--device {device}: PyTorch {torch.__version__} sees {count} GPUs{build}"
        )
