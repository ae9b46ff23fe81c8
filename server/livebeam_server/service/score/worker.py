"""A scoring process: answers each serialized request with a response, or with a RequestError."""

import gc
import logging
import os
from typing import NoReturn

from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.service.score.handler import receive_in_parts, send_in_parts
from livebeam_server.service.score.messages import respond

log = logging.getLogger(__name__)


def _serve(channel: Channel) -> NoReturn:
    # Where cores are short, streams come first.
    os.nice(10)
    # A request makes a list for each segment, which the collector would scan again and again.
    gc.disable()
    gc.freeze()
    limits = channel.receive()
    while True:
        _serve_one(channel, limits)
        gc.collect()


def _serve_one(channel: Channel, limits: Limits) -> None:
    request = receive_in_parts(channel)
    try:
        response = respond(request, limits)
    except RequestError as error:
        channel.send(error)
    except MemoryError:
        channel.send(RequestError(Reason.TOO_LARGE, "the request does not fit in memory"))
    except Exception:
        log.exception("a Score call failed")
        channel.send(RequestError(Reason.INTERNAL, "internal error; see the server's log"))
    else:
        send_in_parts(channel, response)


if __name__ == "__main__":
    serve_parent(_serve)
