"""An engine's loop, and the process of an engine that has one to itself."""

import gc
import time
from collections.abc import Callable

from livebeam_server.common.channel import Channel, serve_parent
from livebeam_server.common.errors import StartupError
from livebeam_server.engine.loading import load, read_card
from livebeam_server.engine.messages import Segment, TokenizerRead
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.tokenizers import Tokenizer

# Steps with no news are reported only this often, since waking the front takes a core from them.
_QUIET_SECONDS = 0.02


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
    scheduler = Scheduler(loaded, settings.max_rows, settings.choice_lists)
    when_loaded()
    channel.send(loaded.ready)
    reported = 0.0
    while True:
        owes_report = False  # a cancellation that leaves it idle is reported too
        while (scheduler.idle and not owes_report) or channel.has_message():
            message, owes_report = channel.receive(), True
            if isinstance(message, Segment):
                scheduler.submit(message)
            else:
                scheduler.cancel(message.id)
        report = scheduler.step()
        has_news = owes_report or report.progress or report.outcomes
        if has_news or time.monotonic() > reported + _QUIET_SECONDS:
            channel.send(report)
            reported = time.monotonic()


if __name__ == "__main__":
    serve_parent(lambda channel: run_engine(channel, gc.freeze))
