"""An engine's loop, and the process of an engine that has one to itself."""

import gc
from collections.abc import Callable

from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import StartupError
from livebeam_server.engine.loading import load, read_card
from livebeam_server.engine.messages import Segment, TokenizerRead
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.tokenizers import Tokenizer


def run_engine(channel: Channel, when_loaded: Callable[[], None] = lambda: None) -> None:
    """Raises ConnectionError once the server has no more use for it."""

    def share(tokenizer: Tokenizer) -> None:
        channel.send(TokenizerRead(tokenizer))

    settings = channel.receive()
    try:
        if settings.card_only:
            channel.send(read_card(settings, share))
            return
        loaded = load(settings, share)
    except StartupError as error:
        channel.send(error)
        return
    scheduler = Scheduler(loaded, settings.max_rows)
    when_loaded()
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
    serve_parent(lambda channel: run_engine(channel, gc.freeze))
