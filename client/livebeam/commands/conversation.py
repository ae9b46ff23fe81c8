"""A conversation with a language model: its file, and its turns at a terminal."""

from __future__ import annotations

import json
import secrets
from typing import TYPE_CHECKING, Any

from livebeam.commands.reporting import report
from livebeam.files import FileError, display_name, read_text
from livebeam.sdk.errors import InvalidRequestError, TooLargeError

if TYPE_CHECKING:
    from collections.abc import Callable

    from livebeam import StreamOptions
    from livebeam.v1.decoding_pb2 import Result

CLEAR = "/clear"


def read_messages(path: str, encoding: str | None) -> list[dict[str, str]]:
    """A JSON list of them, an object that has one as "messages", or one on each line."""
    from livebeam.sdk.requests import chat_message  # which loads protobuf

    try:
        values = _json_values(read_text(path, encoding))
        given = values[0] if len(values) == 1 else values
        given = given.get("messages", values) if isinstance(given, dict) else given
        if not (isinstance(given, list) and given):
            raise TypeError('it must hold a list such as [{"role": "user", "content": "Hello"}]')
        return [chat_message(number, one) for number, one in enumerate(given, 1)]
    except (TypeError, InvalidRequestError) as error:
        raise FileError(f"{display_name(path)}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise FileError(f"{display_name(path)} is not JSON: {error}") from None


def _json_values(text: str) -> list[Any]:
    values, decoder, end = [], json.JSONDecoder(), 0
    while end < len(text):
        if text[end].isspace():
            end += 1
        else:
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    return values


class Conversation:
    """Remembers each turn that had an answer."""

    def __init__(
        self, ask: Callable[[str, StreamOptions], list[Result]], options: StreamOptions
    ) -> None:
        self._ask, self._given = ask, [*(options.get("messages") or ())]
        self._turns: list[dict[str, str]] = []
        # With a secret salt, even a server that cannot tell its callers apart reuses the last turn.
        self._options: StreamOptions = {"cache_salt": secrets.token_hex(16), **options}

    def say(self, text: str) -> None:
        if text.strip() == CLEAR:
            self._turns = []
            report("the chat starts again")
            return
        turns = self._turns
        while True:
            try:
                (result,) = self._ask(text, {**self._options, "messages": [*self._given, *turns]})
                break
            except TooLargeError as error:
                if not turns or error.field not in ("messages", "text"):
                    raise
                turns = turns[len(turns) - len(turns) // 4 * 2 :]  # half, to leave room to answer
        if forgotten := (len(self._turns) - len(turns)) // 2:
            report(f"the model's context was full, so it forgot the earliest turns ({forgotten})")
        answer = {"role": "assistant", "content": result.hypotheses[0].text}
        self._turns = [*turns, {"role": "user", "content": text}, answer]
