"""The forward pass's operations in PyTorch.

Weights, the cache and the products are in the chosen precision. Residuals, norms and the softmax
over the vocabulary stay in float32. No layer waits for the device or branches on its data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from livebeam_server.backends.eager import EagerBackend
from livebeam_server.backends.forward import Tensor
from livebeam_server.backends.network import (
    NO_CALIBRATION,
    Activation,
    Calibration,
    Heads,
    Linear,
    Network,
    Norm,
)
from livebeam_server.backends.pytorch.attention import (
    Cache,
    Plan,
    StaticContext,
    plan_by_groups,
    plan_by_rows,
)
from livebeam_server.backends.pytorch.device import Device
from livebeam_server.backends.pytorch.graphs import GraphedNetwork
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query, unpacked
from livebeam_server.common.source import NO_PADDING, Padding

_MOST_GATHERED_BYTES = 256 << 20

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: functional.relu,
    Activation.GELU: functional.gelu,
    Activation.GELU_TANH: partial(functional.gelu, approximate="tanh"),
    Activation.SILU: functional.silu,
}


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
    device: Device
    weight: Tensor

    def __call__(self, indices: Ints, scale: float = 1.0, add_to: Tensor | None = None) -> Tensor:
        rows = self.weight[self.device.indices(indices)].float() * scale
        return rows if add_to is None else add_to + rows


class TorchBackend(EagerBackend):
    def __init__(self, device: str, precision: str, threads: int) -> None:
        if device.startswith("cuda"):
            _check_gpu(device)
            # cuDNN's attention would compile again for each new shape.
            torch.backends.cuda.enable_cudnn_sdp(False)
            has_bfloat16 = torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8
            precision = precision or ("bfloat16" if has_bfloat16 else "float16")
        torch.set_num_threads(threads)
        self._device = Device(device, getattr(torch, precision))
        self.name = f"pytorch-{device}"
        self.precision = precision
        self.cache_item_bytes: int = self._device.dtype.itemsize
        self.band_rows = 256 if device == "cpu" else 2048
        self.most_gathered_bytes = _MOST_GATHERED_BYTES if device.startswith("cuda") else 0
        self._turns: tuple[object, Tensor, Tensor] = (None, None, None)

    def compile(
        self, network: Network, cache_bytes: int, calibration: Calibration = NO_CALIBRATION
    ) -> GraphedNetwork:
        return GraphedNetwork(self, network, cache_bytes, self._device, self.most_gathered_bytes)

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
        return self._device.floats(values, torch.float32)

    def array(self, x: Tensor) -> Floats:
        values: Floats = x.float().cpu().numpy()
        return values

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

    def cache(self, slots: int, heads: Heads) -> Cache:
        return Cache(self._device, slots, heads)

    def rotate(self, x: Tensor, heads: int, frequencies: Floats, positions: Ints) -> None:
        if positions is not self._turns[0]:  # every layer turns by the same angles
            places = self._device.indices(positions)[:, None, None, None]
            angles = places * self._device.constant(frequencies)  # [rows, 1, 1, head size / 2]
            self._turns = positions, angles.cos(), torch.cat((-angles, angles), 2).sin()
        _, cos, sin = self._turns
        halves = x[:, : 2 * heads * len(frequencies)].unflatten(1, (heads, 2, -1))  # a view
        torch.addcmul(halves * cos, halves.flip(2), sin, out=halves)

    def normalize_heads(self, norm: Norm, first: int, end: int) -> Callable[[Tensor], None]:
        size, normalize = len(norm.gain), self.norm(norm)

        def in_place(x: Tensor) -> None:
            heads = x[:, first * size : end * size].unflatten(1, (-1, size))  # a view
            heads.copy_(normalize(heads))

        return in_place

    def context(
        self, context: Context | StaticContext, window: int = 0, padding: Padding = NO_PADDING
    ) -> Plan:
        if isinstance(context, StaticContext):
            return plan_by_rows(context, window, padding)
        return plan_by_groups(self._device, context.within(window), padding)


def _check_gpu(device: str) -> None:
    if (count := torch.cuda.device_count()) <= int(device.partition(":")[2] or 0):
        build = "" if torch.version.cuda or torch.version.hip else ", as it is a CPU-only build"
        raise StartupError(
            f"--device {device}: PyTorch {torch.__version__} sees {count} GPUs{build}"
        )
