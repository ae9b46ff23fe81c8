"""Two replicas behind HAProxy, with the configuration in deploy/, and their mishaps."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import livebeam
from tests.production.operating import PATIENCE, starting
from tests.production.traffic import GERMAN
from tests.servers import wait_until

ROOT = Path(__file__).parents[2]
_FLAGS = ("--threads=1", "--drain-delay=1")


def program(name):
    # pip puts its programs beside Python, which need not be on PATH.
    path = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    assert path, f"{name} must be on PATH: see docs/development.md"
    return path


class Cluster:
    def __init__(self, stack):
        self._stack = stack
        started = [stack.enter_context(starting(*_FLAGS)) for _ in range(2)]
        self.replicas = [replica.wait_until_ready() for replica in started]
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        variables = {"PROXY_LISTEN": f"fd@{listener.fileno()}"}
        for number, replica in enumerate(self.replicas, 1):
            variables[f"REPLICA_{number}"] = replica.address
            variables[f"REPLICA_{number}_ADMIN_PORT"] = replica.admin.rpartition(":")[2]
        command = [program("haproxy"), "-f", ROOT / "deploy" / "haproxy.cfg"]
        proxy = subprocess.Popen(command, env=os.environ | variables, pass_fds=[listener.fileno()])
        stack.enter_context(proxy)
        stack.callback(proxy.kill)

    def restart(self, index):
        """Returns once the proxy sends calls to the new process."""
        old = self.replicas[index]
        old.process.terminate()
        old.process.wait(PATIENCE)
        ports = f"--listen={old.address}", f"--admin-listen={old.admin}"
        self.replicas[index] = new = self._stack.enter_context(starting(*_FLAGS, *ports))
        new.wait_until_ready()
        with livebeam.Client(self.address) as client:
            wait_until(lambda: client.describe() and new.events("call"))
        return old.process.returncode


@contextmanager
def cluster():
    with ExitStack() as stack:
        yield Cluster(stack)


def translate_through_mishaps(cluster, lines, flags=()):
    """Runs `livebeam translate` while each replica is restarted, and then one is killed.

    The lines go in through a pipe, a part before each mishap, so that each meets calls in progress
    on a machine of any speed. Returns the output's lines.
    """
    command = [sys.executable, "-m", "livebeam", "translate", "--to", GERMAN["target_language"]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    size = len(lines) // 4
    with subprocess.Popen([*command, "--server", cluster.address, *flags], **pipes) as translating:
        try:
            output = []
            for part, (index, killed) in enumerate([(0, False), (1, False), (0, True)]):
                replica = cluster.replicas[index]
                with replica.frozen():
                    translating.stdin.writelines(f"{s}\n" for s in lines[part * size :][:size])
                    translating.stdin.flush()
                    _wait_for_work(replica)
                    if killed:
                        replica.process.kill()
                    else:
                        replica.process.terminate()
                assert killed or cluster.restart(index) == 0
                output += [translating.stdout.readline() for _ in range(size)]
            translating.stdin.writelines(f"{line}\n" for line in lines[3 * size :])
            translating.stdin.close()
            output += translating.stdout.readlines()
            assert translating.wait(PATIENCE) == 0
        finally:
            translating.kill()
    return [line.removesuffix("\n") for line in output]


def _wait_for_work(replica):
    wait_until(lambda: replica.metric("requests_in_progress"))
