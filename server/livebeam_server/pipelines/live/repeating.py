"""The transcript's track, and that of a target language that is the one being spoken."""

from livebeam_server.common.errors import ResultWarning
from livebeam_server.pipelines.live.source import SpokenSource
from livebeam_server.pipelines.live.state import TrackState
from livebeam_server.pipelines.live.updates import Send, TrackUpdate


class RepeatingTrack:
    def __init__(self, name: str, source: SpokenSource, send: Send, state: TrackState) -> None:
        """name: its language, or empty for the transcript."""
        self.state = state
        self._name, self._source, self._send = name, source, send

    async def catch_up(self, warnings: list[ResultWarning]) -> None:
        """Sends an update for each sentence, and at least one."""
        source, is_last = self._source, False
        while not is_last:
            # While `started`, the sentence that the position is in has not been said to end.
            start, is_open = self.state.position, self.state.started
            known_end = source.sentence_end(start - is_open, start)
            end = source.length if known_end is None else known_end
            is_last, words = end == source.length, source.words_between(start, end)
            self.state = TrackState(end, started=known_end is None and (is_open or bool(words)))
            span = source.in_input(start, end) if words else (0, 0)
            tails = [source.tail, *source.other_tails] if source.tail or source.other_tails else []
            await self._send(
                TrackUpdate(
                    self._name or source.language,
                    source.covered,
                    transcript=not self._name,
                    settled=source.between(start, end),
                    tails=tails if is_last else (),
                    span=span,
                    words=words,
                    sentence_ended=known_end is not None,
                    warnings=warnings if is_last else (),
                )
            )
