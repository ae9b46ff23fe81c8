"""One file for each kind of constraint. To add one, write its file and list it here."""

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

# In order of precedence.
_KINDS: list[type[Constraint]] = [
    forced.ForcedStart,
    prefix.Prefix,
    continuing.VerbatimPrefix,
    continuing.OneLine,
    speech.PrefixTokens,
    speech.NeverFirst,
    forced.ForcedEnd,
    forced.BannedSequences,
    repetition.NoRepeatNgrams,
    repetition.RepetitionPenalty,
    previous.Previous,
    banned.BannedPhrases,
    required.RequiredPhrases,
]


def build_constraints(spec: Specification) -> Constraints:
    return Constraints(spec.vocabulary, [built for kind in _KINDS if (built := kind.build(spec))])
