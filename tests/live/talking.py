"""Ways to talk to a session: through the SDK, or in this process with a scripted transcript."""

import asyncio
import re
from contextlib import asynccontextmanager

from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.pipelines.declared_options import TextOptions
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.live.session import Session, SessionPlan
from livebeam_server.pipelines.live.translator import Translator, Way
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate
from livebeam_server.search.options import SearchOptions
from livebeam_server.speech.spoken_words import SpokenWord
from tests.engines import engine_of, turns

TOYS = ("--model=tests.live.toy:Italian", "--model=tests.live.toy:Romanian", "--threads=1")
LONG = "We sold fifteen cars to the city and then he bought a small house by the river in spring."
TALK = f"{LONG} It was small, but they left. She sold it."


def words_of(text):
    return re.findall(r"\s*\S+", text)


def say(session, text, length=0, languages=("it",)):
    """Writes a word at a time, once every track has covered the last. Returns the updates."""
    updates = []
    for word in words_of(text):
        session.write(word)
        length += len(word)
        updates += until_covered(session, length, languages)
    return updates


def until_covered(session, length, languages=("it",)):
    updates, waiting = [], set(languages)
    while waiting:
        updates.append(next(session))
        waiting -= {updates[-1].language} if updates[-1].covered == length else set()
    return updates


def loaded_toy():
    return load(EngineSettings("tests.live.toy:Italian", "float32", 1, 1 << 24, 256))


def heard(settled, tail="", *, start=0, paused=False, language="en"):
    """Word number n is said from n to n + 1 seconds. This update's first is number `start`."""
    texts = words_of(settled) + words_of(tail)
    words = [SpokenWord(text, at, at + 1, 0.9) for at, text in enumerate(texts, start)]
    count = len(words_of(settled))
    mark = SpeechMark(16000 * (start + count), "", language)
    return TranscriptUpdate(
        language, words[:count], words[count:], [], start + len(words), paused, mark
    )


class Rig:
    """A session's models and its client. The transcript's updates come one at a time from `script`,
    each once the session has caught up with the last."""

    def __init__(self, lane, script):
        self.lane, self.script = lane, script
        self.sent, self.sources, self.english = [], [], {}

    async def load_transcriber(self):
        pass

    async def load_translators(self, spoken=""):
        pass

    def transcriber(self, mark, held):
        return self

    def translator(self, target):
        options = SearchOptions(beam_width=1)
        request = Request(TextOptions("", "en", "it"), options)
        return Translator(request, options, {"": self.lane})

    def way(self, spoken, target):
        """The text model reads English, and the speech model translates German."""
        if spoken == target or spoken not in ("en", "de"):
            return Way(is_missing=spoken != target)
        return Way(spoken == "de", None if target == "en" else self.translator(target))

    def hold(self, sample):
        self.held = sample

    async def translate(self, start, end, language):
        assert self.held <= 16000 * start
        await turns(20)
        return self.english.get((start, end), "")

    async def write(self, pcm):
        pass

    def finish(self):
        pass

    async def updates(self):
        for update in self.script:
            yield update
            await self.caught_up()

    async def caught_up(self):
        while not self.session.has_caught_up:
            await asyncio.sleep(0)

    async def run(self, inputs, targets=("it",), realtime=True, checkpoint=None, patient=True):
        async def send(update, checkpoint):
            self.sent.append((update, checkpoint))

        async def paced():
            for each in inputs:
                yield each
                await (self.caught_up() if patient else asyncio.sleep(0))

        self.sent = []
        self.session = Session(SessionPlan(targets, realtime, 0.5, 10**5, checkpoint), self, send)
        await self.session.run(paced())
        return self.sent


@asynccontextmanager
async def rig_of(loaded, script=()):
    async with engine_of(loaded) as engine:
        with Lane(engine, 1) as lane:
            yield Rig(lane, script)


def texts_of(sent):
    texts = {}
    for update, _ in sent:
        name = "" if update.transcript else update.language
        texts[name] = texts.get(name, "") + update.settled
    return texts
