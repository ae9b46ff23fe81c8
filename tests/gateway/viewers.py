"""A speaker and their viewers, with no model."""

import asyncio
import json
from urllib.parse import urlsplit

from livebeam import LiveUpdate
from livebeam.sdk.streams import SettledText
from livebeam.v1.live_pb2 import LiveResponse


def said(settled, tail="", language=""):
    """An update of the transcript, or of this language's track."""
    message = LiveResponse(
        settled=settled,
        hypotheses=[{"tail": tail}],
        language=language or "en",
        transcript=not language,
        sentence_ended=settled.endswith("."),
    )
    return LiveUpdate(message, SettledText())


async def request(link, path, method="GET"):
    """Returns the status, and the connection after the headers."""
    url = urlsplit(link)
    reader, writer = await asyncio.open_connection(url.hostname, url.port, limit=1 << 20)
    path = path if path.startswith("/") else url.path + path
    writer.write(f"{method} {path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    return int(head.split()[1]), reader, writer


async def view(link, track="", *, pause=0.0, drops_every=0, on_event=lambda _: None):
    """Returns all the text, once the captions have ended."""
    text, position, count = "", 0, 0
    while True:
        status, reader, writer = await request(link, f"events?track={track}&from={position}")
        assert status == 200
        try:
            async for line in reader:
                if not line.startswith(b"data: "):
                    continue
                on_event(event := json.loads(line[6:]))
                text, position, count = text + event["settled"], event["position"], count + 1
                if event["ended"]:
                    return text
                if drops_every and count % drops_every == 0:
                    break
                await asyncio.sleep(pause)
        finally:
            writer.transport.abort()
