"""Locust runs in a process of its own, since it patches the standard library for gevent."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

from tests.client.scripted import PATIENCE
from tests.servers import wait_until

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "locustfile.py"


def locust(address, until, *flags):
    """Runs until the condition holds. Returns the exit code, and Locust's rows by their names."""
    command = [sys.executable, "-m", "locust", "-f", SCRIPT, "--host", address, "--headless"]
    limits = ["--run-time", str(PATIENCE), "--stop-timeout", "1", "--spawn-rate", "10"]
    with subprocess.Popen(
        [*command, *limits, "--json", *flags], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_until(lambda: until() or process.poll() is not None)
        finally:
            process.send_signal(signal.SIGTERM)
        out, _ = process.communicate(timeout=PATIENCE)
    return process.returncode, {row["name"]: row for row in json.loads(out)}


def test_it_measures_a_real_server(server_address, client, sources):
    def steps():
        return client.describe().models[0].activity.steps

    before = steps()
    flags = ["--sources", sources("Thank you."), "--to", "de", "--max-tokens", "4"]
    code, rows = locust(server_address, lambda: steps() > before + 8, *flags)
    assert code == 0
    assert set(rows) == {"first update", "first settled", "between updates", "end"}
    assert rows["end"]["num_requests"] >= 2
    assert rows["between updates"]["num_requests"] > rows["end"]["num_requests"]


def test_users_run_side_by_side_and_refusals_fail(echo, sources):
    echo.barrier = threading.Barrier(2)
    flags = ["--sources", sources("meet", "busy"), "--users", "2", "--beam-width", "3"]

    def has_seen_both():
        # A third "meet" shows that the first two met.
        return echo.texts.count("meet") >= 3 and echo.texts.count("busy") >= 3

    code, rows = locust(echo.address, has_seen_both, *flags)
    assert code == 1
    assert not echo.barrier.broken
    assert 0 < rows["end"]["num_failures"] < rows["end"]["num_requests"]
    assert {request.search.beam_width for request in echo.requests} == {3}
    echo.barrier.abort()  # the last user may have been left waiting
