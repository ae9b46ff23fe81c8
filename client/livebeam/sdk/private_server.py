"""A server that belongs to one program, and does not outlive it.

The server watches its standard input, a pipe whose other end only this process holds. However this
process ends, the kernel closes that end, and the server then removes its socket and exits.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from livebeam.installed import require_server
from livebeam.sdk.errors import InvalidRequestError, StartupError

# -P keeps the working folder off the import path, where a user's files could shadow real modules.
SERVER_COMMAND = (sys.executable, "-P", "-m", "livebeam_server")

_EXIT_SECONDS = 5
# Its one client may be suspended, or piped into a pager, for as long as it likes.
_PATIENT = ("--stall-timeout=off", "--keepalive=off", "--max-connection-age=off")
# A socket's whole path must fit in about 100 bytes.
_MAX_TEMP_PATH_BYTES = 70


class PrivateServer:
    """Starts a server on a Unix socket that only this user can open.

    `models` are as for `livebeam serve --model`. None loads the default model, and an empty list
    none, which is enough for scoring. The server loads in the background until `address` is read.
    """

    def __init__(
        self,
        models: Sequence[str] | None = None,
        *,
        precision: Literal["int8", "float32", "float16", "bfloat16"] | None = None,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        require_server("a private server", ": give a running server's address, as with --server")
        if isinstance(models, str):
            raise TypeError("models must be a list, not one str: put it in [ ]")
        if threads is not None and threads < 1:
            raise InvalidRequestError(f"threads must be at least 1, not {threads}", field="threads")
        arguments = [f"--model={model}" for model in models or ()]
        if models is not None and not arguments:
            arguments.append("--no-model")
        if precision is not None:
            arguments.append(f"--precision={precision}")
        if device is not None:
            arguments.append(f"--device={device}")
        if threads is not None:
            arguments.append(f"--threads={threads}")
        arguments += _room_for_any_width(device)

        too_long = len(os.fsencode(tempfile.gettempdir())) > _MAX_TEMP_PATH_BYTES
        folder = tempfile.mkdtemp(prefix="livebeam-", dir="/tmp" if too_long else None)  # mode 0700
        self._folder, self._arguments = folder, arguments
        self._start()

    def _start(self) -> None:
        folder = self._folder
        try:
            self._process = subprocess.Popen(
                [
                    *SERVER_COMMAND,
                    "--private",
                    *_PATIENT,
                    f"--listen=unix:{folder}/socket",
                    *self._arguments,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C at a prompt must not reach the server
            )
        except BaseException:
            shutil.rmtree(folder)
            raise
        self._line = ""  # the server's address, or "error: " and why it has none
        self._stop = weakref.finalize(self, _stop, self._process, folder, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def address(self) -> str:
        """What to give a client. Waits until the server is ready, or raises StartupError."""
        if not self._line:
            assert self._process.stdout is not None
            self._line = os.fsdecode(self._process.stdout.readline()).strip()
        if self._line.startswith("unix:"):
            return self._line
        code = self._process.wait()
        cause = f"signal {-code} killed it" if code < 0 else "its reason is on standard error"
        cause = self._line.removeprefix("error: ") or cause
        raise StartupError(f"the private server could not start: {cause}", exit_code=code)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def restart(self) -> None:
        """Starts another server in its place, at the same address, where clients find it again."""
        self.close()
        Path(self._folder).mkdir(0o700)  # fails if somebody else has taken the name
        self._start()

    def close(self) -> None:
        """Stops the server, and waits until it has gone."""
        if not self._line and self._stop.alive:
            _signal_group(self._process, signal.SIGTERM)  # it may be deep in a download
        self._stop()


def _room_for_any_width(device: str | None) -> list[str]:
    """It has nobody to be fair to. But for a GPU's, only the cache that is used takes memory."""
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    cache_mb = min(max(memory_mb // 2, 2048), 8192)
    queued_rows = 1024 * 1024  # as many of the widest calls as a server takes, so none is BUSY
    limits = "--max-beam-width=1024", f"--max-queued-rows={queued_rows}"
    return [*limits, *[f"--cache-mb={cache_mb}"] * (device in (None, "cpu"))]


def _stop(process: subprocess.Popen[bytes], folder: str, owner: int) -> None:
    if os.getpid() != owner:  # a forked child is exiting, and its parent still needs the server
        return
    assert process.stdin is not None and process.stdout is not None
    try:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
    finally:
        _signal_group(process, signal.SIGKILL)
        process.wait()
        process.stdout.close()
        shutil.rmtree(folder, ignore_errors=True)


def _signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    if process.poll() is None:  # once it is reaped, its id may be another's
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)
