"""Turns a segment into a task with a price, or says why that cannot be done."""

import time
import zlib

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource, TokenSource
from livebeam_server.engine.entry import Entry, Room
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Segment
from livebeam_server.engine.sharing import shareable
from livebeam_server.models.card import Card
from livebeam_server.search.constraint import Constraints
from livebeam_server.search.constraints import build_constraints
from livebeam_server.search.demand import demand_of
from livebeam_server.search.kinds import searches_for
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.specification import Specification
from livebeam_server.search.spelling import continuation_of, spelled_after
from livebeam_server.search.task import Probe, Task


def prepare(entry: Entry, loaded: LoadedModel) -> None:
    """Called again at each step that finds no room for it."""
    segment, cache = entry.segment, loaded.cache
    if segment.deadline <= time.monotonic():
        raise RequestError(Reason.DEADLINE_EXCEEDED, "the deadline has passed")
    if not entry.searches:
        entry.task = task = _task_for(segment, loaded)
        demand = demand_of(task.options)
        entry.price = Room(demand.rows, cache.price(segment.source, task.uncounted_tokens, demand))
        entry.searches = searches_for(task)
    entry.shared = cache.prompts.in_use(shareable(segment))


def _task_for(segment: Segment, loaded: LoadedModel) -> Task:
    if segment.given_output is not None:
        return _likelihood_task(segment, segment.given_output, loaded)
    card = loaded.card
    spec = Specification(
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
    )
    constraints = build_constraints(spec)
    opening = [token for constraint in constraints.members for token in constraint.opening]
    return Task(
        segment.options,
        constraints,
        segment.prompt,
        opening=opening,
        opening_length=min(len(opening), len(segment.forced_start)),
        traced=segment.traced,
        probe=_probe(segment, card),
        source_digest=_digest(segment) if segment.options.temperature else 0,
    )


def _digest(segment: Segment) -> int:
    if isinstance(segment.source, AudioSource):
        return zlib.crc32(segment.source.pcm)
    tokens = segment.source.tokens if isinstance(segment.source, TokenSource) else ()
    return zlib.crc32(repr([*map(int, (*tokens, *segment.prompt))]).encode())


def _most_tokens(segment: Segment, loaded: LoadedModel) -> int:
    """In an output. A language model's must fit its context, together with the prompt."""
    model, most = loaded.card.language_model, loaded.card.max_output_tokens
    if speech := loaded.card.speech:
        return speech.positions - len(segment.prompt)
    return min(most, model.context - len(segment.prompt)) if model else most


def _probe(segment: Segment, card: Card) -> Probe | None:
    if not card.speech:
        return None
    languages = [token for token in card.speech.languages.values() if token is not None]
    language = segment.prompt[-1 - len(card.speech.task)] if languages else None
    return Probe(card.start_token, card.speech.no_speech_token, languages, language)


def _likelihood_task(segment: Segment, output: str | tuple[int, ...], loaded: LoadedModel) -> Task:
    card, size = loaded.card, loaded.vocabulary.size
    if isinstance(output, str):
        field, spelled = "translation", _spelled(output, segment, loaded)
        tokens = [*segment.forced_start, *spelled, card.end_tokens[0]]
    else:
        field, tokens = "token_ids", list(output)
    if len(tokens) > (most := _most_tokens(segment, loaded)):
        message = f"{field} must have from 1 to {most} tokens, not {len(tokens)}"
        raise RequestError(Reason.TOO_LARGE, message, field)
    if not tokens or min(tokens) < 0 or max(tokens) >= size:
        message = f"{field} must make one or more tokens, with ids from 0 to {size - 1}"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    if set(tokens[:-1]) & set(card.end_tokens):
        raise RequestError(Reason.INVALID_FIELD, f"{field} goes on after an end token", field)
    options = SearchOptions(beam_width=1, max_tokens=len(tokens))
    unconstrained = Constraints(loaded.vocabulary)
    return Task(options, unconstrained, segment.prompt, opening=tokens, opening_is_whole=True)


def _spelled(output: str, segment: Segment, loaded: LoadedModel) -> list[int]:
    if not loaded.card.language_model:
        return loaded.tokenizer.encode_target(output)
    if segment.steering.verbatim:
        return continuation_of(output, loaded.tokenizer, loaded.vocabulary)
    return spelled_after(segment.prompt, output, loaded.tokenizer, loaded.vocabulary)
