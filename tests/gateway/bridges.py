"""Runs `livebeam web`, and speaks HTTP to it."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

# Only a failing test ever waits this long.
PATIENCE = 60


@dataclass
class Bridge:
    url: str
    process: subprocess.Popen

    @property
    def address(self):
        return urlsplit(self.url).netloc

    @contextmanager
    def sending(self, method, path, body=None, headers=None):
        """Gives the connection, with the request sent. A dict goes as JSON."""
        with closing(HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, data, headers or {})
            yield connection

    def call(self, method, path, body=None, headers=None):
        """Returns the response, with its body in `text`."""
        with self.sending(method, path, body, headers) as connection:
            response = connection.getresponse()
            response.text = response.read().decode()
        return response


@contextmanager
def running_bridge(server_address, *arguments, **popen):
    command = [sys.executable, "-m", "livebeam", "web", "--listen", "127.0.0.1:0"]
    command += ["--server", server_address] * bool(server_address) + [*arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "the bridge did not start"
            yield Bridge(url, process)
        finally:
            process.terminate()
