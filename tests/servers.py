"""Real servers on loopback, and waiting on them."""

import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Server:
    address: str
    process: subprocess.Popen


@contextmanager
def running_server(*arguments, **popen):
    command = [sys.executable, "-m", "livebeam_server", "--private", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        [*command, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        **popen,
    ) as process:
        address = process.stdout.readline().strip()
        assert address and not address.startswith("error: "), f"the server did not start: {address}"
        yield Server(address, process)


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
