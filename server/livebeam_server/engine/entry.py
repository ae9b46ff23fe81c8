"""What the engine holds for one segment."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from livebeam_server.engine.attention import AttentionTree
from livebeam_server.engine.messages import Segment
from livebeam_server.search.protocol import Search
from livebeam_server.search.task import Task


class Room(NamedTuple):
    """An amount of an engine."""

    rows: int  # of a step
    slots: int  # of the cache

    def holds(self, *amounts: "Room") -> bool:
        rows, slots = total(amounts)
        return rows <= self.rows and slots <= self.slots

    def times(self, part: float) -> "Room":
        return Room(int(self.rows * part), int(self.slots * part))


def total(amounts: Iterable[Room]) -> Room:
    return Room(*map(sum, zip((0, 0), *amounts, strict=True)))


@dataclass(slots=True, eq=False)
class Entry:
    """A segment, from its arrival to its end. It goes from the queue to the encoder, and from there
    to the batch."""

    id: int
    call: int
    segment: Segment
    arrived: float
    # These come when it is prepared, at the head of its call's queue.
    task: Task = field(init=False)
    searches: list[type[Search]] = field(default_factory=list)  # that it has yet to go through
    price: Room = field(init=False)
    shared: int = 0  # of the price's slots, those that running segments' prompts have already
    blocked: float = 0.0  # when it first found no room
    # And these when it starts.
    is_bulk: bool = False  # it must leave the headroom free
    started: float = 0.0
    root: int = -1  # its source's last slot, while it holds any of the cache
    attention: AttentionTree | None = None
