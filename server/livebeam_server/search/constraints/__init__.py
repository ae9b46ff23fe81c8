"""One file for each kind of constraint. To add one, write its file and list it here."""

from collections.abc import Callable

from livebeam_server.search.constraint import Constraint
from livebeam_server.search.constraints import (
    banned,
    choices,
    continuing,
    forced,
    grammar,
    prefix,
    previous,
    repetition,
    required,
    speech,
    stop,
)
from livebeam_server.search.specification import Specification


def build_constraints(spec: Specification) -> list[Constraint]:
    """In order of precedence. Each raises RequestError if it cannot be met."""
    options, steering = spec.options, spec.steering
    if steering.restriction and steering.restriction.is_list:
        # It overrules the model's own rules, as a likelihood does.
        return [*[forced.ForcedStart(spec)] * bool(spec.forced_start), choices.Choices(spec)]
    has_grammar = bool(steering.restriction)  # which alone says where an output ends
    # What asks for it, and the constraint.
    kinds: list[tuple[object, Callable[[Specification], Constraint]]] = [
        (spec.forced_start, forced.ForcedStart),
        (spec.prefix, prefix.Prefix),
        (steering.prefix and steering.verbatim, continuing.VerbatimPrefix),
        (steering.one_line and not has_grammar, continuing.OneLine),
        (steering.prefix_tokens, speech.PrefixTokens),
        (spec.never_first and not (spec.prefix or steering.prefix_tokens), speech.NeverFirst),
        (spec.forced_end is not None and not has_grammar, forced.ForcedEnd),
        (has_grammar, grammar.Grammar),
        (spec.banned_sequences or options.ban_unknown, forced.BannedSequences),
        (options.no_repeat_ngram_size, repetition.NoRepeatNgrams),
        (options.repetition_penalty != 1, repetition.RepetitionPenalty),
        (steering.previous and options.previous_bias, previous.Previous),
        (steering.banned_phrases, banned.BannedPhrases),
        (spec.required, required.RequiredPhrases),
    ]
    built = [kind(spec) for is_asked_for, kind in kinds if is_asked_for]
    return [*built, stop.StopStrings(spec, built)] if steering.stop else built
