"""Made-up speech, and a model that hears it. Word n is a stretch of samples that all equal n."""

import asyncio
import random
from array import array
from itertools import groupby
from types import SimpleNamespace

from livebeam_server.pipelines.transcribe import listener
from livebeam_server.pipelines.transcribe.hearing import Heard, HeardHypothesis
from livebeam_server.pipelines.transcribe.transcriber import Transcriber
from livebeam_server.pipelines.transcribe.updates import SpeechOptions
from livebeam_server.search.options import SearchOptions
from livebeam_server.speech import passages
from livebeam_server.speech.spoken_words import HeardWord, tokens_of

RATE, WORD, GAP = 16000, 0.3, 0.05
MISHEARD = 10_000  # added to a word that is cut off


def quiet(seconds):
    return bytes(2 * round(seconds * RATE))


def say(words):
    return b"".join(n.to_bytes(2, "little") * round(WORD * RATE) + quiet(GAP) for n in words)


def text_of(words):
    return "".join(f" w{n}" for n in words)


def settled(updates):
    return "".join(word.text for update in updates for word in update.settled)


class Detector:
    def probabilities(self, pcm):
        return [float(pcm[at : at + 1024] != bytes(1024)) for at in range(0, len(pcm), 1024)]


class Model:
    """Stands for the lane, the engine and hearing.py. `fault` may change what it hears."""

    def __init__(self, monkeypatch):
        self.engine = self.tokenizer = self.ready = self.card = self.speech = self
        self.languages, self.language, self.always_translates = ("en", "de", "cy"), "", False
        self.translation, self.is_transducer = (1,), False
        self.searches, self.running, self.most_running = [], 0, 0
        self.fault = lambda search, words: words
        self.language_of = lambda words: ("en", 1.0)
        self.spoken = lambda word: "en"  # in any other language, it writes capitals
        self.foreign_probability = 0.2  # of such a word
        self.tokens_a_word = 1
        self.random, self.slowness = random.Random(0), 1
        monkeypatch.setattr(passages, "VoiceDetector", Detector)
        monkeypatch.setattr(passages, "levelled", lambda pcm, voiced: pcm)
        monkeypatch.setattr(listener, "speech_segment", _search_for)
        monkeypatch.setattr(listener, "heard", lambda _, search, *rest: self._hear(search))

    def transcriber(self, mark=None, language="en", caution=0.5, realtime=True, held=None):
        options = SpeechOptions(language, SearchOptions(max_tokens=224), caution, realtime)
        return Transcriber(self, options, mark, held)

    def encode_target(self, text):
        return [int(word[1:]) for word in text.split() if word[0] == "w"]

    async def submit(self, search):
        self.searches.append(search)
        return SimpleNamespace(found=lambda: self._found(search))

    async def _found(self, search):
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await turns(self.slowness * self.random.randrange(1, 6))
        self.running -= 1
        return search

    def _hear(self, search):
        samples, words, at = array("h", search.pcm)[::80], [], 0
        for n, run in groupby(samples):
            start, at = at, at + len(list(run)) * 80 / RATE
            if n and (start or at > WORD / 2):
                words.append(word_at(n + MISHEARD * (at - start < WORD - 0.02), start, at))
        length = self.tokens_a_word
        words = [word._replace(tokens=(*word.tokens, *range(length - 1))) for word in words]
        given = len(search.prefix) // length
        assert tokens_of(words[:given]) == search.prefix
        language, probability = self.language_of(words)
        languages = dict.fromkeys(self.languages, (1 - probability) / 2) | {language: probability}
        language, new = search.language or language, self.fault(search, words[given:])
        most = search.options.max_tokens // length
        words = [self._written(word, language) for word in words[:given] + new[:most]]
        hypotheses = [HeardHypothesis(words, -1.0, -0.1, truncated=len(new) > most)]
        return Heard(language, languages, 0.0, hypotheses)

    def _written(self, word, language):
        if self.spoken(word) == language:
            return word
        return word._replace(text=word.text.upper(), probability=self.foreign_probability)


def _search_for(model, pcm, **asked):
    defaults = {"prefix": (), "previous_text": "", "likely_words": (), "translate": False}
    asked["language"] = asked["language"] or model.language
    return SimpleNamespace(pcm=pcm, **defaults | asked)


def word_at(n, start, end):
    return HeardWord(f" w{n}", (n,), start, end, 0.9, start)


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def run(transcriber, *parts, piece=8000, patience=8):
    """Each part is audio or None, a flush. The searches keep up if `patience` allows them to."""

    async def write():
        for part in parts:
            if part is None:
                transcriber.flush()
            for at in range(0, len(part or b""), piece):
                await transcriber.write(part[at : at + piece])
                await turns(patience)
        transcriber.finish()

    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        tasks.create_task(write())
        return [update async for update in transcriber.updates()]
