"""How the server starts a child process, and talks to it: pickles in frames, over a socket pair.

Pickle is safe here, since only the server and its own child hold the two ends.
"""

import os
import pickle
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from livebeam_server.common.logs import inherit_logging

_SIZE = struct.Struct("=Q")


def frame(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _SIZE.pack(len(body)) + body


class Unframer:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Any]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _SIZE.size:
            end = _SIZE.size + _SIZE.unpack_from(buffer)[0]
            if len(buffer) < end:
                return
            with memoryview(buffer) as view:
                message = pickle.loads(view[_SIZE.size : end])
            del buffer[:end]
            yield message


class Channel:
    """One end, for a thread that may block. Raises ConnectionError once the other end is gone."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self._unframer = Unframer()
        self._received: deque[Any] = deque()
        self._readable = select.poll()
        self._readable.register(end, select.POLLIN)

    def send(self, message: object) -> None:
        self.socket.sendall(frame(message))

    def receive(self) -> Any:
        while not self._received:
            self._read()
        return self._received.popleft()

    def has_message(self) -> bool:
        while not self._received and self._readable.poll(0):
            self._read()
        return bool(self._received)

    def _read(self) -> None:
        if not (data := self.socket.recv(1 << 18)):
            raise ConnectionError
        self._received.extend(self._unframer.feed(data))


class Child:
    """A process that runs a module, which calls `serve_parent`."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        """environment: variables for it, where ours do not set them."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                self.process = subprocess.Popen(
                    # -P: a file in the user's folder must not stand in for one of our imports.
                    [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=sys.stderr.fileno(),
                    pass_fds=[theirs.fileno()],
                    env={**environment, **os.environ},
                )
            except OSError:
                ours.close()
                raise
        self.channel = Channel(ours)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def serve_parent(serve: Callable[[Channel], None], tidy: Callable[[], None] = lambda: None) -> None:
    """A child's main function. The process lives exactly as long as its socket stays open."""
    # A signal to the whole process group is for the server, which may want running calls finished.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    inherit_logging()
    end = socket.socket(fileno=int(sys.argv[1]))
    end.setblocking(True)
    threading.Thread(target=_exit_on_hang_up, args=(end, tidy), daemon=True).start()
    with suppress(ConnectionError):
        serve(Channel(end))


def _exit_on_hang_up(end: socket.socket, tidy: Callable[[], None]) -> None:
    """Also in the middle of a download, or of work that never ends."""
    hang_up = select.poll()
    hang_up.register(end, select.POLLHUP)
    # Asked afresh each second: on macOS, a waiting poll may miss a hang-up that follows data.
    while not hang_up.poll(1000):
        pass
    tidy()
    os._exit(0)
