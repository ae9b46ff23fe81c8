"""Attention over the linked cache. Each group of rows gathers a copy of its slots."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from livebeam_server.backends.forward import Tensor, waves
from livebeam_server.backends.network import Heads
from livebeam_server.backends.pytorch.device import Device
from livebeam_server.common.model import Context, Floats, Indices, Ints
from livebeam_server.common.source import Padding

_KEY_PADDING = 16
# Groups of up to this many rows, as all beams are, attend in one batch.
_ROWS_A_GROUP = 64


class StaticContext(NamedTuple):
    """A Context on the device, for a pass whose shapes do not depend on its values."""

    links: Tensor
    last: Tensor
    lengths: Tensor
    positions: Tensor
    keys: int  # no length is greater


@dataclass(slots=True)
class _Batch:
    """Groups of rows, padded to one size. Each row attends to a stretch of its group's slots."""

    rows: Tensor | None  # [groups, rows]. None if each row is a group, in order.
    slots: Tensor  # [groups, keys], oldest first
    starts: Tensor  # [groups, rows, 1]
    lengths: Tensor  # the same
    positions: Tensor  # the same
    silence: Padding
    masks: dict[int, Tensor] = field(default_factory=dict)  # by the id of the position bias

    def mask(self, bias: Floats | None, device: Device) -> Tensor:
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
                added = device.constant(bias).to(device.dtype)[offsets].permute(0, 3, 1, 2)
            self.masks[id(bias)] = added.masked_fill(padding, -np.inf).contiguous()
        return self.masks[id(bias)]


class Plan(NamedTuple):
    batches: list[_Batch]
    order: Tensor | None  # [rows]: each row's place among all batches' padded rows
    longest: int

    def in_order(self, outputs: list[Tensor]) -> Tensor:
        return outputs[0] if self.order is None else torch.cat(outputs)[self.order]


