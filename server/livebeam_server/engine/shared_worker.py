"""A process that small models share, with its kernels' threads. Each model's engine is a thread.

The server sends it a socket for each model, and closes that socket to drop the model.
"""

import gc
import logging
import socket
import threading
from contextlib import suppress

from livebeam_server.backends.choice import return_freed_memory
from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.engine.worker import run_engine

log = logging.getLogger(__name__)


def _serve(channel: Channel) -> None:
    with suppress(ImportError):  # now, so that no first call waits for it
        import livebeam_server.backends.int8.backend  # noqa: F401
    gc.freeze()
    while (received := socket.recv_fds(channel.socket, 1, 1))[0]:
        for number in received[1]:
            threading.Thread(target=_run, args=(socket.socket(fileno=number),), daemon=True).start()


def _run(end: socket.socket) -> None:
    try:
        with end, suppress(ConnectionError):
            run_engine(Channel(end))
    except Exception:
        log.exception("an engine failed")
    gc.collect()
    return_freed_memory()


if __name__ == "__main__":
    serve_parent(_serve)
