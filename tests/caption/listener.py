"""A gRPC server whose sessions need no model, so that a test knows every word in advance.

It hears the next of `words` in each half second of sound that is not silent. A word shows at once,
and settles with the next. A text's words are taken as they come. A translation is in capitals.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import grpc

from livebeam.v1 import service_pb2_grpc
from livebeam.v1.live_pb2 import LiveResponse
from tests.client.scripted import PATIENCE
from tests.load.echo import refuse

WORD_BYTES = 16_000


class ScriptedListener(service_pb2_grpc.LivebeamServiceServicer):
    def __init__(self):
        self.words = ["Good", "morning.", "It", "is", "raining."]
        self.warning = {}
        self.languages = {}  # of the words that are not English
        self.stalls_after = None  # words
        self.fails_after = None  # words
        self.max_sessions = 99
        self.starts, self.inputs = [], []
        self._open, self._lock = 0, threading.Lock()
        self.grpc = grpc.server(ThreadPoolExecutor(16))
        service_pb2_grpc.add_LivebeamServiceServicer_to_server(self, self.grpc)
        self.address = f"127.0.0.1:{self.grpc.add_insecure_port('127.0.0.1:0')}"
        self.grpc.start()

    @property
    def heard(self):
        """The last session's sound."""
        return b"".join(self.inputs[-1]) if self.inputs else b""

    def Live(self, requests, context):
        start, received = next(requests).start, []
        with self._lock:
            if self._open == self.max_sessions:
                refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, "BUSY")
            self._open += 1
            self.starts.append(start)
            self.inputs.append(received)
        try:
            last = None
            for count, word in enumerate(self._words(requests, received)):
                if count == self.fails_after:
                    refuse(context, grpc.StatusCode.INTERNAL, "INTERNAL")
                if count == self.stalls_after:
                    context.add_callback((ended := threading.Event()).set)
                    ended.wait(PATIENCE)
                yield from self._updates(start, last, word)
                last = word
            if last:
                yield from self._updates(start, last, None)
        finally:
            with self._lock:
                self._open -= 1

    def _words(self, requests, received):
        """Each one's text, start and end, and whether it was spoken."""
        script, sound, position = cycle(self.words), b"", 0
        for request in requests:
            if request.finish:
                return
            if text := request.text.text:
                received.append(text)
                yield text, position, (position := position + len(text)), False
            elif request.audio:
                received.append(request.audio)
                sound += request.audio
                while len(sound) >= WORD_BYTES:
                    if any(sound[:WORD_BYTES]):
                        yield f" {next(script)}", position, position + 0.5, True
                    sound, position = sound[WORD_BYTES:], position + 0.5

    def _updates(self, start, settled, shown):
        *_, covered, is_spoken = shown or settled
        text, begin, end, _ = settled or ("", 0, 0, None)
        for language in [None] * is_spoken + list(start.session.target_languages):
            spell = str.upper if language else str
            update = LiveResponse(
                language=language or self.languages.get(text.strip(), "en"),
                transcript=not language,
                settled=spell(text),
                hypotheses=[{"tail": spell(shown[0])}] if shown else [],
                covered=covered,
                start=begin,
                end=end,
                sentence_ended=text.endswith("."),
            )
            if text and not language:
                update.words.add(text=text.strip(), start_seconds=begin, end_seconds=end)
                if self.warning:
                    update.warnings.add(**self.warning)
            yield update
