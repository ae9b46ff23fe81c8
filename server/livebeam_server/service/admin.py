"""The plain HTTP port for probes and metrics, which carry neither TLS nor tokens."""

import asyncio
import socket
import socketserver
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from livebeam_server.common.errors import StartupError

_PATIENCE_SECONDS = 10


class Admin(socketserver.ThreadingTCPServer):
    """Threads hold the connections. The event loop gives each answer, which shows that it runs."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, listen: str) -> None:
        self.ready = False
        self.metrics: Callable[[], bytes] | None = None  # until the models are loaded
        self._loop = asyncio.get_running_loop()
        host, _, port = listen.rpartition(":")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host.strip("[]"), int(port)), _Handler)
        except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
            cause = getattr(error, "strerror", None) or error
            raise StartupError(f"--admin-listen: cannot listen on {listen}: {cause}") from None
        self.address = f"{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(None,), daemon=True).start()

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        try:
            asked = asyncio.run_coroutine_threadsafe(self._answer(path), self._loop)
            return asked.result(_PATIENCE_SECONDS)
        except TimeoutError:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"not responding\n"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A probe that hangs up early is no news."""

    async def _answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/livez":
            return HTTPStatus.OK, b"alive\n"
        if path == "/readyz" and self.ready:
            return HTTPStatus.OK, b"ready\n"
        if path == "/metrics" and self.metrics:
            return HTTPStatus.OK, self.metrics()
        if path in ("/readyz", "/metrics"):
            return HTTPStatus.SERVICE_UNAVAILABLE, b"not ready\n"
        return HTTPStatus.NOT_FOUND, b"try /livez, /readyz or /metrics\n"


class _Handler(BaseHTTPRequestHandler):
    server: Admin
    timeout = _PATIENCE_SECONDS

    def do_GET(self) -> None:
        status, body = self.server.answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Probes would drown the log."""
