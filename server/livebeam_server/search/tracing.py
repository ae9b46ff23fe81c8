"""Observes a search, and records what became of each step's best candidates."""

import numpy as np

from livebeam_server.search.reports import Fate, Traced, TraceStep
from livebeam_server.search.state import Decision
from livebeam_server.search.task import Task


def trace_step(task: Task, beam: int, decision: Decision) -> None:
    """beam: the task's index."""
    beams, parents, candidates = decision.beams, decision.parents, decision.candidates
    fates = np.full(len(candidates.row), Fate.DROPPED)
    fates[decision.kept], fates[decision.finished] = Fate.KEPT, Fate.FINISHED
    near = (decision.rank < 2 * beams.width[beam]) | (fates != Fate.DROPPED)
    listed = np.flatnonzero(near & (parents.beam[candidates.row] == beam))
    own = candidates.take(listed)
    columns = {
        "parent": np.array(task.trace_places)[own.row - parents.beam.searchsorted(beam)],
        "token": own.token,
        "token_log_prob": own.token_log_prob,
        "log_prob": parents.log_prob[own.row] + own.token_log_prob,
        "score": own.sum / beams.divisors()[beam],
        "fate": fates[listed],
        "piece": task.vocabulary.pieces[own.token],
        "is_end": task.vocabulary.is_end[own.token],
    }
    traced = list(map(Traced, *[columns[name].tolist() for name in Traced._fields]))
    task.trace.append(TraceStep(int(beams.steps[beam]), traced))
    task.trace_places = np.flatnonzero(fates[listed] == Fate.KEPT).tolist()


def trace_merged(task: Task, candidates: list[Traced]) -> list[int]:
    """Records a step of several samples or groups. Returns each candidate's place in it.

    Those that have come the same way share a node, so that the trace stays a tree.
    """
    nodes: dict[tuple[int, int], Traced] = {}
    for one in sorted(candidates, key=lambda one: (one.fate == Fate.DROPPED, -one.score)):
        nodes.setdefault((one.parent, one.token), one)
    listed = sorted(nodes.values(), key=lambda one: -one.score)
    task.trace.append(TraceStep(task.steps, listed))
    places = {(one.parent, one.token): place for place, one in enumerate(listed)}
    return [places[one.parent, one.token] for one in candidates]


def trace_prefilled(task: Task) -> None:
    """Its newest token, as a step with one candidate."""
    token = task.prefilled[task.steps - 1]
    traced = Traced(
        parent=task.trace_places[0],
        token=token,
        token_log_prob=task.prefilled_log_probs[-1],
        log_prob=task.prefilled_log_prob,
        score=0.0,
        fate=Fate.KEPT,
        piece=task.vocabulary.pieces[token],
    )
    task.trace.append(TraceStep(task.steps, [traced]))
    task.trace_places = [0]
