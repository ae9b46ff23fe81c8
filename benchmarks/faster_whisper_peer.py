"""faster-whisper int8: on files, and in a live loop that settles what two passes agree on."""

import re
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel

from benchmarks.data import BUILD
from benchmarks.recordings import Recording
from livebeam.load_testing.delays import TimedUpdate, TimedWord
from livebeam_server.service.cores import usable_cores

WIDTH = 4
_RATE = 16000
_NEW_AUDIO = 0.5  # seconds between passes, at least, as in livebeam
_LONGEST_BUFFER = 10.0  # seconds, after which its settled start is cut off


@cache
def peer(model: str, workers: int = 1) -> WhisperModel:
    """The workers share the cores out."""
    folder = BUILD / f"{model.replace('/', '--')}-int8"
    if not folder.exists():
        from ctranslate2.converters import TransformersConverter

        files = ["tokenizer.json", "preprocessor_config.json"]
        TransformersConverter(model, copy_files=files).convert(str(folder), quantization="int8")
    threads = max(usable_cores() // workers, 1)
    return WhisperModel(
        str(folder), "cpu", compute_type="int8", cpu_threads=threads, num_workers=workers
    )


def _samples(recording: Recording) -> np.ndarray:
    return np.frombuffer(recording.pcm, "<i2") / np.float32(32768)


def transcribe(
    whisper: WhisperModel,
    recording: Recording,
    language: str | None = None,
    batch: int = 0,
    **options: bool,
) -> str:
    """With its defaults, or else through its batched pipeline. Neither times the words."""
    transcriber = BatchedInferencePipeline(whisper) if batch else whisper
    batching = {"batch_size": batch} if batch else {}
    segments, _ = transcriber.transcribe(
        _samples(recording), language, beam_size=WIDTH, **batching, **options
    )
    return "".join(segment.text for segment in segments).strip()


def _sound_of(word: TimedWord) -> str:
    return re.sub(r"\W", "", word.text).lower()


def live(whisper: WhisperModel, recording: Recording, language: str) -> Iterator[TimedUpdate]:
    """Plays it at speaking pace. Each pass reads all that has come since the buffer's start."""
    audio, began = _samples(recording), time.monotonic()
    start = heard = 0.0
    settled: list[TimedWord] = []
    tail: list[TimedWord] = []
    while heard < recording.seconds:
        time.sleep(max(began + heard + _NEW_AUDIO - time.monotonic(), 0))
        heard = min(time.monotonic() - began, recording.seconds)
        segments, _ = whisper.transcribe(
            audio[int(start * _RATE) : int(heard * _RATE)],
            language,
            beam_size=WIDTH,
            temperature=0,
            initial_prompt="".join(word.text for word in settled if word.end <= start)[-200:],
            word_timestamps=True,
            vad_filter=True,
        )
        settled_end = settled[-1].end if settled else 0.0
        words = [
            TimedWord(word.word, start + word.end)
            for segment in segments
            for word in segment.words
            if start + (word.start + word.end) / 2 > settled_end
        ]
        agreed = 0
        while agreed < min(len(words), len(tail)) and (
            _sound_of(words[agreed]) == _sound_of(tail[agreed])
        ):
            agreed += 1
        agreed = len(words) if heard == recording.seconds else agreed
        settled, tail = settled + words[:agreed], words[agreed:]
        yield TimedUpdate(time.monotonic() - began, words[:agreed], "".join(w.text for w in tail))
        if heard - start > _LONGEST_BUFFER and settled:
            start = max(start, settled[-1].end)
