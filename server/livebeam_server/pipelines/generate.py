"""The pipeline of a language model that answers a text, or continues it."""

import asyncio
from collections.abc import Awaitable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from weakref import WeakKeyDictionary

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.messages import Found, Segment
from livebeam_server.models.chat.sandbox import Chat, Sandbox
from livebeam_server.models.chat.templates import ChatTemplate, Template
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput, held_back
from livebeam_server.pipelines.request import Request, check_all_used, check_tokens, requiring
from livebeam_server.search.options import Steering
from livebeam_server.text.annotation import decoded
from livebeam_server.text.settling import MOST_HELD_WORDS, Settler
from livebeam_server.text.splitting import is_blank
from livebeam_server.tokenizers import adds_space

# A prefix's last word may be spelled in more tokens than the tokenizer gives it.
_PREFIX_SLACK = 32
# A chat that is not rendered at once starts again in a second sandbox, out of the others' way.
_QUICK, _PATIENT = ((ThreadPoolExecutor(1), one) for one in (Sandbox(seconds=0.05), Sandbox()))
# A call has one chat there at a time, so that calls take turns.
_TURNS: WeakKeyDictionary[Lane, asyncio.Lock] = WeakKeyDictionary()


def generate(text: str, request: Request, lanes: Lanes) -> Iterator[SegmentOutput]:
    if request.given_output is not None or request.messages or not is_blank(text):
        yield _Answer(text, request, lanes[request.text_options.model])


class _Answer(SegmentOutput):
    """Generated text keeps all its white space."""

    def __init__(self, text: str, request: Request, lane: Lane) -> None:
        span, model = (0, len(text)), lane.engine.ready.card.language_model
        assert model
        check_all_used(request.segment_prefixes.keys() - {span})
        self._text, self._request, self._previous = text, request, request.steering.previous
        self._terms = request.glossary.terms_in(text)
        self._steering = replace(
            requiring(self._terms, request.steering),
            prefix=request.segment_prefixes.get(span, request.steering.prefix),
            verbatim=True,
        )
        super().__init__(None, span, lane)
        self._settler = Settler(MOST_HELD_WORDS * request.steering.source_incomplete)
        self._chat = None if request.text_options.raw else model.chat
        if not self._chat:
            self._set_prompt((*model.raw_start, *model.controls.parsed(text)))
        # An answer's first space is SentencePiece's own, where that gives every text one.
        self._own_space = b" " * bool(self._chat and adds_space(lane.engine.tokenizer))

    async def submit(self) -> None:
        if self._chat:
            async with _TURNS.setdefault(self.lane, asyncio.Lock()):
                self._set_prompt(await _rendered(self._chat, _chat_of(self._text, self._request)))
        await super().submit()

    def _set_prompt(self, template: Template) -> None:
        engine, request = self.lane.engine, self._request
        self.segment = prompted_segment(template, "", self._steering, request, engine)
        request.check(self.segment, engine.ready.card)

    async def read(self, found: Found) -> Result:
        result = await super().read(found)
        result.glossary_terms = list(dict.fromkeys(term.source for term in self._terms))
        return result

    def _starts(self, outputs: list[bytes]) -> tuple[list[str], int]:
        texts = [one.removeprefix(self._own_space).decode(errors="ignore") for one in outputs]
        return texts, min(map(len, texts), default=0)

    def _traced_text(self, output: bytes, *, whole: bool) -> str:
        return self._starts([output])[0][0]

    async def _token_texts(self, tokens: list[int], pieces: list[bytes]) -> list[str]:
        first = next((at for at, piece in enumerate(pieces) if piece), 0)
        pieces[first] = pieces[first].removeprefix(self._own_space)
        return decoded(pieces)

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        hypothesis = super()._hypothesis(found, rank, texts)
        if found.required_lengths:
            return held_back(hypothesis, self._text, self._previous, found.required_lengths[rank])
        return hypothesis


def _chat_of(text: str, request: Request) -> Chat:
    asked = request.text_options
    messages = [("system", asked.system)] * bool(asked.system) + [*request.messages]
    if not (request.messages and is_blank(text)):
        messages.append(("user", text))
    return Chat(tuple(messages), asked.template_variables, asked.thinking)


async def _rendered(template: ChatTemplate, chat: Chat) -> Template:
    def start(thread: Executor, sandbox: Sandbox) -> Awaitable[Template]:
        return asyncio.wrap_future(thread.submit(sandbox.render, template, chat))

    try:
        return await start(*_QUICK)
    except RequestError as error:
        if error.reason is not Reason.TOO_LARGE:
            raise
    return await start(*_PATIENT)


def prompted_segment(
    template: Template, text: str, steering: Steering, request: Request, engine: Engine
) -> Segment:
    """A language model's, which reads a prompt and has no source."""
    card, options, tokenizer = engine.ready.card, request.options, engine.tokenizer
    assert card.language_model
    prompt = tuple(card.language_model.prompt_tokens(template, text, tokenizer))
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
