"""Plain text that remembers where in the source each of its characters came from."""

from bisect import bisect_right

from livebeam_server.text.formats.block import Span


class Extract:
    def __init__(self) -> None:
        self.length = 0
        self.pieces: list[str] = []
        self._starts: list[int] = []  # of each piece, in the plain text
        self._sources: list[Span] = []

    def add(self, piece: str, source: Span) -> None:
        """A piece as long as its source maps character by character, and any other as a whole."""
        if piece:
            self.pieces.append(piece)
            self._starts.append(self.length)
            self._sources.append(source)
            self.length += len(piece)

    def locate(self, span: Span) -> Span:
        start = self._character(span[0])[0]
        return start, (self._character(span[1] - 1)[1] if span[1] > span[0] else start)

    def _character(self, offset: int) -> Span:
        index = bisect_right(self._starts, offset) - 1
        start, end = self._sources[index]
        if end - start != len(self.pieces[index]):
            return start, end
        start += offset - self._starts[index]
        return start, start + 1
