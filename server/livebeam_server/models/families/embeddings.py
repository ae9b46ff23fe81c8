"""The token tables of the encoder, the decoder and the output layer, which are often one."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from livebeam_server.backends.network import Reader
from livebeam_server.models.checkpoint.folder import ModelFolder


class TokenTables(NamedTuple):
    encoder: Reader
    decoder: Reader
    output: Reader


def token_tables(checkpoint: ModelFolder, root: str) -> TokenTables:
    """root: what the names of the stacks start with."""
    config = checkpoint.config
    shared = f"{root}shared.weight"
    head = "proj_out.weight" if config["model_type"] == "whisper" else "lm_head.weight"
    encoder, decoder = (f"{root}{side}.embed_tokens.weight" for side in ("encoder", "decoder"))

    def stored_as(*names: str) -> str:
        """Tied weights are saved under any one of their names, or under several."""
        return next((name for name in names if name in checkpoint.readers), names[0])

    tied = config.get("tie_word_embeddings", True)
    if tied and config["model_type"] == "marian":
        # Some OPUS-MT files also hold an output layer that was never trained.
        head = stored_as(decoder, shared, encoder, head)
    source_size, target_size = vocabulary_sizes(checkpoint)
    sides = [
        (stored_as(encoder, shared, decoder, head if tied else shared), source_size),
        (stored_as(decoder, shared, *((head, encoder) if tied else (encoder,))), target_size),
    ]
    if not config.get("share_encoder_decoder_embeddings", True):
        sides[0] = (encoder, source_size)
    sides.append((stored_as(head, sides[1][0]) if tied else head, target_size))
    readers = {name: checkpoint.reader([name], size, config["d_model"]) for name, size in sides}
    # Some checkpoints hold a tied table several times.
    for first, second in combinations(readers, 2):
        if readers[first] is not readers[second] and np.array_equal(
            readers[first](), readers[second]()
        ):
            readers[second] = readers[first]
    return TokenTables(*(readers[name] for name, _ in sides))


def vocabulary_sizes(checkpoint: ModelFolder) -> tuple[int, int]:
    """Of the source and of the target. They differ only in some Marian models."""
    config = checkpoint.config
    size = config["vocab_size"]
    if config.get("share_encoder_decoder_embeddings", True):
        return size, size
    return size, config.get("decoder_vocab_size", size)
