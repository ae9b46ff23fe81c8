"""The bridge as the process behind `livebeam serve --http-listen`.

Its argument is the server's settings in JSON. It prints its URL, or "error: " and why it has none.
Each line on its standard input says that the certificates have changed, and their end stops it.
"""

import argparse
import asyncio
import json
import logging
import os
import shutil
import signal
import ssl
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from livebeam import AsyncClient, ScoreWarning
from livebeam.gateway import serving
from livebeam.gateway.connections import Handshake
from livebeam.gateway.settings import ANY, Settings, parse_address, parse_host_name, parse_origin
from livebeam.gateway.supervisor import Supervisor

_PREFIX = "--http-"


class _Certificates:
    def __init__(self, cert: str, key: str, client_ca: str | None) -> None:
        self._files = cert, key, client_ca
        self.load()

    def load(self) -> None:
        cert, key, client_ca = self._files
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key, password=b"")
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        self.context = context


class _Bridge(serving.Bridge):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A signal to the whole group is for the server, which may want running calls finished."""
        yield


class _WithoutText(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Its message may quote a user's text."""
        return "".join([*traceback.format_tb(ei[2]), ei[0].__name__])


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore", ScoreWarning)
    given = json.loads(sys.argv[1])
    try:
        host, port = _parsed("listen", parse_address, [given["listen"]]).pop()
        settings = _settings(given, host)
        certificates = _Certificates(*given["tls"]) if given["tls"] else None
        listener = serving.listen(host, port, f"{_PREFIX}listen")
    except (argparse.ArgumentTypeError, OSError) as error:
        print(f"error: {error}", flush=True)
        return 1

    async def run() -> None:
        # Whether to try again is the caller's choice, as it is over gRPC.
        async with AsyncClient(f"unix:{given['socket']}", retries=0) as client:
            url = serving.url_of(listener, "https" if certificates else "http")
            bridge = _Bridge(client, Supervisor(None), settings, partial(print, url, flush=True))
            if certificates:
                bridge.config.load()
                protocol: Any = partial(Handshake, lambda: certificates.context)
                bridge.config.http_protocol_class = protocol
            _log_only_faults()
            threading.Thread(target=_obey, args=(bridge, certificates), daemon=True).start()
            await bridge.serve([listener])

    try:
        asyncio.run(run())
    finally:  # the server may have been killed
        shutil.rmtree(Path(given["socket"]).parent, ignore_errors=True)
    return 0


def _settings(given: dict[str, Any], host: str) -> Settings:
    hosts = _parsed("allow-host", parse_host_name, given["hosts"])
    # A site that points its own name at this machine has neither a token nor the certificate.
    is_guarded = given["checks_tokens"] or given["tls"]
    return Settings(
        hosts=frozenset([ANY] if is_guarded and not hosts else [host, *hosts]),
        origins=frozenset(_parsed("allow-origin", parse_origin, given["origins"])),
        max_body_bytes=given["max_body_mb"] << 20,
        model=None,
        checks_tokens=given["checks_tokens"],
        anonymous=given["anonymous"],
        flag_prefix=_PREFIX,
    )


def _parsed(flag: str, parse: Any, values: list[str]) -> set[Any]:
    try:
        return set(map(parse, values))
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{_PREFIX}{flag} {error}") from None


def _log_only_faults() -> None:
    """A stranger's bad request is no news, and a flood of them would drown the server's log."""
    logger = logging.getLogger("uvicorn")
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    for handler in logger.handlers:
        handler.setFormatter(_WithoutText())


def _obey(bridge: _Bridge, certificates: _Certificates | None) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        try:
            if certificates:
                certificates.load()
        except OSError as error:
            print(f"the certificates were not reloaded: {error}", file=sys.stderr, flush=True)
    bridge.should_exit = True


if __name__ == "__main__":
    sys.exit(main())
