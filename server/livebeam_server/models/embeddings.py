"""The token tables of the encoder, the decoder and the output layer, which are often one."""

from typing import NamedTuple

import numpy as np

from livebeam_server.backends.base import Backend, Norm, OutputLayer, Table
from livebeam_server.common.model import Floats
from livebeam_server.models.checkpoint import Checkpoint


class Embeddings(NamedTuple):
    encoder: Table
    decoder: Table
    output_layer: OutputLayer
    target_size: int


def load_embeddings(
    checkpoint: Checkpoint, backend: Backend, root: str, bias: Floats | None, norm: Norm | None
) -> Embeddings:
    """root: what the names of the stacks start with. bias and norm are the output layer's."""
    config = checkpoint.config
    shared, head = f"{root}shared.weight", "lm_head.weight"
    encoder, decoder = (f"{root}{side}.embed_tokens.weight" for side in ("encoder", "decoder"))

    def stored_as(*names: str) -> str:
        """Tied weights are saved under any one of their names, or under several."""
        return next((name for name in names if name in checkpoint.readers), names[0])

    tied = config.get("tie_word_embeddings", True)
    source_size, target_size = vocabulary_sizes(checkpoint)
    sides = [
        (stored_as(encoder, shared, decoder, head if tied else shared), source_size),
        (stored_as(decoder, shared, *((head, encoder) if tied else (encoder,))), target_size),
    ]
    if not config.get("share_encoder_decoder_embeddings", True):
        sides[0] = (encoder, source_size)
    head = stored_as(head, sides[1][0]) if tied else head

    weight = checkpoint.tensor(head, target_size, config["d_model"])
    output_layer = backend.output_layer(weight, bias, norm=norm)
    tables = {head: output_layer.table}
    made = [(weight, output_layer.table)]
    for name, size in sides:
        if name not in tables:
            weight = checkpoint.tensor(name, size, config["d_model"])
            if twins := [table for other, table in made if np.array_equal(weight, other)]:
                tables[name] = twins[0]
            else:
                tables[name] = backend.table(weight)
                made.append((weight, tables[name]))
    return Embeddings(tables[sides[0][0]], tables[sides[1][0]], output_layer, target_size)


def vocabulary_sizes(checkpoint: Checkpoint) -> tuple[int, int]:
    """Of the source and of the target. They differ only in some Marian models."""
    config = checkpoint.config
    size = config["vocab_size"]
    if config.get("share_encoder_decoder_embeddings", True):
        return size, size
    return size, config.get("decoder_vocab_size", size)
