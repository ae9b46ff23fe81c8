"""`--share`: opens the captions to viewers, and tells the speaker where they are."""

from __future__ import annotations

import argparse
import io
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from livebeam.commands.reporting import report
from livebeam.installed import require_extra

if TYPE_CHECKING:
    from livebeam.commands.caption.display import Show
    from livebeam.gateway.sharing import Sharing

_CATCH_UP_SECONDS = 10
_WHITE_ON_BLACK, _PLAIN = "\x1b[97;40m", "\x1b[0m"


@contextmanager
def audience(args: argparse.Namespace) -> Iterator[Show]:
    if not args.share:
        yield lambda _: None
        return
    require_extra("--share", "web", "segno", "starlette", "uvicorn", "websockets")
    from livebeam.gateway.sharing import Sharing

    with Sharing(args.share, args.source_language or "", args.target_languages) as sharing:
        _announce(sharing)
        yield sharing.add
        sharing.end()
        if sharing.was_watched:
            report(
                f"viewers can catch up for {_CATCH_UP_SECONDS} more seconds; Ctrl-C stops at once"
            )
            with suppress(KeyboardInterrupt):
                time.sleep(_CATCH_UP_SECONDS)


def _announce(sharing: Sharing) -> None:
    sharing.qr_code.terminal(drawing := io.StringIO(), border=2, compact=True)
    for row in drawing.getvalue().splitlines():
        print(f"{_WHITE_ON_BLACK}{row}{_PLAIN}" if sys.stderr.isatty() else row, file=sys.stderr)
    report(f"up to {sharing.most_viewers} viewers can read along at {sharing.link}")
    report("add ?overlay to that link for OBS, or qr.svg for a picture of the code")
    if sharing.is_local:
        report("only this machine can open it; for phones, give --share 0.0.0.0:PORT")
