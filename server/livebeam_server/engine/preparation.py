"""Turns a job's text into tokens and constraints, or says why that cannot be done."""

import math
import unicodedata
from dataclasses import dataclass

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Divide, Job
from livebeam_server.search.constraints.banned import BannedPhrases
from livebeam_server.search.constraints.forced import BannedSequences, ForcedTokens
from livebeam_server.search.constraints.phrase import Phrase
from livebeam_server.search.constraints.prefix import Ending, Prefix
from livebeam_server.search.constraints.previous import Previous
from livebeam_server.search.constraints.repetition import NoRepeatNgrams, RepetitionPenalty
from livebeam_server.search.constraints.required import RequiredPhrases
from livebeam_server.search.exhaustive import ROWS_A_STEP
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.steering import Constraint, Steering
from livebeam_server.search.task import Task
from livebeam_server.text.words import WholeWords, ends_sentence, fold

# A longer sentence is divided where that is allowed: models drop whole clauses from such sources,
# and the translation may not fit the default max_tokens.
DIVIDE_ABOVE_TOKENS = 160


@dataclass(slots=True)
class Prepared:
    source: list[int]
    unreadable: str
    task: Task
    rows: int  # the most that it adds to a step
    slots: int  # the most that it takes of the cache


def prepare(job: Job, loaded: LoadedModel) -> Prepared | Divide:
    card = loaded.card
    prompt = card.prompt(job.languages)
    tokens, unreadable = loaded.tokenizer.encode_source(prompt.text + job.source)
    source = [*prompt.tokens_before, *tokens, *prompt.tokens_after]
    comfortable = min(DIVIDE_ABOVE_TOKENS, card.max_source_tokens)
    if job.divisible and len(source) > comfortable and len(job.source) > 1:
        return Divide(math.ceil(1.25 * len(source) / comfortable))
    if len(source) > card.max_source_tokens:
        message = (
            f"text has {len(source)} tokens in one segment, and the model takes from 1 to"
            f" {card.max_source_tokens}. Shorten it, or let it be split."
        )
        raise RequestError(Reason.TOO_LARGE, message, "text")
    _check_tokens(source, loaded, "text")

    if job.dictation is None:
        options = job.options
        constraints, prefix_tokens = _constraints(job, loaded)
    else:
        output = _dictated_tokens(job, loaded)
        options = SearchOptions(beam_width=1, max_tokens=len(output))
        constraints, prefix_tokens = [ForcedTokens(output)], 0
    steering = Steering(loaded.vocabulary, constraints) if constraints else None

    rows = options.beam_width
    slots = len(source) + prefix_tokens + rows * options.max_tokens
    if options.exhaustive:
        rows, slots = max(rows, ROWS_A_STEP), slots + options.exhaustive_budget
    if slots > loaded.slots:
        name = "exhaustive_budget" if options.exhaustive else "max_tokens"
        message = (
            f"this search could need {slots} tokens of cache, and the server has {loaded.slots}."
            f" Lower beam_width or {name}."
        )
        raise RequestError(Reason.TOO_LARGE, message, name)
    return Prepared(source, unreadable, Task(options, steering, job.traced), rows, slots)


def _constraints(job: Job, loaded: LoadedModel) -> tuple[list[Constraint], int]:
    """In order of precedence. Also returns the most tokens that the prefix can take."""
    options, card, vocabulary = job.options, loaded.card, loaded.vocabulary
    constraints: list[Constraint] = []
    forced = card.prompt(job.languages).forced_start
    room = options.max_tokens - len(forced)
    if forced:
        constraints.append(ForcedTokens(forced))

    prefix, prefix_tokens = _tidy(job.prefix), 0
    if prefix:
        phrase = _spell(prefix, "prefix", loaded)
        # Its last word may be cut otherwise than the tokenizer would.
        prefix_tokens = len(phrase.tokens) + len(prefix.rpartition(" ")[2][-32:].encode())
        if (most := card.max_output_tokens - options.max_tokens) < prefix_tokens or room < 1:
            message = f"prefix may take {prefix_tokens} tokens, and max_tokens leaves it {most}"
            raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
        constraints.append(Prefix(phrase, _ending(job), vocabulary, len(forced)))
    if card.forced_end is not None:
        room -= 1
        constraints.append(ForcedTokens([card.forced_end], options.max_tokens - 1))
    sequences = [tokens for tokens in card.banned_sequences if len(tokens) > 1]
    unknown = loaded.tokenizer.unknown_token
    if options.ban_unknown and unknown is not None and unknown < vocabulary.size:
        sequences.append((unknown,))
    if sequences:
        constraints.append(BannedSequences(sequences))

    greedy = options.beam_width == 1 and not options.exhaustive
    if options.no_repeat_ngram_size:
        constraints.append(NoRepeatNgrams(options.no_repeat_ngram_size))
    if options.repetition_penalty != 1:
        constraints.append(RepetitionPenalty(options.repetition_penalty, on_logits=greedy))
    previous = loaded.tokenizer.encode_target(job.previous) if job.previous else []
    previous = [token for token in previous[: card.max_output_tokens] if token < vocabulary.size]
    if previous and options.previous_bias:
        constraints.append(Previous(Phrase(previous, vocabulary), options.previous_bias))

    # Each phrase, with the field that it came from.
    required = dict.fromkeys(map(_tidy, job.glossary_targets), "glossary")
    required |= dict.fromkeys(map(_tidy, job.required_phrases), "required_phrases")
    banned = list(map(_tidy, job.banned_phrases))
    _check_not_banned(banned, list(required), prefix)
    phrases = _phrases_to_require(required, prefix, room, loaded)
    if banned:
        holders = [p for p in phrases if any(fold(b) in fold(p.text.decode()) for b in banned)]
        spared = {token for phrase in holders for token in phrase.tokens}
        constraints.append(BannedPhrases(banned, vocabulary, spared))
    if phrases:
        width = None if options.exhaustive else options.beam_width
        constraints.append(RequiredPhrases(phrases, vocabulary, room + len(forced), width))
    return constraints, prefix_tokens


