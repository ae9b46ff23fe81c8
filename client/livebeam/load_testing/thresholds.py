"""The limits that a user sets on a run's figures, each named by its path in the JSON report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Literal, Self

from livebeam.load_testing.statistics import BaseSummary, Distribution
from livebeam.sdk.errors import InvalidRequestError

Side = Literal["above", "below"]

_STATISTICS = [field.name for field in fields(Distribution)]


@dataclass(frozen=True)
class Threshold:
    figure: str
    fails: Side
    limit: float

    @classmethod
    def parse(cls, text: str, fails: Side) -> Self:
        """Reads FIGURE=LIMIT, or raises a ValueError for the user to read."""
        figure, _, number = (part.strip() for part in text.partition("="))
        try:
            limit = float(number)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise ValueError(f"must be FIGURE=NUMBER, such as end_ms.p95=500, not {text!r}")
        if figure == "failed_share" and not 0 <= limit <= 1:
            raise ValueError(f"failed_share is from 0 to 1 (0.01 is 1%), not {number}")
        return cls(figure, fails, limit)

    def check_fits(self, kind: type[BaseSummary]) -> None:
        numbers = [field.name for field in fields(kind) if field.type in (int, float)]
        distributions = [field.name for field in fields(kind) if field.type is Distribution]
        name, _, statistic = self.figure.partition(".")
        if self.figure not in numbers and not (name in distributions and statistic in _STATISTICS):
            raise InvalidRequestError(
                f"--fail-{self.fails}: there is no figure {self.figure!r}; choose from "
                f"{', '.join(numbers)}, or from {', '.join(distributions)} followed by "
                f".{', .'.join(_STATISTICS)}"
            )


@dataclass(frozen=True)
class Miss(Threshold):
    """A threshold that a run missed. `value` is None where it had no samples."""

    value: float | None

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.figure} has no samples to hold to its threshold of {self.limit:g}"
        return f"{self.figure} is {self.value:g}, {self.fails} its threshold of {self.limit:g}"


def misses(summary: BaseSummary, thresholds: list[Threshold]) -> Iterator[Miss]:
    for threshold in thresholds:
        value, limit = attrgetter(threshold.figure)(summary), threshold.limit
        # A server that answers nothing must not pass for a fast one.
        if value is None or (value > limit if threshold.fails == "above" else value < limit):
            yield Miss(threshold.figure, threshold.fails, limit, value)
