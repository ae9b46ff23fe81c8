"""A scoring process: answers the frames on its standard input, on its standard output."""

import gc
import logging
import os
import signal
import sys
import threading
from queue import SimpleQueue
from typing import IO

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.logs import inherit_logging
from livebeam_server.service.score_messages import answer
from livebeam_server.service.scoring import read_frame, write_error, write_frame

log = logging.getLogger(__name__)


def main() -> None:
    # Where cores are short, streams come first.
    os.nice(10)
    # A supervisor may signal every process, while the server lets running calls finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    inherit_logging()
    # Whatever a library prints must not land among the frames.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests,), daemon=True).start()
    # A job makes a list for each segment, which the collector would scan again and again.
    gc.disable()
    gc.freeze()
    while True:
        try:
            _serve(requests.get(), replies, int(sys.argv[1]))
        except BrokenPipeError:
            os._exit(0)
        gc.collect()


def _receive(requests: SimpleQueue[bytes]) -> None:
    """Reads on during a job, since the end of the input is how a killed server is noticed."""
    try:
        while True:
            requests.put(read_frame(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve(request: bytes, replies: IO[bytes], max_segments: int) -> None:
    try:
        response = answer(request, max_segments)
    except RequestError as error:
        write_error(replies, error)
    except MemoryError:
        write_error(replies, RequestError(Reason.TOO_LARGE, "the job does not fit in memory"))
    except Exception:
        log.exception("a Score call failed")
        write_error(replies, RequestError(Reason.INTERNAL, "internal error; see the server's log"))
    else:
        write_frame(replies, response)


if __name__ == "__main__":
    main()
