"""The log of each of the server's processes: a line for each event, with named fields.

A record's fields come as `extra={"fields": {...}}`.
"""

import json
import logging
import os
import re
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

# How the server's own processes learn its choices.
_INHERITED = "_LIVEBEAM_LOGGING"
_MAX_WAITING_LINES = 10_000
_is_plain = re.compile(r"[\w./:@+\[\]-]+", re.ASCII).fullmatch


def configure_logging(level: str, form: str, *, text: bool) -> None:
    """`form` is "json", "text", or "brief" for a person at a command. `text` allows users'."""
    os.environ[_INHERITED] = json.dumps([form, text])
    _install(_Background() if level == "info" else logging.StreamHandler(), form, text)
    logging.getLogger("livebeam_server").setLevel(level.upper())


def inherit_logging() -> None:
    """For an engine or a scoring worker."""
    _install(logging.StreamHandler(), *json.loads(os.environ.get(_INHERITED, '["brief", true]')))


def log_in_background() -> None:
    """For a child that logs calls, so that a log which nobody reads does not stop them."""
    root, handler = logging.getLogger(), _Background()
    handler.setFormatter(root.handlers[0].formatter)
    root.handlers = [handler]


def tell_owner(line: str) -> None:
    """A private server's one line on stdout: its address, or "error: " and why it has none."""
    with suppress(OSError):  # the owner has died, which the server learns from stdin
        os.write(sys.stdout.fileno(), os.fsencode(" ".join(line.splitlines()) + "\n"))


def _install(handler: logging.Handler, form: str, text: bool) -> None:
    handler.setFormatter(_Formatter(form, text))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


class _Formatter(logging.Formatter):
    def __init__(self, form: str, text: bool) -> None:
        super().__init__()
        self._form = form
        self._text = text

    def format(self, record: logging.LogRecord) -> str:
        message, fields = record.getMessage(), dict(getattr(record, "fields", {}))
        fault = self._fault(record.exc_info[1]) if record.exc_info and record.exc_info[1] else ""
        if self._form == "brief":
            return f"livebeam: {message}\n{fault}".rstrip()
        if fault:
            fields["exception"] = fault
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        moment, level = f"{moment}.{int(record.msecs):03}Z", record.levelname.lower()
        if self._form == "json":
            return json.dumps({"time": moment, "level": level, "message": message, **fields})
        pairs = (f"{name}={_quoted(value)}" for name, value in fields.items())
        return " ".join([moment, level, *message.splitlines(), *pairs])

    def _fault(self, error: BaseException) -> str:
        if self._text:
            return "".join(traceback.format_exception(error))
        # Its message may quote a user's text.
        return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


def _quoted(value: Any) -> str:
    """As JSON's ASCII escapes, no text can start a line of its own or steer a terminal."""
    return value if isinstance(value, str) and _is_plain(value) else json.dumps(value)


class _Background(logging.Handler):
    """Writes on a thread, and drops lines that nobody reads: a full pipe must not stop calls."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < _MAX_WAITING_LINES:
            self._lines.put(self.format(record))

    def close(self) -> None:
        self._lines.put(None)
        self._writer.join(1)
        super().close()

    def _write(self) -> None:
        # Not through sys.stderr, whose lock a blocked thread would hold at exit.
        for line in iter(self._lines.get, None):
            data = f"{line}\n".encode(errors="backslashreplace")
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
