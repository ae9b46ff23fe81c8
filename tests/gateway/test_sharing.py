import asyncio
from urllib.parse import urlsplit

import pytest

from livebeam.gateway import sharing as module
from livebeam.gateway.sharing import Sharing
from tests.gateway.viewers import request, said, view
from tests.servers import wait_until


@pytest.fixture
def sharing():
    with Sharing("127.0.0.1:0", "en", ["de"]) as sharing:
        yield sharing


async def status_of(sharing, path, method="GET"):
    status, _, writer = await request(sharing.link, path, method)
    writer.close()
    return status


async def test_early_late_and_broken_viewers_all_end_with_the_speakers_text(sharing):
    kinds = [{}, {"drops_every": 2}, {"drops_every": 7, "pause": 0.001}] * 10
    early = [asyncio.create_task(view(sharing.link, "de", **kind)) for kind in kinds]
    for number in range(600):
        sharing.add(said(f" Nr\u2028{number} <b>\ndata: 😀" + "." * (number % 2), " und", "de"))
        sharing.add(said(" Yes."))
        await asyncio.sleep(0)
    sharing.add(said(" Ende", "", "de"))
    sharing.end()
    lines = [f"Nr {n} <b> data: 😀 Nr {n + 1} <b> data: 😀.\n" for n in range(0, 600, 2)]
    texts = await asyncio.gather(*early, view(sharing.link, "de"))
    assert set(texts) == {"".join(lines) + "Ende\n"}
    assert await view(sharing.link) == "Yes.\n" * 600


async def test_a_viewer_who_reads_nothing_holds_up_nobody(sharing):
    _, _, stuck = await request(sharing.link, "events")
    stuck.transport.pause_reading()
    reading = asyncio.create_task(view(sharing.link))
    for _ in range(20_000):  # more than the sockets hold
        sharing.add(said("word " * 200 + "end."))
    sharing.end()
    assert len(await reading) == 20_000 * 1005
    assert await asyncio.to_thread(wait_until, lambda: sharing.viewers == 1)
    stuck.transport.abort()
    assert await asyncio.to_thread(wait_until, lambda: sharing.viewers == 0)


async def test_the_link_opens_the_captions_and_nothing_else(sharing):
    key = urlsplit(sharing.link).path.strip("/")
    for path in ("", "viewer.js", "viewer.css", "icon.svg", "qr.svg", "tracks", "?overlay"):
        assert await status_of(sharing, path) == 200
    assert await status_of(sharing, f"/{key}") == 307
    others = ["/", "/events", f"/{key[:-1]}/", f"/{key}x/events", "/%ff%00/", "/v1/describe"]
    for path in (*others, "../v1/describe", "%2e%2e/sharing.py", "v1/translate", "page/main.js"):
        assert await status_of(sharing, path) == 404
    assert await status_of(sharing, "events", "POST") == 404
    for query in ("track=fr", "from=1", "from=-1", "from=x", "from=" + "9" * 5000):
        assert await status_of(sharing, f"events?{query}") == 400
    with Sharing("127.0.0.1:0", "", []) as other:
        assert len(key) >= 22 and key not in other.link


async def test_viewers_past_the_limit_are_told_so_until_one_leaves(monkeypatch):
    monkeypatch.setattr(module, "MOST_VIEWERS", 2)
    with Sharing("127.0.0.1:0", "", []) as sharing:
        writers = [(await request(sharing.link, "events"))[2] for _ in range(2)]
        assert [await status_of(sharing, path) for path in ("events", "")] == [503, 200]
        writers.pop().close()
        await asyncio.to_thread(wait_until, lambda: sharing.viewers == 1)
        assert await status_of(sharing, "events") == 200
        writers.pop().close()
