"""Starts an engine's process. Imports little, so that models load while the server still does."""

import os
import socket
import subprocess
import sys
from dataclasses import dataclass

from livebeam_server.engine.messages import EngineSettings, frame


@dataclass
class EngineProcess:
    process: "subprocess.Popen[bytes]"
    socket: socket.socket

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def launch(settings: EngineSettings) -> EngineProcess:
    ours, theirs = socket.socketpair()
    # Only the float32 back end uses BLAS, whose idle threads would spin against the kernels'.
    blas_threads = settings.threads if settings.precision == "float32" else 1
    environment = {"OPENBLAS_NUM_THREADS": str(blas_threads), "TOKENIZERS_PARALLELISM": "false"}
    with theirs:
        process = subprocess.Popen(
            # -P: a file in the user's folder must not stand in for one of our imports.
            [sys.executable, "-P", "-m", "livebeam_server.engine.worker", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr.fileno(),
            pass_fds=[theirs.fileno()],
            env=environment | dict(os.environ),
        )
    ours.sendall(frame(settings))
    return EngineProcess(process, ours)