class Cache:
    def __init__(self, device: Device, slots: int, heads: Heads) -> None:
        self._device, self._heads = device, heads
        with device.allocating():
            self._entries = torch.empty(
                (slots, 2, heads.keys, heads.size), dtype=device.dtype, device=device.name
            )

    def store(self, slots: Ints, x: Tensor, column: int) -> None:
        entries = x[:, column : column + 2 * self._heads.key_width].to(self._device.dtype)
        shaped = entries.reshape(-1, *self._entries.shape[1:])
        self._entries.index_copy_(0, self._device.indices(slots), shaped)

    def attend(self, x: Tensor, context: Plan, bias: Floats | None = None) -> Tensor:
        outputs = []
        for batch in context.batches:
            attended = functional.scaled_dot_product_attention(
                *self._gather(x, batch, bias), scale=1.0
            )
            by_head = attended.reshape(len(attended), self._heads.queries, -1, self._heads.size)
            outputs.append(by_head.transpose(1, 2).reshape(-1, self._heads.query_width))
        return context.in_order(outputs)

    def attend_by_distance(self, x: Tensor, context: Plan, distances: Any, shift: Floats) -> Tensor:
        (batch,), by_head = context.batches, (-1, self._heads.queries, self._heads.size)
        queries, keys, values, mask = self._gather(x, batch, None)
        shifted = queries + self._device.constant(shift).reshape(by_head[1], 1, -1).to(keys.dtype)
        products = shifted @ distances.weight.reshape(by_head).permute(1, 2, 0)
        reach, places = len(distances.weight) // 2, torch.arange(keys.shape[2], device=keys.device)
        rows = (batch.positions - places).clamp(-reach, reach) + reach  # [1, rows, keys]
        mask = mask + products.gather(3, rows[:, None].expand(-1, by_head[1], -1, -1))
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
        return attended.transpose(1, 2).reshape(len(x), -1)

    def convolve(self, context: Plan, taps: Floats) -> Tensor:
        (batch,), reach, weights = context.batches, len(taps) // 2 - 1, self._device.constant(taps)
        gated = functional.glu(self._entries[batch.slots[0, : context.longest]].flatten(1).float())
        places = batch.positions[0] + torch.arange(2 * reach + 1, device=gated.device)
        windows = functional.pad(gated, (0, 0, reach, reach))[places]  # [rows, taps, width]
        return (windows * weights[:-1]).sum(1) + weights[-1]

    def weights(self, x: Tensor, context: Plan, shares: Floats) -> Tensor:
        outputs, parts = [], self._device.constant(shares)[:, None, None]
        for batch in context.batches:
            queries, keys, _, mask = self._gather(x, batch, None)
            scores = queries.float() @ keys.float().mT + mask
            by_head = scores.softmax(3).reshape(len(scores), len(shares), -1, scores.shape[3])
            summed = (by_head * parts).sum(1).flatten(0, 1)  # [groups * rows, keys]
            outputs.append(functional.pad(summed, (0, context.longest - summed.shape[1])))
        return context.in_order(outputs)

    def recur(self, x: Tensor, own: Context | StaticContext, add_to: Tensor) -> Tensor:
        inputs, gates = x.float().chunk(2, 1)
        kept, upload = gates.sigmoid(), self._device.indices
        # In any precision, a key and a value leave room for a state in float32.
        states = self._entries.flatten(1).view(torch.float32)[:, : self._heads.key_width]
        for wave in waves(own) if isinstance(own, Context) else [slice(None)]:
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
        entries = functional.embedding(batch.slots, self._entries.flatten(1))
        keys, values = entries.unflatten(2, self._entries.shape[1:]).permute(2, 0, 3, 1, 4)
        queries = x[:, : heads.query_width].reshape(-1, heads.queries, heads.size)
        queries = queries.to(self._device.dtype)
        queries = (queries[:, None] if batch.rows is None else queries[batch.rows]).transpose(1, 2)
        if (sharing := heads.queries // heads.keys) > 1:
            queries = queries.reshape(len(queries), heads.keys, -1, heads.size)
            if bias is not None:
                mask = mask.reshape(len(queries), -1, queries.shape[2], keys.shape[2])
            elif mask.shape[2] > 1:
                mask = mask.repeat(1, 1, sharing, 1)
        return queries, keys, values, mask


def plan_by_rows(context: StaticContext, window: int, padding: Padding) -> Plan:
    """Each row gathers its own copy of its slots."""
    keys = min(context.keys, window or context.keys)
    lengths = context.lengths.clamp(max=keys)[:, None]
    slots = _oldest_first(context.links, context.last, lengths, keys)
    by_row = torch.zeros_like(lengths), lengths, context.positions[:, None]
    starts, sizes, positions = (one[..., None] for one in by_row)
    return Plan([_Batch(None, slots, starts, sizes, positions, padding)], None, keys)


def plan_by_groups(device: Device, context: Context, padding: Padding) -> Plan:
    """Rows that attend to the same slots share a copy, and so do those of a prefill."""
    newest = _newest_of_runs(context)
    by_group = np.argsort(context.last[newest], kind="stable")
    _, starts, sizes = np.unique(
        context.last[newest][by_group], return_index=True, return_counts=True
    )
    # A prefill's group is large, and so is a long source's: neither may pad all the others.
    size_classes = np.ceil(np.log2(np.maximum(sizes / _ROWS_A_GROUP, 1)))
    size_classes[sizes == 1] = -1
    links = device.indices(links_in_use(context.links, context.last))
    batches, order, taken = [], np.empty(len(by_group), np.int64), 0
    for size_class in np.unique(size_classes):
        own = size_classes == size_class
        # [groups, rows]. A smaller group repeats its last row.
        places = np.minimum(np.arange(sizes[own].max()), sizes[own, None] - 1)
        rows = by_group[starts[own, None] + places]
        order[rows.ravel()] = taken + np.arange(rows.size)
        taken += rows.size
        batches.append(_batch(device, context._replace(links=links), rows, newest[rows], padding))
    return Plan(batches, device.indices(order), int(context.lengths.max()))


def links_in_use(links: Ints, last: Ints) -> Ints:
    """The start of the links, from which no chain that ends at one of `last` leads out."""
    used = int(last.max()) + 1
    while (highest := int(links[:used].max())) >= used:
        used = highest + 1
    return links[:used].clip(min=0)


def _batch(
    device: Device, context: Context, rows: Indices, newest: Indices, padding: Padding
) -> _Batch:
    upload, lengths = device.indices, context.lengths[rows]
    reaches = newest - rows + lengths  # how far back from its group's last slot each row looks
    counts = reaches.max(1, keepdims=True)
    keys = -(-int(counts.max()) // _KEY_PADDING) * _KEY_PADDING
    slots = _oldest_first(context.links, upload(context.last[newest[:, 0]]), upload(counts), keys)
    by_row = (counts - reaches, lengths, context.positions[rows])
    starts, sizes, positions = (upload(one[..., None]) for one in by_row)
    return _Batch(upload(rows), slots, starts, sizes, positions, padding)


def _oldest_first(links: Tensor, last: Tensor, lengths: Tensor, keys: int) -> Tensor:
    """[chains, keys]: the slots of the chains that end at last [chains], of lengths [chains, 1]."""
    slots = last[:, None]
    while slots.shape[1] < keys:  # each round doubles the links' stride
        slots, links = torch.cat((slots, links[slots]), 1), links[links]
    # Padding is masked, but must not be a slot that was never written: NaN times 0 is NaN.
    return slots.gather(1, (lengths - 1 - torch.arange(keys, device=last.device)).clamp(min=0))


def _newest_of_runs(context: Context) -> Indices:
    """[rows]: for each row, the last of the rows that follow on from it, as a prefill's do."""
    links, last, lengths, _ = context
    follows = (links[last[1:]] == last[:-1]) & (lengths[1:] > 1)
    ends = np.flatnonzero(np.append(~follows, True))
    return ends.repeat(np.diff(ends, prepend=-1))
