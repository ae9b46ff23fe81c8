"""`caption --share` with many viewers on loopback: whether all get the text, and how soon.

python -m benchmarks.audience [--viewers N] [--seconds N]

A scripted speaker gives five updates a second on each of three tracks. The viewers are in one other
process. A tenth of them are slow, and a tenth break their connection again and again.
"""

import argparse
import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import uvloop

from benchmarks.data import print_table, processor
from livebeam.gateway.connections import make_room
from livebeam.gateway.sharing import Sharing
from tests.gateway.viewers import said, view
from tests.servers import wait_until

TRACKS, INTERVAL = ("", "de", "fr"), 0.2


def watch(link: str, count: int) -> tuple[list[str], list[float]]:
    """Each one's text, and the delays of those that keep up. A tail is the time that it was due."""

    def note(event: dict) -> None:
        if event["tail"] and event["settled"]:
            delays.append(time.monotonic() - float(event["tail"]))

    async def all_of_them() -> list[str]:
        kinds = [{"on_event": note}] * 8 + [{"pause": 0.25}, {"drops_every": 5}]
        viewers = (view(link, TRACKS[at % 3], **kinds[at % 10]) for at in range(count))
        return await asyncio.gather(*viewers)

    delays: list[float] = []
    make_room(count)
    return uvloop.run(all_of_them()), delays


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--viewers", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    words = [f" word{at}" + "." * (at % 9 == 8) for at in range(round(args.seconds / INTERVAL))]
    own, spawn = [], multiprocessing.get_context("spawn")
    with Sharing("127.0.0.1:0", "en", TRACKS[1:]) as sharing, ProcessPoolExecutor(1, spawn) as pool:
        watching = pool.submit(watch, sharing.link, args.viewers)
        wait_until(lambda: sharing.viewers == args.viewers)
        due = time.monotonic()
        for word in words:
            time.sleep(max((due := due + INTERVAL) - time.monotonic(), 0))
            for track in TRACKS:
                sharing.add(said(word, repr(due), track))
            own.append(time.monotonic() - due)
        sharing.end()
        texts, delays = watching.result()
    exact = texts.count("".join(words).replace(". ", ".\n").strip() + "\n")
    print(f"{processor()}: {exact} of {len(texts)} viewers have the exact text")
    rows = {"the speaker's own captions": own, "the viewers'": delays}
    print_table(
        ["delay in ms", "median", "99%", "most"],
        ([name, *np.percentile(one, [50, 99, 100]).round(3) * 1000] for name, one in rows.items()),
    )
    return int(exact < len(texts))


if __name__ == "__main__":
    sys.exit(main())
