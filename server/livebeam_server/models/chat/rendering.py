"""The process that renders chats, as transformers does, but with no control token from a text.

Jinja's sandbox keeps a template from Python's objects, and the process's limits bound its work.
"""

import json
import re
import resource
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.model_files import first_line
from livebeam_server.models.chat.sandbox import MOST_SECONDS, Chat, too_costly
from livebeam_server.models.chat.templates import ChatTemplate, Template

_MEMORY_BYTES = 512 << 20
_MOST_ADDED = 100_000  # characters that a template may write, beyond twice those that it is given
# These mark the assistant's turns for training, and write nothing.
_GENERATION_TAG = re.compile(r"(\{%-?\s*(?:end)?)generation(\s*-?%\})")
_TAG = re.compile(r"(<[^<>\s]{1,64}>|\[[^\[\]\s]{1,64}\])")
_QUOTED_WORD = re.compile(r"""(?<=["'])/?\w+(?=["'])""")
# Control tokens that a model writes within its turn, and that its earlier answers may so hold.
_WITHIN_AN_ANSWER = re.compile(r"[<\[]/?(think|thinking|thought|tool_call)[>\]]", re.IGNORECASE)
_FIRST_STAND_IN = 0x10F000  # for private use
_TRACER = "73914628501937"  # digits, which no filter alters

Variables = dict[str, Any]


class _OutOfTime(BaseException):
    """Jinja would take an Exception for the template's own."""


class Renderer:
    """The template reads a chat's real texts, so that its branches go as they should.

    Where a text could be a part of a control token's name, it also reads a disguised chat, in which
    such characters have stand-ins. If that gives other control tokens, the disguised one holds.
    """

    def __init__(self, template: ChatTemplate) -> None:
        self._special_tokens, self._controls = template.special_tokens, template.controls
        self._jinja = _compiled(template.source)
        names = self._controls.tokens
        self._all_names = "\0".join(names)
        characters = sorted(set(map(ord, self._all_names)))
        self._stand_ins = {one: _FIRST_STAND_IN + at for at, one in enumerate(characters)}
        self._originals = {stand_in: one for one, stand_in in self._stand_ins.items()}
        edges = {ord(name[at]) for name in names for at in (0, -1)}
        self._edge_stand_ins = {one: self._stand_ins[one] for one in edges}
        # A template may look for these in a text, so they are never disguised.
        own = [*_TAG.findall(template.source), *_QUOTED_WORD.findall(template.source)]
        self._keywords = {one for one in own if not self._controls.pattern.search(one)}

    def render(self, chat: Chat) -> Template:
        given = _variables(chat)
        text = self._text(given)
        self._check_none_is_left_out(given, text)
        real = self._controls.parsed(text)
        if chat.is_trusted or (disguised := _with_each_text(self._disguised, given)) == given:
            return real
        safe = self._controls.parsed(self._text(disguised))
        is_plain = _with_each_text(self._without_names, given) == given
        if is_plain and _controls_in(real) == _controls_in(safe):
            return real
        return tuple(
            one.translate(self._originals) if isinstance(one, str) else one for one in safe
        )

    def _text(self, given: Variables) -> str:
        defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
        text = self._jinja.render({**self._special_tokens, **defaults, **given})
        if len(text) > _MOST_ADDED and len(text) > _MOST_ADDED + 2 * len(json.dumps(given)):
            raise jinja2.TemplateError(f"it writes over {_MOST_ADDED} characters of its own")
        # Some templates have no such switch, and always open a thought.
        is_open = given.get("enable_thinking") is False and text.rstrip().endswith("<think>")
        return f"{text}\n</think>\n\n" if is_open else text

    def _check_none_is_left_out(self, given: Variables, text: str) -> None:
        """Some templates pass over a role that they do not know, without a word."""
        latest = {message["role"]: message for message in given["messages"]}
        latest.pop("assistant", None)
        for role, message in latest.items():
            if message["content"].strip() not in text:  # it may only have been rewritten
                traced = message | {"content": message["content"] + _TRACER}
                messages = [traced if one is message else one for one in given["messages"]]
                if _TRACER not in self._text(given | {"messages": messages}):
                    raise jinja2.TemplateError(f"it leaves out the text of the {role} message")

    def _disguised(self, text: str, is_answer: bool) -> str:
        if (
            (core := text.strip())
            and core in self._all_names
            and not self._is_kept(core, is_answer)
        ):
            return text.translate(self._stand_ins)  # the template might write the name's edges
        return "".join(
            part if self._is_kept(part, is_answer) else part.translate(self._edge_stand_ins)
            for part in _TAG.split(text)
        )

    def _without_names(self, text: str, is_answer: bool) -> str:
        return self._controls.pattern.sub(lambda f: f[0] * self._is_kept(f[0], is_answer), text)

    def _is_kept(self, tag: str, is_answer: bool) -> bool:
        return tag in self._keywords or bool(is_answer and _WITHIN_AN_ANSWER.fullmatch(tag))


