"""What the live displays need of a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console


class StdoutConsole(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit here, with a code of its own


@contextmanager
def no_echo() -> Iterator[None]:
    """An echoed key, even ^C, would move the cursor from where the next frame expects it."""
    if sys.platform == "win32":  # its console echoes only while a program reads
        yield
        return
    import termios

    terminal = sys.stdout.fileno()
    saved = None
    with suppress(OSError, termios.error):
        if os.tcgetpgrp(terminal) == os.getpgrp():  # a background job would be stopped for trying
            saved, quiet = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
            quiet[3] &= ~termios.ECHO
            termios.tcsetattr(terminal, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        if saved is not None:
            with suppress(termios.error):
                termios.tcsetattr(terminal, termios.TCSANOW, saved)
