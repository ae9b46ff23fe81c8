"""Firefox's translation models: Marian students whose decoder has SSRUs (Kim et al., 2019)."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from livebeam_server.backends.network import (
    Activation,
    Block,
    Embedding,
    Heads,
    Layer,
    Linear,
    Network,
    Norm,
    Recurrence,
    Stack,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.models.card import Card, Prompt
from livebeam_server.models.checkpoint.firefox import FirefoxFolder
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import IMPOSSIBLE
from livebeam_server.models.families.classic import scale_outputs, sinusoids
from livebeam_server.models.families.embeddings import vocabulary_sizes
from livebeam_server.text.languages.tags import language_tag

_END = 0
_EPSILON = 1e-6
_POSITIONS = 1024
# Marian can build many networks. These settings pick the one that is described here.
_REQUIRED = {
    "type": "transformer",
    "dec-cell": "ssru",
    "transformer-decoder-autoreg": "rnn",
    "transformer-ffn-activation": "relu",
    "transformer-ffn-depth": 2,
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-preprocess": "",
}
# Older files leave these out.
_USUAL = {
    "right-left": "false",
    "transformer-decoder-dim-ffn": 0,
    "transformer-decoder-ffn-depth": 0,
    "transformer-no-projection": "false",
    "transformer-postprocess-top": "",
    "transformer-rnn-projection": "false",
    "transformer-train-position-embeddings": "false",
}
_SIZES = "dim-emb", "transformer-heads", "transformer-dim-ffn", "enc-depth", "dec-depth"


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    assert isinstance(checkpoint, FirefoxFolder)
    _check_config(checkpoint)
    prompt, start = Prompt(tokens_after=(_END,)), vocabulary_sizes(checkpoint)[1]
    tags = [language_tag(code) for code in checkpoint.languages]
    return Card(
        architecture="firefox",
        start_token=start,
        end_tokens=(_END,),
        max_source_tokens=_POSITIONS // 2,
        max_output_tokens=_POSITIONS,
        raw_prompt=prompt,
        prompts={(tags[0], tags[1]): prompt} if tags else {},
        # They were distilled from a teacher's beam search, and a beam of their own adds nothing.
        defaults={"beam_width": 1},
        steered_width=4,
        banned_sequences=((start,),),
        comfortable_source_tokens=128,  # where Firefox divides a sentence
    )


def network(checkpoint: ModelFolder) -> Network:
    assert isinstance(checkpoint, FirefoxFolder)
    _check_config(checkpoint)
    model, heads, hidden, encoder_depth, decoder_depth = (checkpoint.config[n] for n in _SIZES)
    source_size, target_size = vocabulary_sizes(checkpoint)

    def vector(name: str, size: int) -> Floats:
        return checkpoint.tensor(name, size, 1)[:, 0]

    def linear(name: str, parts: str, outputs: int = model, inputs: int = model) -> Linear:
        weight = checkpoint.reader([f"{name}_W{part}" for part in parts], outputs, inputs)
        return Linear(weight, np.concatenate([vector(f"{name}_b{p}", outputs) for p in parts]))

    def norm(name: str) -> Norm:
        gain, bias = (vector(f"{name}_ln_{part}", model) for part in ("scale", "bias"))
        return Norm(gain, bias, _EPSILON, True)

    def attention(name: str, parts: str) -> Block:
        enter = scale_outputs(linear(name, parts), model, (model // heads) ** -0.5)
        return Block(enter, linear(name, "o"), norm(f"{name}_Wo"))

    def feed_forward(name: str) -> Block:
        down = linear(name, "2", inputs=hidden)._replace(activation=Activation.RELU)
        return Block(linear(name, "1", outputs=hidden), down, norm(f"{name}_ffn"))

    def recurrence(name: str) -> Recurrence:
        weight = checkpoint.reader([f"{name}_W", f"{name}_Wf"], model, model)
        bias = np.pad(vector(f"{name}_bf", model), (model, 0))
        return Recurrence(Linear(weight, bias), norm(f"{name}_ffn"))

    def encoder_layer(name: str) -> Layer:
        return Layer(attention(f"{name}_self", "qkv"), feed_forward(f"{name}_ffn"))

    def decoder_layer(name: str) -> Layer:
        cross = attention(f"{name}_context", "q"), linear(f"{name}_context", "kv")
        return Layer(recurrence(f"{name}_rnn"), feed_forward(f"{name}_ffn"), *cross)

    def target_tokens() -> Floats:
        """The decoder starts from a zero vector, so that is added as one more token."""
        return np.pad(checkpoint.tensor(target_table, target_size, model), ((0, 1), (0, 0)))

    source_table, target_table = checkpoint.tables
    positions = cache(partial(sinusoids, 0, _POSITIONS, model, model // 2 - 1))
    source = target = Embedding(target_tokens, model**0.5, positions)
    if source_table != target_table:
        source = target._replace(tokens=checkpoint.reader([source_table], source_size, model))
    bias = vector("decoder_ff_logit_out_b", target_size)
    return Network(
        encoder=Stack(source, [encoder_layer(f"encoder_l{n + 1}") for n in range(encoder_depth)]),
        decoder=Stack(target, [decoder_layer(f"decoder_l{n + 1}") for n in range(decoder_depth)]),
        output=Linear(target_tokens, np.append(bias, np.float32(IMPOSSIBLE))),
        heads=Heads(heads, heads, model // heads),
        # Marian trains the first head of the last layer to align words.
        alignment_heads=[(decoder_depth - 1, 0)],
        quick_start=True,
    )


def _check_config(checkpoint: FirefoxFolder) -> None:
    config = checkpoint.config

    def refuse(problem: str) -> None:
        raise StartupError(f"{config.path} is not one of Firefox's models: {problem}")

    for name, wanted in (_REQUIRED | _USUAL).items():
        if (given := config.get(name, _USUAL.get(name))) != wanted:
            refuse(f"its {name} is {given!r}, not {wanted!r}")
    for name in _SIZES:
        if not (isinstance(config[name], int) and config[name] > 0):
            refuse(f"its {name} is {config[name]!r}, not a whole number above 0")
    if config["dim-emb"] % (2 * config["transformer-heads"]):
        refuse("its transformer-heads do not divide its dim-emb evenly")
    if "true" not in (config.get("tied-embeddings"), config.get("tied-embeddings-all")):
        refuse("its output layer is not tied to its embeddings")
    for side in ("encoder", "decoder"):
        if f"{side}_l{config[f'{side[:3]}-depth'] + 1}_ffn_W1" in checkpoint.readers:
            refuse(f"its {side} has more layers than its {side[:3]}-depth")
