"""What a model reads. All but the model and the front that made it see only its cost."""

from dataclasses import dataclass
from typing import Protocol


class Source(Protocol):
    @property
    def cost(self) -> int:
        """The cache slots that it fills, which also measure the work of encoding it."""


@dataclass(frozen=True, slots=True)
class TokenSource:
    tokens: tuple[int, ...]

    @property
    def cost(self) -> int:
        return len(self.tokens)


# A language model's, which reads only its prompt.
NO_SOURCE = TokenSource(())
