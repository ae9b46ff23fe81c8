"""BART (Lewis et al., 2020): learned positions, and a norm on the embeddings."""

from collections.abc import Mapping

from livebeam_server.backends.network import Network
from livebeam_server.common.model import Floats
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families.classic import classic_network, stacks_root

_UNUSED_POSITIONS = 2  # its tables' first rows


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    generation = Generation(checkpoint, start=2, end=2)
    limit = checkpoint.config["max_position_embeddings"]
    prompt = generation.prompt(before=(checkpoint.config.get("bos_token_id", 0),))
    return generation.card(prompt, {}, max_source_tokens=limit, max_output_tokens=limit)


def network(checkpoint: ModelFolder) -> Network:
    config = checkpoint.config

    def positions(side: str) -> Floats:
        name = f"{stacks_root(checkpoint)}{side}.embed_positions.weight"
        rows = config["max_position_embeddings"] + _UNUSED_POSITIONS
        return checkpoint.tensor(name, rows, config["d_model"])[_UNUSED_POSITIONS:]

    return classic_network(checkpoint, positions, norm_embeddings=True)
