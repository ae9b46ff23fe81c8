"""Turns a segment into a task with its needs, and says what an ended task found."""

import time
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource, TokenSource
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Found, Segment
from livebeam_server.engine.queue import Entry, Resources
from livebeam_server.models.card import Card
from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.choices.search import ChoiceSearch, ExhaustiveChoiceSearch, most_rows
from livebeam_server.search.choices.tree import ChoiceTree
from livebeam_server.search.constraints import build_constraints
from livebeam_server.search.constraints.stop import StopStrings
from livebeam_server.search.exhaustive import ExhaustiveSearch
from livebeam_server.search.groups import GroupSearch
from livebeam_server.search.language import LanguageDetection
from livebeam_server.search.options import WIDEST_PLAIN_BEAM, SearchOptions, demand_of
from livebeam_server.search.prefill import Prefill
from livebeam_server.search.protocol import Search
from livebeam_server.search.reports import Finished, StopReason
from livebeam_server.search.sampling import Sampling
from livebeam_server.search.specification import Specification
from livebeam_server.search.task import Probe, Task, Transduction
from livebeam_server.search.transducer import TransducerSearch, most_steps
from livebeam_server.search.wide import WideBeamSearch
from livebeam_server.speech.word_times import Timer, frame_times
from livebeam_server.text.words import STOPS, WORD


def prepare(entry: Entry, loaded: LoadedModel) -> None:
    """Called again at each step that finds no room for it."""
    segment, cache = entry.segment, loaded.cache
    if segment.deadline <= time.monotonic():
        raise RequestError(Reason.DEADLINE_EXCEEDED, "the deadline has passed")
    if not entry.searches:
        entry.task = task = _task_for(segment, loaded, entry.compiled)
        searches, demand = _searches_for(task, segment), demand_of(task.options)
        if task.choices and issubclass(searches[-1], ChoiceSearch):
            most = task.choices.total_tokens + task.prefilled_length
            rows, total_rows = min(most_rows(task.options), most), min(demand.total_rows, most)
            demand = demand._replace(rows=rows, total_rows=total_rows)
        if task.transduction:
            steps = most_steps(task.transduction.frames, task.options.max_tokens)
            demand = demand._replace(total_rows=demand.rows * steps)
        slots = cache.slots_needed(segment.source, task.uncounted_tokens, demand)
        entry.need, entry.searches = Resources(demand.rows, slots), searches
        entry.stops = next((one for one in task.constraints if isinstance(one, StopStrings)), None)
    entry.shared = cache.prompts.in_use(segment.shareable_prompt)


def _searches_for(task: Task, segment: Segment) -> list[type[Search]]:
    """In order. To add a kind of search, write its file and name it here."""
    searches: list[type[Search]] = [Prefill] if task.prefilled or len(task.prompt) > 1 else []
    if not task.prefilled_is_whole:
        searches.append(_kind(task, segment))
    return [LanguageDetection, *searches] if task.probe else searches


def _kind(task: Task, segment: Segment) -> type[Search]:
    options, steering = task.options, segment.steering
    if task.transduction:
        return TransducerSearch
    if options.exhaustive:
        return ExhaustiveChoiceSearch if task.choices else ExhaustiveSearch
    if options.temperature:
        return Sampling
    if options.beam_groups > 1:
        return GroupSearch
    if task.choices:
        return ChoiceSearch
    # Where phrases are required, a candidate's sum does not say whether it gets into the beam.
    is_by_sum = not (steering.required_phrases or steering.glossary_targets or steering.stand_ins)
    return WideBeamSearch if options.beam_width > WIDEST_PLAIN_BEAM and is_by_sum else BeamSearch


def specification(segment: Segment, loaded: LoadedModel, compiled: Any = None) -> Specification:
    card = loaded.card
    return Specification(
        options=segment.options,
        steering=segment.steering,
        vocabulary=loaded.vocabulary,
        tokenizer=loaded.tokenizer,
        max_output_tokens=_most_tokens(segment, loaded),
        forced_start=segment.forced_start,
        forced_end=card.forced_end,
        banned_sequences=card.banned_sequences,
        prompt=segment.prompt if card.language_model else (),
        never_first=card.speech.never_first if card.speech else (),
        starts_with_space=bool(card.speech),
        compiled=compiled,
    )


def _task_for(segment: Segment, loaded: LoadedModel, compiled: Any) -> Task:
    card, spec = loaded.card, specification(segment, loaded, compiled)
    if segment.given_output is not None:
        return _likelihood_task(segment, segment.given_output, spec, card)
    constraints = build_constraints(spec)
    prefilled = [token for constraint in constraints for token in constraint.prefilled]
    choices = compiled if isinstance(compiled, ChoiceTree) else None
    return Task(
        _fitted_to(choices, segment, loaded) if choices else segment.options,
        loaded.vocabulary,
        segment.prompt,
        constraints,
        prefilled=prefilled,
        prefilled_length=min(len(prefilled), len(segment.forced_start)),
        traced=segment.traced,
        probe=_probe(segment, card),
        transduction=_transduction(segment, card),
        source_digest=_digest(segment) if segment.options.temperature else 0,
        choices=choices,
        has_grammar=bool(compiled and not choices),
        clock=spec.clock,
    )


