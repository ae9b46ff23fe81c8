"""OpenAI's chat completions and text completions, whole or as server-sent events.

A stream's first choice gets text as it settles. The rest is known only when the search ends: the
other choices, and each token's log-probability.
"""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import aclosing
from itertools import accumulate
from typing import Any, NamedTuple

from livebeam.gateway.adapters.completion_options import Options
from livebeam.gateway.adapters.fields import Fields, Warnings, in_the_callers_words, text_at_rank
from livebeam.gateway.adapters.openai import EVENTS, LAST_EVENT, event
from livebeam.gateway.body import Body, invalid_field
from livebeam.gateway.relay import Answer
from livebeam.gateway.upstream import REQUEST_ID, Metadata, Upstream
from livebeam.v1.decoding_pb2 import FinishedHypothesis, Result, Token

_LEAST_LOG_PROBABILITY = -9999.0  # JSON has no infinity


async def chat(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    # A long conversation is slow to check.
    completion = await asyncio.to_thread(_Chat, upstream, Fields(body), metadata)
    async with aclosing(completion.answer()) as pieces:
        async for piece in pieces:
            yield piece


def complete(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    return _TextCompletion(upstream, Fields(body), metadata).answer()


class _Choice(NamedTuple):
    text: str
    tokens: list[Token]
    finish_reason: str


class _Completion(ABC):
    """A subclass takes its own fields, and then calls this to take the rest."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    prompt_field: str

    prompts: list[str]
    has_logprobs: bool
    echoes = False

    def __init__(self, upstream: Upstream, fields: Fields, metadata: Metadata) -> None:
        self._client, self._metadata = upstream.client, metadata
        self._is_streamed = fields.take("stream", bool)
        self._streams_usage = fields.nested("stream_options").take("include_usage", bool)
        options = Options(fields)
        self.keywords = options.keywords
        self.keywords["model"] = self.keywords.get("model") or upstream.settings.model
        self.translates = bool(self.keywords.keys() & {"source_language", "target_language"})
        self._names = options.their_names | dict.fromkeys(("text", "texts"), self.prompt_field)
        self.warnings = Warnings(metadata)
        self._usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        self._head = {
            "id": f"{self.id_prefix}-{metadata[REQUEST_ID]}",
            "object": self.chunk_object if self._is_streamed else self.whole_object,
            "created": int(time.time()),
            "model": self.keywords["model"] or "",  # a result says, if the request does not
        }

    @abstractmethod
    def whole_text(self, text: str) -> Body:
        """The fields that hold a choice's text."""

    @abstractmethod
    def streamed_text(self, text: str, *, is_first: bool) -> Body:
        """Those that hold a piece of it."""

    @abstractmethod
    def logprobs(self, tokens: Sequence[Token]) -> Body: ...

    def answer(self) -> Answer:
        return self._streamed() if self._is_streamed else self._whole()

    async def _whole(self) -> Answer:
        with in_the_callers_words(self._names):
            response = await self._client.translate_all(
                self.prompts, metadata=self._metadata, **self.keywords
            )

        def written() -> str:
            choices: list[Body] = []
            for prompt, one in zip(self.prompts, response.translations, strict=True):
                for choice in self._choices(one.text, one.results, len(choices)):
                    text = self.whole_text(prompt * self.echoes + choice.text)
                    choices.append(self._ended(len(choices), text, choice))
            rest = {"choices": choices, "usage": self._usage} | self.warnings.report()
            return json.dumps(self._head | rest)

        text = await asyncio.to_thread(written)
        yield self.warnings.headers()
        yield text

    async def _streamed(self) -> Answer:
        yield EVENTS
        if not self._head["model"]:
            self._head["model"] = await self._first_model()
        first = 0  # the index of this prompt's first choice
        for number, prompt in enumerate(self.prompts, 1):
            results, echo, is_first = [], prompt * self.echoes, True
            with in_the_callers_words(self._names):
                async with self._client.stream(
                    prompt, metadata=self._metadata, detail="settled", **self.keywords
                ) as stream:
                    async for update in stream:
                        results += [update.result] if update.result else []
                        if update.settled or is_first:
                            yield self._piece(first, echo * is_first + update.settled, is_first)
                            is_first = False
            choices = self._choices(stream.text, results, first)
            for rank, ended in enumerate(choices):
                if rank:  # apart from the log-probabilities, or OpenAI's client counts them twice
                    yield self._piece(first + rank, echo + ended.text, is_first=True)
                piece = self.streamed_text("", is_first=False)
                is_last = (number, rank + 1) == (len(self.prompts), len(choices))
                extra = self.warnings.report() if is_last else {}
                yield self._chunk(self._ended(first + rank, piece, ended), **extra)
            first += len(choices)
        if self._streams_usage:
            yield event(self._head | {"choices": [], "usage": self._usage})
        yield LAST_EVENT

    async def _first_model(self) -> str:
        """The one that generates for a request which names none."""
        models = (await self._client.describe(metadata=self._metadata)).models
        return next((one.name for one in models if one.generates and not self.translates), "")

    def _choices(self, text: str, results: Sequence[Result], index: int) -> list[_Choice]:
        """One prompt's, which it also accounts for. Only a translation has several results."""
        self._head["model"] = self._head["model"] or results[0].text_options.model
        choices, written = [], 0
        is_plain = self.keywords.get("input_format", "text") == "text"
        for rank in range(max(len(one.hypotheses) for one in results) if is_plain else 1):
            parts = [one.hypotheses[rank if rank < len(one.hypotheses) else 0] for one in results]
            tokens = [token for part in parts if self.has_logprobs for token in _shown(part)]
            reason = "length" if any(part.truncated for part in parts) else "stop"
            choices.append(_Choice(text_at_rank(text, results, rank), tokens, reason))
            written += sum(len(part.tokens) for part in parts)
        read = sum(result.source_token_count for result in results)
        for name, count in zip(self._usage, (read, written, read + written), strict=True):
            self._usage[name] += count
        self.warnings.extend((one for result in results for one in result.warnings), index=index)
        return choices

    def _ended(self, index: int, text: Body, choice: _Choice) -> Body:
        logprobs = self.logprobs(choice.tokens) if self.has_logprobs else None
        return {"index": index, **text, "logprobs": logprobs, "finish_reason": choice.finish_reason}

    def _piece(self, index: int, text: str, is_first: bool) -> str:
        piece = self.streamed_text(text, is_first=is_first)
        return self._chunk({"index": index, **piece, "logprobs": None, "finish_reason": None})

    def _chunk(self, choice: Body, **extra: Any) -> str:
        usage = {"usage": None} if self._streams_usage else {}
        return event(self._head | {"choices": [choice]} | usage | extra)


class _Chat(_Completion):
    id_prefix, prompt_field = "chatcmpl", "messages"
    whole_object, chunk_object = "chat.completion", "chat.completion.chunk"

    def __init__(self, upstream: Upstream, fields: Fields, metadata: Metadata) -> None:
        given = enumerate(fields.required("messages", list))
        messages = [_message(one, f"messages[{index}]") for index, one in given]
        self.has_logprobs = bool(fields.take("logprobs", bool))
        super().__init__(upstream, fields, metadata)
        if self.translates:
            self.prompts = [messages[-1]["content"]]
        else:
            self.prompts, self.keywords["messages"] = [""], messages

    def whole_text(self, text: str) -> Body:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def streamed_text(self, text: str, *, is_first: bool) -> Body:
        return {"delta": ({"role": "assistant"} if is_first else {}) | {"content": text}}

    def logprobs(self, tokens: Sequence[Token]) -> Body:
        content = [
            {
                "token": token.text,
                "logprob": _log_probability(token),
                "bytes": list(token.text.encode()),
                "top_logprobs": [],
            }
            for token in tokens
        ]
        return {"content": content, "refusal": None}


class _TextCompletion(_Completion):
    id_prefix, prompt_field = "cmpl", "prompt"
    whole_object = chunk_object = "text_completion"

    def __init__(self, upstream: Upstream, fields: Fields, metadata: Metadata) -> None:
        if not (prompts := fields.strings("prompt")):
            raise fields.invalid("prompt", "is required")
        rivals = fields.take("logprobs", int)
        self.prompts, self.has_logprobs = prompts, rivals is not None
        self.echoes = bool(fields.take("echo", bool))
        if self.echoes and self.has_logprobs:
            raise fields.invalid("echo", "is not supported with logprobs: see /v1/likelihood")
        super().__init__(upstream, fields, metadata)
        if not self.translates:
            self.keywords.setdefault("raw", True)
            self.keywords.setdefault("generate", None if self.keywords["model"] else True)
        if rivals:
            self.warnings.add("NO_TOP_LOGPROBS", "logprobs has only the tokens that were chosen")

    def whole_text(self, text: str) -> Body:
        return {"text": text}

    def streamed_text(self, text: str, *, is_first: bool) -> Body:
        return {"text": text}

    def logprobs(self, tokens: Sequence[Token]) -> Body:
        texts = [token.text for token in tokens]
        return {
            "tokens": texts,
            "token_logprobs": [_log_probability(token) for token in tokens],
            "top_logprobs": None,
            "text_offset": list(accumulate(map(len, texts), initial=0))[:-1],
        }


def _message(given: Any, place: str) -> dict[str, str]:
    """Clients send earlier answers back whole, so a field that the model never reads is let by."""
    fields = _object(given, place)
    for name in ("tool_calls", "function_call", "audio"):
        if fields.left.get(name):
            raise fields.invalid(name, "is not supported: leave it out")
    role = fields.required("role", str)
    if not isinstance(fields.left.get("content"), list):
        return {"role": role, "content": fields.take("content", str) or ""}
    texts = []
    for index, one in enumerate(fields.left["content"]):
        part = _object(one, f"{place}.content[{index}]")
        texts.append(part.take(part.one_of("type", ("text", "refusal")), str) or "")
    return {"role": role, "content": "\n".join(texts)}


def _object(given: Any, place: str) -> Fields:
    if not isinstance(given, dict):
        raise invalid_field(f"{place} must be an object", place)
    return Fields(given, place)


def _shown(hypothesis: FinishedHypothesis) -> list[Token]:
    """Without the end token, or those of a stop string."""
    tokens = list(hypothesis.tokens)
    while tokens and not (tokens[-1].text or hypothesis.truncated):
        tokens.pop()
    return tokens


def _log_probability(token: Token) -> float:
    return max(token.log_probability, _LEAST_LOG_PROBABILITY)
