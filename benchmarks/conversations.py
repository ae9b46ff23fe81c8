"""Seeded conversations: how many turns are lost, from files and live, beside faster-whisper.

python -m benchmarks.conversations [CASE ...] [--seed N] [--turns N] [--model ID]

A turn is lost if the transcript has under half of the right words that its clip gives when it is
heard alone. The transcriber runs in this process, and gets more sound only once it is idle, so no
result depends on the machine's speed or load.
"""

import asyncio
import random
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import jiwer
import numpy as np

from benchmarks.data import BUILD, parser_for, print_table
from benchmarks.recordings import Recording, clips, fleurs
from livebeam.sdk.sound import BYTES_PER_SECOND
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import EngineSettings, Segment
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.transcribe.transcriber import Transcriber
from livebeam_server.pipelines.transcribe.updates import SpeechOptions, TranscriptUpdate
from livebeam_server.search.options import resolve_options
from livebeam_server.service.cores import usable_cores

_RATE = BYTES_PER_SECOND // 2
_LONGEST_TURN = 15.0  # seconds
_LOUD, _RANGE = -20.0, 30.0  # decibels
_LONGEST_PAUSE = 3.0
_NO_PAUSE, _REPEAT, _NEW_LANGUAGE = 0.25, 0.12, 0.3  # shares of the turns
_PIECE = BYTES_PER_SECOND // 10
_IDLE_TURNS = 100  # of the event loop: more than any chain of searches takes
_TIMES = re.compile(r"from ([\d.]+) to ([\d.]+) s")


class Turn(NamedTuple):
    clip: Recording  # at the loud level
    start: float

    @property
    def end(self) -> float:
        return self.start + self.clip.seconds


class Conversation(NamedTuple):
    recording: Recording
    turns: list[Turn]


class Transcript(NamedTuple):
    text: str
    warned: Sequence[tuple[float, float]] = ()


def turns_by_language(data: Path) -> dict[str, list[Recording]]:
    found: dict[str, list[Recording]] = {}
    for clip in map(_trimmed, clips(data) + fleurs(data)):
        if clip.seconds <= _LONGEST_TURN:
            language = clip.name.split("-")[1] if clip.name.startswith("fleurs") else "en"
            found.setdefault(language, []).append(clip)
    return found


