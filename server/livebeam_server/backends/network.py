"""A network as plain data: what a model family describes, and a back end compiles."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from livebeam_server.common.model import Floats, Model
from livebeam_server.common.model_files import ModelFiles
from livebeam_server.common.source import NO_PADDING, Padding

# Reads a large tensor when a back end gets to it, so that no whole checkpoint is ever resident.
Reader: TypeAlias = Callable[[], Floats]


class Activation(IntEnum):
    """Numbered as in native/kernels/kernels.h."""

    NONE = 0
    RELU = 1
    GELU = 2
    GELU_TANH = 3
    SILU = 4


class Norm(NamedTuple):
    gain: Floats  # [width]
    bias: Floats | None  # [width]
    epsilon: float
    centered: bool  # layer norm, not RMS norm


class Linear(NamedTuple):
    """x -> norm(activation(x)) @ weight.T + bias"""

    weight: Reader  # [outputs, inputs]
    bias: Floats | None = None  # [outputs]
    norm: Norm | None = None
    activation: Activation = Activation.NONE
    # x is twice as wide, and the activation of its first half multiplies its second.
    gated: bool = False


class Block(NamedTuple):
    """A residual block. A norm that comes before it is part of `enter`."""

    enter: Linear
    leave: Linear
    norm_after: Norm | None = None


class Recurrence(NamedTuple):
    """An SSRU (Kim et al., 2019), in place of a decoder's self-attention.

    With f = sigmoid(gates), its state c becomes f * c + (1 - f) * inputs. It gives
    norm_after(x + relu(c)). The state starts at zero, and takes the room of a key and a value.
    """

    enter: Linear  # to inputs and gates, side by side
    norm_after: Norm


class Layer(NamedTuple):
    """Attention is unscaled, so a family folds its scale into the queries' weights."""

    attention: Block | Recurrence  # a block enters to queries, keys and values, side by side
    feed_forward: Block
    cross_attention: Block | None = None  # enters to queries
    source_projection: Linear | None = None  # the encoder's output to keys and values
    head_norms: tuple[Norm, Norm] | None = None  # of each query and each key, before they turn
    window: int = 0  # if not 0, a decoder's row attends only to so many of the latest tokens


class Embedding(NamedTuple):
    """norm(tokens[token] * scale + positions[position])"""

    tokens: Reader  # [vocabulary, model]. Tied tables have the same reader.
    scale: float = 1.0
    positions: Reader | None = None  # [positions, model]
    norm: Norm | None = None


class Stack(NamedTuple):
    embedding: Embedding
    layers: Sequence[Layer]
    # [2 * reach + 1, query heads], by key position less query position, clipped to ±reach.
    position_bias: Floats | None = None
    # [head size / 2]: in self-attention, the radians for each position by which columns i and
    # i + head size / 2 of every query and key are turned.
    rotary: Floats | None = None


class AudioLayer(NamedTuple):
    """Its norms come before its blocks."""

    keys_and_values: Linear
    attention: Block  # enters to queries
    feed_forward: Block


class AudioEncoder(NamedTuple):
    """layers(gelu(second(first(frames))) + positions), with a row for every two frames."""

    mel_bins: int
    convolutions: tuple[Linear, Linear]  # each over three neighbouring frames, side by side
    positions: Reader  # [positions, model]
    layers: Sequence[AudioLayer]
    source_projections: Sequence[Linear]  # to each decoder layer's keys and values
    padding: Padding


class Heads(NamedTuple):
    queries: int
    keys: int  # divides `queries`: neighbouring query heads share a key head and its values
    size: int

    @property
    def query_width(self) -> int:
        return self.queries * self.size

    @property
    def key_width(self) -> int:
        return self.keys * self.size


class Network(NamedTuple):
    encoder: Stack | None
    decoder: Stack
    output: Linear  # to the logits
    heads: Heads
    alignment_layers: Sequence[int] = ()  # those whose cross-attention follows the source's words
    alignment_heads: Sequence[tuple[int, int]] = ()  # or only these: each a layer and a head
    audio_encoder: AudioEncoder | None = None  # in place of `encoder`
    quick_start: bool = False  # it is loaded while a call waits, so calibration must be brief

    @property
    def padding(self) -> Padding:
        return self.audio_encoder.padding if self.audio_encoder else NO_PADDING

    @property
    def alignment_shares(self) -> dict[int, Floats]:
        """By layer: each head's part in the mean that Prediction.attention is."""
        count = self.heads.queries
        heads = {(layer, head) for layer in self.alignment_layers for head in range(count)}
        heads.update(self.alignment_heads)
        return {
            layer: np.array([((layer, head) in heads) / len(heads) for head in range(count)], "f")
            for layer in {layer for layer, _ in heads}
        }

    @property
    def slot_size(self) -> int:
        """The numbers that the cache holds for one token."""
        return len(self.decoder.layers) * 2 * self.heads.key_width


class ConformerLayer(NamedTuple):
    """Its norms come before its blocks, and one more after them all."""

    first_feed_forward: Block
    keys_and_values: Linear
    attention: Block  # enters to queries
    distances: Reader  # as Cache.attend_by_distance takes these two
    query_shift: Floats
    convolution: Block  # enters to values and their gates, side by side
    taps: Floats  # as Cache.convolve takes them
    second_feed_forward: Block
    norm: Norm


class Conformer(NamedTuple):
    # Each halves the frames and the bins, by a 3 x 3 convolution and a ReLU. That is depthwise taps
    # [3, 3, channels] and then a product, or else a product over all nine inputs.
    subsampling: Sequence[tuple[Floats | None, Linear]]
    embedding: Linear  # from a row's bins, each with all its channels
    layers: Sequence[ConformerLayer]
    projection: Linear
    heads: Heads
    most_rows: int


class Transducer(NamedTuple):
    """joint(a frame from the encoder + projection(lstm(the tokens so far)))"""

    encoder: Conformer
    embeddings: Reader  # [vocabulary, width]
    lstm: Sequence[Linear]  # from a layer's input and last output, to its gates in PyTorch's order
    projection: Linear
    joint: Linear  # to the tokens' logits, and then the durations'
    width: int
    blank: int

    @property
    def state_size(self) -> int:
        return (1 + 2 * len(self.lstm)) * self.width


class CalibrationPrompt(NamedTuple):
    """What sets a model one of its tasks. A back end may calibrate with it."""

    before_source: tuple[int, ...] = ()
    text: str = ""  # comes after those tokens
    after_source: tuple[int, ...] = ()
    output_start: tuple[int, ...] = ()


class Calibration(NamedTuple):
    """What a back end calibrates with. The functions wait for the tokenizer, which is read while
    the network is compiled."""

    prompts: Callable[[], Sequence[CalibrationPrompt]] = lambda: [CalibrationPrompt()]
    encode: Callable[[str], Sequence[int]] = lambda _: ()  # slow at first, so only to calibrate
    files: ModelFiles | None = None  # without them, no calibration is kept


NO_CALIBRATION = Calibration()


class Backend(Protocol):
    name: str
    precision: str

    def compile(
        self, network: Network, cache_bytes: int, calibration: Calibration = NO_CALIBRATION
    ) -> Model: ...

    def compile_transducer(self, network: Transducer, cache_bytes: int) -> Model: ...


def upper_layers(depth: int) -> range:
    """The usual alignment layers: the first third of a decoder attends to little in particular."""
    return range(depth // 3, depth)
