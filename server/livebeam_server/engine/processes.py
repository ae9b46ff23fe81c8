"""Starts the engines' processes. It imports little, so that models load while the server starts."""

import socket
import threading
from typing import NamedTuple

from livebeam_server.common.channel import Channel, Child
from livebeam_server.engine.messages import EngineSettings


class Started(NamedTuple):
    """An engine that has begun to load its model."""

    connection: socket.socket
    child: Child
    is_shared: bool


class EngineProcesses:
    """Its methods may block, and any thread may call them."""

    def __init__(self) -> None:
        self._children: set[Child] = set()
        self._shared: Child | None = None
        self._lock = threading.Lock()

    def start(self, settings: EngineSettings, *, shared: bool) -> Started:
        if not shared:
            child = self._launch("livebeam_server.engine.worker", settings)
            child.channel.send(settings)
            return Started(child.channel.socket, child, False)
        child = self.shared_process(settings)
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(child.channel.socket, [b"."], [theirs.fileno()])
        Channel(ours).send(settings)
        return Started(ours, child, True)

    def shared_process(self, settings: EngineSettings) -> Child:
        """It starts when it is first asked for, and again if it has died."""
        with self._lock:
            if self._shared and self._shared.process.poll() is None:
                return self._shared
            if self._shared:
                self.stop(self._shared)
                self._shared.channel.socket.close()
            self._shared = self._launch("livebeam_server.engine.shared_worker", settings)
            return self._shared

    def stop(self, child: Child) -> None:
        child.stop()
        self._children.discard(child)

    def stop_all(self) -> None:
        for child in list(self._children):
            self.stop(child)

    def _launch(self, module: str, settings: EngineSettings) -> Child:
        # Only the float32 back end uses BLAS, whose idle threads would spin against the kernels'.
        threads = settings.threads if settings.precision == "float32" else 1
        environment = {"OPENBLAS_NUM_THREADS": str(threads), "TOKENIZERS_PARALLELISM": "false"}
        # With an arena for each thread, what a dropped model frees would not go back to the system.
        self._children.add(child := Child(module, environment | {"MALLOC_ARENA_MAX": "1"}))
        return child