def _trimmed(clip: Recording) -> Recording:
    """At the loud level, with at most 0.15 s of the quiet around it."""
    sound, frame = np.frombuffer(clip.pcm, "<i2") / 32768, _RATE // 20
    levels = sound[: len(sound) // frame * frame].reshape(-1, frame).std(axis=1)
    first, last = np.flatnonzero(levels > np.percentile(levels, 95) / 15)[[0, -1]]
    sound = sound[max(first - 3, 0) * frame : (last + 4) * frame]
    gain = min(10 ** (_LOUD / 20) / sound.std(), 1 / np.abs(sound).max())
    return clip._replace(pcm=(32767 * gain * sound).astype("<i2").tobytes())


def conversations(pool: dict[str, list[Recording]], seed: int, turns: int) -> list[Conversation]:
    """Of 2 to 6 turns each, until there are at least so many in all."""
    chance, made = random.Random(seed), []
    while sum(len(one.turns) for one in made) < turns:
        language, pcm, own = chance.choice(sorted(pool)), b"", []
        for _ in range(chance.randint(2, 6)):
            if own and chance.random() > _NO_PAUSE:
                pcm += bytes(2 * round(chance.uniform(0, _LONGEST_PAUSE) * _RATE))
            if not own or chance.random() > _REPEAT:
                if chance.random() < _NEW_LANGUAGE:
                    language = chance.choice(sorted(pool.keys() - {language}))
                clip = chance.choice(pool[language])
                gain = 10 ** (-chance.uniform(0, _RANGE) / 20)
            own.append(Turn(clip, len(pcm) / BYTES_PER_SECOND))
            pcm += np.rint(gain * np.frombuffer(clip.pcm, "<i2")).astype("<i2").tobytes()
        text = " ".join(turn.clip.text for turn in own)
        made.append(Conversation(Recording(f"{seed}-{len(made)}", pcm, text), own))
    return made


class InlineLane:
    """Finishes each search as it is submitted."""

    def __init__(self, model: str, threads: int) -> None:
        loaded = load(EngineSettings(model, "int8", threads, 1 << 28, 64))
        self.engine = SimpleNamespace(ready=loaded.ready, tokenizer=loaded.tokenizer)
        self.options = resolve_options({}, loaded.card.defaults, loaded.card.max_output_tokens)
        self._scheduler = Scheduler(loaded, 64)

    async def submit(self, segment: Segment) -> Mailbox:
        mailbox = Mailbox(0, lambda _: None)
        self._scheduler.submit(segment)
        while not self._scheduler.idle:
            for outcome in self._scheduler.step().outcomes.values():
                mailbox.close(outcome)
        return mailbox


async def updates_of(lane: Any, pcm: bytes, options: SpeechOptions) -> list[TranscriptUpdate]:
    transcriber = Transcriber(lane, options)

    async def speak() -> None:
        for at in range(0, len(pcm), _PIECE):
            await transcriber.write(pcm[at : at + _PIECE])
            for _ in range(_IDLE_TURNS * options.realtime):
                await asyncio.sleep(0)
        transcriber.finish()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(speak())
        return [update async for update in transcriber.updates()]


def transcript_of(lane: InlineLane, recording: Recording, *, realtime: bool = False) -> Transcript:
    options = SpeechOptions("", lane.options, caution=0.5, realtime=realtime)
    updates = asyncio.run(updates_of(lane, recording.pcm, options))
    times = (_TIMES.search(one.message) for update in updates for one in update.warnings)
    return Transcript(
        "".join(word.text for update in updates for word in update.settled),
        [(float(found[1]), float(found[2])) for found in times if found],
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['’]", "", text).casefold())


def compared(references: Sequence[str], text: str) -> tuple[list[int], int]:
    """How many words of each reference the text has, and how many errors it has in all."""
    owners = [index for index, one in enumerate(references) for _ in _words(one)]
    found = jiwer.process_words(" ".join(_words(" ".join(references))), " ".join(_words(text)))
    right = [0] * len(references)
    for chunk in found.alignments[0]:
        if chunk.type == "equal":
            for owner in owners[chunk.ref_start_idx : chunk.ref_end_idx]:
                right[owner] += 1
    return right, found.substitutions + found.deletions + found.insertions


def lost_turns(talk: Conversation, text: str, alone: dict[str, str]) -> Iterator[Turn]:
    right, _ = compared([turn.clip.text for turn in talk.turns], text)
    for turn, count in zip(talk.turns, right, strict=True):
        if 2 * count < compared([turn.clip.text], alone[turn.clip.name])[0][0]:
            yield turn


def summary(
    talks: Sequence[Conversation], transcripts: Sequence[Transcript], alone: dict[str, str]
) -> tuple[int, int, str]:
    """The turns that are lost, those of them with a warning, and the WER."""
    lost = warned = 0
    for talk, (text, spans) in zip(talks, transcripts, strict=True):
        for turn in lost_turns(talk, text, alone):
            lost += 1
            warned += any(start < turn.end and turn.start < end for start, end in spans)
    texts = (transcript.text for transcript in transcripts)
    return lost, warned, wer(zip((talk.recording.text for talk in talks), texts, strict=True))


def wer(pairs: Iterable[tuple[str, str]]) -> str:
    """Of references and their transcripts."""
    counts = [(compared([said], text)[1], len(_words(said))) for said, text in pairs]
    errors, words = map(sum, zip(*counts, strict=True))
    return f"{100 * errors / words:.1f}"


def main(args: Namespace) -> None:
    talks = conversations(turns_by_language(args.data), args.seed, args.turns)
    turns = [turn.clip for talk in talks for turn in talk.turns]
    lane = InlineLane(args.model, args.threads)

    @cache
    def transcribe(case: str, recording: Recording) -> Transcript:
        if case != "faster-whisper":
            return transcript_of(lane, recording, realtime=case == "live")
        from benchmarks import faster_whisper_peer as peer

        whisper = peer.peer(args.model, usable_cores() // args.threads)
        return Transcript(peer.transcribe(whisper, recording, multilingual=True))

    def row(case: str) -> tuple[object, ...]:
        # Every row is judged by these, so that a lost turn means the same in each.
        alone = {clip.name: transcribe("files", clip).text for clip in turns}
        found = summary(talks, [transcribe(case, talk.recording) for talk in talks], alone)
        return case, *found, wer((clip.text, transcribe(case, clip).text) for clip in turns)

    print(f"{len(turns)} turns in {len(talks)} conversations\n")
    header = "", "turns lost", "with a warning", "WER", "WER of the clips one by one"
    print_table(header, map(row, args.cases or CASES))


CASES = ("files", "live", "faster-whisper")

if __name__ == "__main__":
    parser = parser_for(__doc__, needs="speech")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--threads", type=int, default=usable_cores())
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    BUILD.mkdir(parents=True, exist_ok=True)
    main(arguments)
