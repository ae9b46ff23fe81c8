"""What the generator notes during one run. All times are in seconds."""

from array import array
from collections import Counter
from dataclasses import dataclass, field

from livebeam.load.workload import Load


def _samples() -> "array[float]":
    """Eight bytes a sample, and nothing for the garbage collector to walk."""
    return array("d")


@dataclass(slots=True)
class Recording:
    load: Load
    seconds: float = 0.0
    interrupted: bool = False

    sent: int = 0
    completed: int = 0
    cancelled: int = 0
    # By the name of the gRPC status: how many, and the first one's message.
    errors: Counter[str] = field(default_factory=Counter)
    error_messages: dict[str, str] = field(default_factory=dict)

    updates: int = 0
    # Of completed requests.
    segments: int = 0
    tokens: int = 0

    first_update: "array[float]" = field(default_factory=_samples)
    first_settled: "array[float]" = field(default_factory=_samples)
    between_updates: "array[float]" = field(default_factory=_samples)
    end: "array[float]" = field(default_factory=_samples)

    # The generator's own: the CPU time that it used, and how late it woke for its timers.
    cpu_seconds: float = 0.0
    lag: "array[float]" = field(default_factory=_samples)
