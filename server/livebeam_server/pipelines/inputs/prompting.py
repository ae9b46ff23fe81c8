"""Makes the segments of a language model, which reads a prompt and has no source."""

from dataclasses import replace
from typing import cast

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.messages import Ready, Segment
from livebeam_server.models.chat.templates import Template, filled
from livebeam_server.pipelines.request import Request
from livebeam_server.search.steering import Steering
from livebeam_server.tokenizers import SavedTokenizer, Tokenizer

# A prefix's last word may be spelled in more tokens than the tokenizer gives it.
_PREFIX_SLACK = 32
_QUICK_CHARACTERS = 4000  # take a few milliseconds to tokenize


def is_slow_to_read(text: str, request: Request) -> bool:
    """A prompt cannot be tokenized in slices, so a long one needs a thread."""
    length = len(text) + len(request.system) + len(request.steering.prefix)
    return request.generates and length > _QUICK_CHARACTERS


def prompt_template(text: str, request: Request, model: Ready) -> Template:
    """For a text that is to be answered or continued."""
    described = model.card.language_model
    assert described
    if not request.chat:
        return (*described.raw_start, *described.parsed(text))
    template = described.chat_with_system if request.system else described.chat
    assert not isinstance(template, str)
    return template


def prompt_tokens(template: Template, text: str, system: str, tokenizer: Tokenizer) -> list[int]:
    tokens: list[int] = []
    saved = cast(SavedTokenizer, tokenizer)  # as every language model's is
    for run in filled(template, {"text": text, "system": system}):
        if isinstance(run, int):
            tokens.append(run)
        else:
            tokens += saved.encode_continuation(run) if tokens else saved.encode_target(run)
    return tokens


def prompted_segment(
    text: str, steering: Steering, request: Request, model: Ready, tokenizer: Tokenizer
) -> Segment:
    card, options = model.card, request.options
    assert card.language_model
    template = card.prompt(request.languages).template or prompt_template(text, request, model)
    prompt = prompt_tokens(template, text, request.system, tokenizer)
    if not prompt or max(prompt) >= model.source_vocabulary_size:
        most = model.source_vocabulary_size - 1
        message = f"text must make one or more tokens, with ids from 0 to {most}"
        raise RequestError(Reason.INVALID_FIELD, message, "text")
    room = card.language_model.context - len(prompt)
    if steering.prefix:
        room -= len(tokenizer.encode_target(steering.prefix)) + _PREFIX_SLACK
    if len(prompt) <= card.max_source_tokens and room < max(options.min_tokens, 1):
        message = (
            f"the prompt{' and the prefix leave' if steering.prefix else ' leaves'} room for"
            f" {max(room, 0)} of the model's {card.language_model.context} tokens, and the output"
            f" needs {max(options.min_tokens, 1)}"
        )
        raise RequestError(Reason.TOO_LARGE, message, "text")
    return Segment(
        source=NO_SOURCE,
        options=replace(options, max_tokens=room) if 0 < room < options.max_tokens else options,
        steering=replace(steering, one_line=bool(request.languages), verbatim=request.generates),
        prompt=tuple(prompt),
        watched=request.watched,
        traced=request.traced,
        deadline=request.deadline,
    )
