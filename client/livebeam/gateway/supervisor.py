"""Starts the bridge's private server again when it has died."""

import asyncio

from livebeam.commands.reporting import report
from livebeam.sdk.errors import StartupError, UnavailableError
from livebeam.sdk.private_server import PrivateServer


class Supervisor:
    def __init__(self, server: PrivateServer | None) -> None:
        """None stands for a server that is somebody else's to look after."""
        self._server = server
        self._restart: asyncio.Future[str] | None = None

    def check(self) -> None:
        """Raises StartupError once a new server has failed to start."""
        if self._restart and self._restart.done():
            self._restart.result()
            self._restart = None
        if (server := self._server) and not self._restart and not server.is_running:
            report("warning: the private server has stopped, so another is starting")
            server.restart()
            self._restart = asyncio.ensure_future(asyncio.to_thread(lambda: server.address))

    async def ready(self) -> None:
        """Holds a call back while a server starts."""
        try:
            self.check()
            if self._restart:
                await asyncio.shield(self._restart)
        except StartupError as error:
            raise UnavailableError(error.message, reason="UNAVAILABLE") from None