def _fitted_to(choices: ChoiceTree, segment: Segment, loaded: LoadedModel) -> SearchOptions:
    """So that it reserves no more of the cache than the list can take, or than there is."""
    options, forced = segment.options, len(segment.forced_start)
    choices.check_room(options.max_tokens - forced)
    budget = min(options.exhaustive_budget, loaded.cache.capacity // 2)
    return replace(options, max_tokens=forced + choices.longest, exhaustive_budget=budget)


def _digest(segment: Segment) -> int:
    if isinstance(segment.source, AudioSource):
        return zlib.crc32(segment.source.pcm)
    tokens = segment.source.tokens if isinstance(segment.source, TokenSource) else ()
    return zlib.crc32(repr([*map(int, (*tokens, *segment.prompt))]).encode())


def _most_tokens(segment: Segment, loaded: LoadedModel) -> int:
    """In an output. A language model's must fit its context, together with the prompt."""
    model, most = loaded.card.language_model, loaded.card.max_output_tokens
    if (speech := loaded.card.speech) and not speech.is_transducer:
        return speech.positions - len(segment.prompt)
    return min(most, model.context - len(segment.prompt)) if model else most


def _probe(segment: Segment, card: Card) -> Probe | None:
    if not card.speech or card.speech.is_transducer:
        return None
    languages = [token for token in card.speech.languages.values() if token is not None]
    language = segment.prompt[-1 - len(card.speech.task)] if languages else None
    return Probe(card.start_token, card.speech.no_speech_token, languages, language)


def _transduction(segment: Segment, card: Card) -> Transduction | None:
    if not ((speech := card.speech) and speech.is_transducer):
        return None
    likely = segment.steering.likely_words
    return Transduction(segment.source.cost, speech.row_seconds, speech.durations, likely)


def _likelihood_task(
    segment: Segment, output: str | tuple[int, ...], spec: Specification, card: Card
) -> Task:
    size = spec.vocabulary.size
    if isinstance(output, str):
        field, spelled = "translation", spec.spelled(output)
        tokens = [*segment.forced_start, *spelled, card.end_tokens[0]]
    else:
        field, tokens = "token_ids", list(output)
    if len(tokens) > (most := spec.max_output_tokens):
        message = f"{field} must have from 1 to {most} tokens, not {len(tokens)}"
        raise RequestError(Reason.TOO_LARGE, message, field)
    if not tokens or min(tokens) < 0 or max(tokens) >= size:
        message = f"{field} must make one or more tokens, with ids from 0 to {size - 1}"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    if set(tokens[:-1]) & set(card.end_tokens):
        raise RequestError(Reason.INVALID_FIELD, f"{field} goes on after an end token", field)
    options = SearchOptions(beam_width=1, max_tokens=len(tokens))
    return Task(options, spec.vocabulary, segment.prompt, prefilled=tokens, prefilled_is_whole=True)


def found_by(entry: Entry) -> Found:
    task = entry.task
    for constraint in task.constraints:
        if constraint.failure:
            raise constraint.failure
    if not (task.finished and task.stop_reason):
        raise _nothing_finished(task)
    best, choices = task.finished[: task.options.n_best], []
    if task.choices:
        chosen = list(islice(_chosen(task, task.choices), task.options.n_best))
        best, choices = [one for one, _ in chosen], [choice for _, choice in chosen]
    holds_back = entry.segment.steering.source_incomplete
    tree, times = entry.attention, []
    if tree and isinstance(entry.segment.source, AudioSource):
        timer, is_end = Timer(entry.segment.source), task.vocabulary.is_end
        for one in best:
            weights = tree.weights(task.prompt, one.tokens)
            times.append(timer.times(weights, ended=is_end[one.tokens[-1]]))
        tree = None
    elif task.transduction and isinstance(source := entry.segment.source, AudioSource):
        times = [frame_times(one.frames, task.transduction.frame_seconds, source) for one in best]
    texts = (task.vocabulary.text(one.tokens) for one in best)
    stops = list(map(entry.stops.found_in, texts)) if entry.stops else []
    is_stopped = any(stops[:1]) and not task.options.exhaustive
    return Found(
        hypotheses=best,
        required_lengths=[_required_length(one, task) for one in best if holds_back],
        stop_reason=StopReason.STOP_STRING if is_stopped else task.stop_reason,
        steps=task.steps,
        rows=task.rows,
        queue_seconds=entry.started - entry.arrived,
        search_seconds=time.monotonic() - entry.started,
        trace=task.trace,
        attention=[tree.of(task.prompt, one.tokens) for one in best] if tree else (),
        choices=choices,
        times=times,
        detected=task.detected,
        stops=stops,
    )


def _chosen(task: Task, choices: ChoiceTree) -> Iterator[tuple[Finished, tuple[int, str]]]:
    """Choices that have the same tokens all come, in the list's order. A sample takes the first."""
    for hypothesis in task.finished:
        places = choices.places_of(hypothesis.tokens[task.prefilled_length :])
        for place in places[:1] if task.options.temperature else places:
            yield hypothesis, choices.choice(place)


def _required_length(hypothesis: Finished, task: Task) -> int:
    """The shortest start of its text, in whole words, that still meets the constraints."""
    text = task.vocabulary.text(hypothesis.tokens).decode(errors="ignore").strip()
    ends = [0]
    for word in WORD.finditer(text):
        ends += [word.start() + len(word[0].rstrip(STOPS)), word.end()]
    place = bisect_left(ends, True, key=lambda end: task.accepts(text[:end].encode()))
    return ends[min(place, len(ends) - 1)]


def _nothing_finished(task: Task) -> RequestError:
    named = [demand for constraint in task.constraints for demand in constraint.demands]
    for name in ("min_tokens", "max_tokens"):
        named += [f"{name} {value}"] if (value := getattr(task.options, name)) else []
    message = f"the search found no output that meets all of these: {', '.join(named)}"
    return RequestError(Reason.UNSATISFIABLE, message)
