"""One file for each kind of constraint. To add one, write its file and list it here."""

from collections.abc import Callable

from livebeam_server.search.constraint import Constraint, Constraints
from livebeam_server.search.constraints import (
    banned,
    continuing,
    forced,
    prefix,
    previous,
    repetition,
    required,
    speech,
)
from livebeam_server.search.specification import Specification

# In order of precedence. Each gives None if it is not asked for, and raises RequestError if it
# cannot be met.
_BUILDERS: list[Callable[[Specification], Constraint | None]] = [
    forced.ForcedStart.build,
    prefix.Prefix.build,
    continuing.VerbatimPrefix.build,
    continuing.OneLine.build,
    speech.PrefixTokens.build,
    speech.NeverFirst.build,
    forced.ForcedEnd.build,
    forced.BannedSequences.build,
    repetition.NoRepeatNgrams.build,
    repetition.RepetitionPenalty.build,
    previous.Previous.build,
    banned.BannedPhrases.build,
    required.RequiredPhrases.build,
]


def build_constraints(spec: Specification) -> Constraints:
    return Constraints(spec.vocabulary, [one for build in _BUILDERS if (one := build(spec))])
