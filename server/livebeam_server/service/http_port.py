"""The port of --http-listen: the gateway, in a child process that calls through a Unix socket.

JSON is slow to read and write, so it stays away from the event loop that serves gRPC. The gateway
passes each caller's token on, so its calls are checked, admitted, logged and counted like others.
"""

import asyncio
import logging
import shutil
import tempfile
import threading
from contextlib import ExitStack, suppress
from functools import partial

import grpc

import livebeam
from livebeam.gateway.settings import Settings
from livebeam_server.common.channel import Channel, Child, serve_parent
from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import log_in_background

log = logging.getLogger(__name__)

# A socket's whole path must fit in about 100 bytes.
_MAX_TEMP_PATH_LENGTH = 70
_STOP_SECONDS = 4
_RELOAD, _STOP = "reload", "stop"


class HttpPort(Child):
    def __init__(self, settings: Settings, server: grpc.aio.Server) -> None:
        super().__init__(__name__, {})
        self.gone = asyncio.Event()
        too_long = len(tempfile.gettempdir().encode()) > _MAX_TEMP_PATH_LENGTH
        # Only this user may enter the folder, which stands in for TLS.
        self._folder = tempfile.mkdtemp(prefix="livebeam-", dir="/tmp" if too_long else None)
        server.add_insecure_port(f"unix:{self._folder}/socket")
        self._tell((settings, self._folder))

    async def open(self) -> None:
        try:
            url = await asyncio.to_thread(self.channel.receive)
        except ConnectionError:
            url = StartupError("the HTTP port could not start")
        asyncio.get_running_loop().add_reader(self.channel.socket, self._hung_up)
        if isinstance(url, StartupError):
            raise url
        log.info("http listening", extra={"fields": {"address": url}})

    def reload(self) -> None:
        self._tell(_RELOAD)

    async def close(self) -> None:
        """Lets it write the last answers."""
        self._tell(_STOP)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.gone.wait(), _STOP_SECONDS)
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _tell(self, message: object) -> None:
        with suppress(ConnectionError):
            self.channel.send(message)

    def _hung_up(self) -> None:
        asyncio.get_running_loop().remove_reader(self.channel.socket)
        self.gone.set()


def _serve(leftovers: ExitStack, channel: Channel) -> None:
    settings, folder = channel.receive()
    leftovers.callback(shutil.rmtree, folder, ignore_errors=True)  # the server may be killed
    from livebeam.gateway.connections import listen
    from livebeam.gateway.serving import Gateway

    log_in_background()
    # A stranger's bad request is no news, and a flood of them would drown the server's log.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    # Whether to try again is the caller's choice, as it is over gRPC.
    client = livebeam.RelayClient(f"unix:{folder}/socket", retries=0)
    try:
        gateway = Gateway(settings, client, channel.send)
        listener = listen(settings.listen, "--http-listen")
    except (OSError, livebeam.LivebeamError) as error:
        channel.send(StartupError(str(error)))
        return

    def obey() -> None:
        with suppress(ConnectionError):
            while channel.receive() == _RELOAD:
                try:
                    gateway.load_certificates()
                except livebeam.LivebeamError as error:
                    log.error("not reloaded", extra={"fields": {"error": str(error)}})
        gateway.should_exit = True

    threading.Thread(target=obey, daemon=True).start()
    gateway.run([listener])


if __name__ == "__main__":
    leftovers = ExitStack()
    serve_parent(partial(_serve, leftovers), leftovers.close)