def _variables(chat: Chat) -> Variables:
    try:
        own = json.loads(chat.variables or "{}")
        json.dumps(own, ensure_ascii=False).encode()  # which refuses a lone surrogate
    except (ValueError, RecursionError) as error:
        message = f"template_variables is not JSON: {first_line(error)}"
        raise RequestError(Reason.INVALID_FIELD, message, "template_variables") from None
    if not isinstance(own, dict) or "messages" in own:
        message = 'template_variables must be a JSON object, without the key "messages"'
        raise RequestError(Reason.INVALID_FIELD, message, "template_variables")
    if chat.thinking is not None:  # publishers have two names for it
        own = {"enable_thinking": chat.thinking, "thinking": chat.thinking} | own
    return {**own, "messages": [{"role": role, "content": text} for role, text in chat.messages]}


def _with_each_text(change: Callable[[str, bool], str], given: Variables) -> Variables:
    """change: takes a text, and whether it is an earlier answer."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {changed(key): changed(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value, False) if isinstance(value, str) else value

    messages = [
        one | {"content": change(one["content"], one["role"] == "assistant")}
        for one in given["messages"]
    ]
    return {name: messages if name == "messages" else changed(one) for name, one in given.items()}


def _controls_in(template: Template) -> list[int]:
    return [part for part in template if isinstance(part, int)]


@lru_cache(maxsize=16)
def _compiled(source: str) -> jinja2.Template:
    """With the settings and helpers that transformers gives a template."""

    def refuse(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals |= {
        "raise_exception": refuse,
        "strftime_now": lambda format: time.strftime(format),
    }
    environment.filters["tojson"] = lambda value, ensure_ascii=False, **settings: json.dumps(
        value, ensure_ascii=ensure_ascii, **settings
    )
    return environment.from_string(_GENERATION_TAG.sub(r"\1with\2", source))


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    """The second timer ends the process, for work in C that the first cannot interrupt."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    signal.setitimer(signal.ITIMER_PROF, seconds + 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def _interrupt(*_: object) -> NoReturn:
    raise _OutOfTime


def _serve(channel: Channel) -> None:
    signal.signal(signal.SIGVTALRM, _interrupt)
    for kind, most in {resource.RLIMIT_CORE: 0, resource.RLIMIT_AS: _MEMORY_BYTES}.items():
        with suppress(ValueError):  # the limit is lower already, or macOS has no such limit
            resource.setrlimit(kind, (most, most))
    template: Any = None
    renderer = None
    while True:
        news, chat, seconds = channel.receive()
        if news:
            template, renderer = news, None
        outcome: Template | RequestError
        try:
            with _within(MOST_SECONDS):
                renderer = renderer or Renderer(template)
            with _within(seconds):
                outcome = renderer.render(chat)
        except (_OutOfTime, MemoryError):
            outcome = too_costly()
        except RequestError as error:
            outcome = error
        except Exception as error:  # a template can cause any kind
            message = f"the model's chat template fails: {first_line(error)[:200]}"
            outcome = RequestError(Reason.INVALID_FIELD, message, "messages")
        channel.send(outcome)


if __name__ == "__main__":
    serve_parent(_serve)
