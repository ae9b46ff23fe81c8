"""Runs a command in a pseudo-terminal, and shows what a user would see."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable

import psutil
import pyte

from tests.client.scripted import PATIENCE

# Makes the pseudo-terminal the controlling one, so that Ctrl-C is a signal, and runs the command.
_LAUNCHER = """
import fcntl, signal, sys, termios
from livebeam.cli import main
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""
_FRAMES = 30 * PATIENCE
_OVERRIDES = {"NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "TTY_COMPATIBLE", "TTY_INTERACTIVE"}


class Terminal:
    def __init__(self, *arguments, columns=80, rows=24, env=None, stdout=None) -> None:
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        inherited = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCHER, *map(str, arguments)],
            stdin=slave,
            stdout=stdout or slave,
            stderr=slave,
            env={**inherited, "TERM": "xterm-256color", "PYTHONUTF8": "1", **(env or {})},
            start_new_session=True,
        )
        os.close(slave)

    @property
    def lines(self) -> list[str]:
        """Those that have scrolled off the top, then the screen's, without the blank end."""
        rows = [*self.screen.history.top, *map(self.screen.buffer.get, range(self.screen.lines))]
        columns = range(self.screen.columns)
        lines = ["".join(row[x].data for x in columns).rstrip() if row else "" for row in rows]
        return "\n".join(lines).rstrip("\n").split("\n")

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def wait_until(self, is_shown: Callable[[list[str]], bool]) -> None:
        # A live display never falls silent, so the frames are counted too.
        for _ in range(_FRAMES):
            if is_shown(self.lines):
                return
            if not self._read():
                break
        raise AssertionError("never shown; the screen has:\n" + "\n".join(self.lines))

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda lines: any(text in line for line in lines))

    def wait_until_idle(self) -> None:
        """Python's line editor misses a signal that comes between an echo and its next wait."""
        process, deadline = psutil.Process(self.process.pid), time.monotonic() + PATIENCE
        while process.status() != psutil.STATUS_SLEEPING:
            assert time.monotonic() < deadline
            os.sched_yield()

    def wait_for_exit(self) -> int:
        for _ in range(_FRAMES):
            if not self._read():
                break
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def _read(self) -> bool:
        if not select.select([self._master], [], [], PATIENCE)[0]:
            return False
        try:
            data = os.read(self._master, 65536)
        except OSError:  # Linux's way to say that the other end has closed
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)
