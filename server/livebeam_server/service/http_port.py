"""The port of --http-listen: the client's bridge, in a process that calls through a Unix socket.

JSON is slow to read and write, so it stays away from the event loop that serves gRPC. The bridge
passes each caller's token on, so its calls are checked, admitted, logged and counted like others.
"""

import asyncio
import json
import logging
import shutil
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path

import grpc

from livebeam_server.common.errors import StartupError
from livebeam_server.service.settings import Settings

log = logging.getLogger(__name__)

# A socket's whole path must fit in about 100 bytes.
_MAX_TEMP_PATH_LENGTH = 70
_STOP_SECONDS = 4


class HttpPort:
    def __init__(self, settings: Settings, server: grpc.aio.Server) -> None:
        self.gone = asyncio.Event()
        self._settings = settings
        self._process: Process | None = None
        too_long = len(tempfile.gettempdir().encode()) > _MAX_TEMP_PATH_LENGTH
        # Only this user may enter the folder, which stands in for TLS.
        self._folder = Path(tempfile.mkdtemp(prefix="livebeam-", dir="/tmp" if too_long else None))
        server.add_insecure_port(f"unix:{self._folder}/socket")

    async def open(self) -> None:
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "livebeam.gateway.attached", self._described()),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
        self._watching = asyncio.create_task(self._watch(process))
        assert process.stdout is not None
        line = (await process.stdout.readline()).decode(errors="replace").strip()
        if not line.startswith("http"):
            await self._watching
            raise StartupError(line.removeprefix("error: ") or "the HTTP port could not start")
        log.info("http listening", extra={"fields": {"address": line}})

    def reload(self) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(b"\n")

    async def close(self) -> None:
        """Lets it write the last answers."""
        if (process := self._process) and process.stdin:
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.gone.wait(), _STOP_SECONDS)
            with suppress(ProcessLookupError):
                process.kill()
            await self._watching
        shutil.rmtree(self._folder, ignore_errors=True)

    def _described(self) -> str:
        settings = self._settings
        tls = settings.tls_cert, settings.tls_key, settings.tls_client_ca
        described = {
            "listen": settings.http_listen,
            "socket": self._folder / "socket",
            "hosts": settings.http_allow_host,
            "origins": settings.http_allow_origin,
            "max_body_mb": settings.http_max_body_mb,
            "checks_tokens": bool(settings.tokens),
            "anonymous": not (
                settings.tokens or settings.tls_client_ca or settings.share_prompt_cache
            ),
            "tls": settings.tls_cert and tls,
        }
        return json.dumps(described, default=str)

    async def _watch(self, process: Process) -> None:
        assert process.stderr is not None
        while output := await process.stderr.read(1 << 16):
            text = output.decode(errors="replace").strip()
            log.error("the HTTP port reports a fault", extra={"fields": {"error": text}})
        await process.wait()
        self.gone.set()
