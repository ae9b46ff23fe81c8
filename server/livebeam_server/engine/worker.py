"""The engine's process."""

import gc

from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import StartupError
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import Segment, TokenizerRead
from livebeam_server.engine.scheduler import Scheduler


def _serve(channel: Channel) -> None:
    settings = channel.receive()
    try:
        loaded = load(settings, lambda tokenizer: channel.send(TokenizerRead(tokenizer)))
    except StartupError as error:
        channel.send(error)
        return
    scheduler = Scheduler(loaded, settings.max_rows)
    gc.freeze()
    channel.send(loaded.ready)
    while True:
        owes_report = False  # a cancellation that leaves it idle is reported too
        while (scheduler.idle and not owes_report) or channel.has_message():
            message, owes_report = channel.receive(), True
            if isinstance(message, Segment):
                scheduler.submit(message)
            else:
                scheduler.cancel(message.id)
        channel.send(scheduler.step())


if __name__ == "__main__":
    serve_parent(_serve)