def _ending(job: Job) -> Ending:
    if len(job.prefix.strip().splitlines()) > 1:
        message = "prefix has a line break where the text starts no new segment"
        raise RequestError(Reason.UNSATISFIABLE, message, "prefix")
    if job.prefix_is_whole:
        return Ending.OUTPUT
    # After a sentence, a space must not oblige the model to invent another.
    more_to_say = job.prefix[-1].isspace() and not ends_sentence(job.prefix)
    return Ending.WORD if more_to_say else Ending.NOTHING


def _tidy(phrase: str) -> str:
    return " ".join(unicodedata.normalize("NFC", phrase).split())


def _spell(text: str, field: str, loaded: LoadedModel) -> Phrase:
    # In a byte-level vocabulary, only the output's first word comes without a space.
    tokens = loaded.tokenizer.encode_target(text if field == "prefix" else f" {text}")
    if len(tokens) > (most := loaded.card.max_output_tokens):
        message = f"{field} must have from 0 to {most} tokens, not {len(tokens)}"
        raise RequestError(Reason.TOO_LARGE, message, field)
    phrase = Phrase(
        [token for token in tokens if token < loaded.vocabulary.size], loaded.vocabulary
    )
    if phrase.text != text.encode():
        message = f"{field}: the model's vocabulary cannot spell {quoted(text)}"
        raise RequestError(Reason.UNSATISFIABLE, message, field)
    return phrase


def _check_not_banned(banned: list[str], required: list[str], prefix: str) -> None:
    for phrase in banned:
        pattern = WholeWords(fold(phrase))
        for role, text in [("the prefix", prefix), *(("the required", r) for r in required)]:
            if pattern.find(fold(text)):
                message = f"{quoted(phrase)} is banned, but {role} {quoted(text)} holds it"
                raise RequestError(Reason.UNSATISFIABLE, message, "banned_phrases")


def _phrases_to_require(
    required: dict[str, str], prefix: str, room: int, loaded: LoadedModel
) -> list[Phrase]:
    """Leaves out those that another one, or the prefix's whole words, already bring."""
    texts = []
    for text in required:
        holders = [prefix.rpartition(" ")[0], *(other for other in required if other != text)]
        if not any(map(WholeWords(text).find, holders)):
            texts.append(text)
    phrases = [_spell(text, required[text], loaded) for text in texts]
    if (needed := sum(len(phrase.tokens) for phrase in phrases)) > max(room, 0):
        message = (
            f"max_tokens leaves room for {max(room, 0)} tokens, and the required phrases take"
            f" {needed}: {', '.join(map(quoted, texts))}"
        )
        raise RequestError(Reason.UNSATISFIABLE, message, required[texts[-1]])
    return phrases


def _dictated_tokens(job: Job, loaded: LoadedModel) -> list[int]:
    card = loaded.card
    if isinstance(job.dictation, str):
        field, forced = "translation", card.prompt(job.languages).forced_start
        tokens = [*forced, *loaded.tokenizer.encode_target(job.dictation), card.end_tokens[0]]
    else:
        field, tokens = "token_ids", list(job.dictation or ())
    if len(tokens) > card.max_output_tokens:
        message = f"{field} must have from 1 to {card.max_output_tokens} tokens, not {len(tokens)}"
        raise RequestError(Reason.TOO_LARGE, message, field)
    _check_tokens(tokens, loaded, field)
    if set(tokens[:-1]) & set(card.end_tokens):
        raise RequestError(Reason.INVALID_FIELD, f"{field} goes on after an end token", field)
    return tokens


def _check_tokens(tokens: list[int], loaded: LoadedModel, field: str) -> None:
    size = (field == "text" and loaded.source_size) or loaded.vocabulary.size
    if not tokens or min(tokens) < 0 or max(tokens) >= size:
        message = f"{field} must make one or more tokens, with ids from 0 to {size - 1}"
        raise RequestError(Reason.INVALID_FIELD, message, field)
