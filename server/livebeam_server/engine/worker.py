"""The engine's process. It lives exactly as long as its socket to the server stays open."""

import gc
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import inherit_logging
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import Submit, Unframer, frame
from livebeam_server.engine.scheduler import Scheduler


class _Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._unframer = Unframer()
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        threading.Thread(target=self._exit_on_hang_up, daemon=True).start()

    def receive(self, *, wait: bool) -> Iterator[Any]:
        """All that has arrived. With `wait`, at least one message."""
        while wait or self._readable.poll(0):
            if not (data := self._socket.recv(1 << 16)):
                raise ConnectionError
            for message in self._unframer.feed(data):
                wait = False
                yield message

    def send(self, message: object) -> None:
        self._socket.sendall(frame(message))

    def _exit_on_hang_up(self) -> None:
        """Also in the middle of a download, or of a step that never ends."""
        hang_up = select.poll()
        hang_up.register(self._socket, select.POLLHUP)
        hang_up.poll()
        os._exit(0)


def _serve(channel: _Channel) -> None:
    (settings,) = channel.receive(wait=True)
    try:
        loaded, ready = load(settings)
    except StartupError as error:
        channel.send(error)
        return
    most = min(loaded.card.max_source_tokens, settings.max_source_tokens or sys.maxsize)
    loaded.card = replace(loaded.card, max_source_tokens=most)
    scheduler = Scheduler(loaded, settings.max_rows)
    gc.freeze()
    channel.send(replace(ready, card=loaded.card, cache_slots=loaded.slots))
    while True:
        for message in channel.receive(wait=scheduler.idle):
            if isinstance(message, Submit):
                scheduler.submit(message)
            else:
                scheduler.cancel(message.id)
        channel.send(scheduler.step())


def main() -> None:
    # A signal to the whole process group is for the server, which may want running calls finished.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    inherit_logging()
    try:
        _serve(_Channel(int(sys.argv[1])))
    except ConnectionError:
        return


if __name__ == "__main__":
    main()
