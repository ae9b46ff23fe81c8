"""A compiled network and its cache's slots: the search's Model."""

from collections.abc import Sequence

from livebeam_server.common.model import CompiledNetwork, Ints, Prediction, Query
from livebeam_server.common.source import TokenSource
from livebeam_server.models.slots import Slots


class Transformer:
    def __init__(self, network: CompiledNetwork, cache_bytes: int) -> None:
        self._network = network
        self.vocabulary_size, self.slot_bytes = network.vocabulary_size, network.slot_bytes
        self.slots = Slots(cache_bytes // self.slot_bytes)

    def encode(self, sources: Sequence[Sequence[int]]) -> Ints:
        roots, slots, context = self.slots.add_sources([len(source) for source in sources])
        self._network.encode([TokenSource(tuple(source)) for source in sources], slots, context)
        return roots

    def step(self, states: Ints, tokens: Ints, query: Query) -> tuple[Ints, Prediction]:
        own, source = self.slots.extend(states)
        return own.last, self._network.step(tokens, own, source, query)

    def release(self, root: int) -> None:
        self.slots.release(root)
