"""The pipeline of a language model that answers a text, or continues it."""

from collections.abc import Iterator
from dataclasses import replace

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.messages import Found, Segment
from livebeam_server.models.chat.templates import Template
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput, held_back
from livebeam_server.pipelines.request import Request, check_all_used, check_tokens, requiring
from livebeam_server.search.options import Steering
from livebeam_server.text.annotation import decoded
from livebeam_server.text.splitting import is_blank
from livebeam_server.tokenizers import Tokenizer

# A prefix's last word may be spelled in more tokens than the tokenizer gives it.
_PREFIX_SLACK = 32


def generate(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    if request.given_output is not None or not is_blank(text):
        yield _Answer(text, request, lanes[request.text_options.model])


class _Answer(SegmentOutput):
    """Generated text keeps all its white space."""

    def __init__(self, text: str, request: Request, lane: Lane) -> None:
        span, engine = (0, len(text)), lane.engine
        check_all_used(request.segment_prefixes.keys() - {span})
        self._text, self._previous = text, request.steering.previous
        self._terms = request.glossary.terms_in(text)
        steering = replace(
            requiring(self._terms, request.steering),
            prefix=request.segment_prefixes.get(span, request.steering.prefix),
            verbatim=True,
        )
        segment = prompted_segment(
            _template(text, request, engine), text, steering, request, engine
        )
        request.check(segment, engine.ready.card)
        super().__init__(segment, span, lane)
        # An answer's first space is SentencePiece's own, where that gives every text one.
        self._own_space = b" " * (not request.text_options.raw and _adds_space(engine.tokenizer))

    async def read(self, found: Found) -> Result:
        result = await super().read(found)
        result.glossary_terms = list(dict.fromkeys(term.source for term in self._terms))
        return result

    def _starts(self, outputs: list[bytes]) -> tuple[list[str], int]:
        texts = [one.removeprefix(self._own_space).decode(errors="ignore") for one in outputs]
        return texts, min(map(len, texts), default=0)

    def _traced_text(self, output: bytes, *, whole: bool) -> str:
        return self._starts([output])[0][0]

    async def _token_texts(self, tokens: list[int]) -> list[str]:
        pieces = self._pieces(tokens)
        first = next((at for at, piece in enumerate(pieces) if piece), 0)
        pieces[first] = pieces[first].removeprefix(self._own_space)
        return decoded(pieces)

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        hypothesis = super()._hypothesis(found, rank, texts)
        if found.required_lengths:
            return held_back(hypothesis, self._text, self._previous, found.required_lengths[rank])
        return hypothesis


def _template(text: str, request: Request, engine: Engine) -> Template:
    model, asked = engine.ready.card.language_model, request.text_options
    assert model
    if asked.raw:
        return (*model.raw_start, *model.parsed(text))
    template = model.chat_with_system if asked.system else model.chat
    assert not isinstance(template, str)
    return template


def prompted_segment(
    template: Template, text: str, steering: Steering, request: Request, engine: Engine
) -> Segment:
    """A language model's, which reads a prompt and has no source."""
    card, options, tokenizer = engine.ready.card, request.options, engine.tokenizer
    assert card.language_model
    system = request.text_options.system
    prompt = tuple(card.language_model.prompt_tokens(template, text, system, tokenizer))
    check_tokens(prompt, engine.ready.source_vocabulary_size)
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
    segment = request.segment(NO_SOURCE, steering, prompt)
    if 0 < room < options.max_tokens:
        return replace(segment, options=replace(options, max_tokens=room))
    return segment


def _adds_space(tokenizer: Tokenizer) -> bool:
    return any(tokenizer.pieces[token][:1] == b" " for token in tokenizer.encode_target("a")[:1])
