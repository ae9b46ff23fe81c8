"""Speech beside faster-whisper int8, at width 4: errors, speed on files, and live sessions.

python -m benchmarks.speech [CASE ...] [--model ID] [--rounds N]

Run it with nothing else running. `live` and `sessions` play their audio at speaking pace.
"""

import json
import statistics
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version

import numpy as np

import livebeam
from benchmarks import faster_whisper_peer as peer
from benchmarks.data import BUILD, parser_for, print_table, private_client, processor
from benchmarks.recordings import Recording, clips, fleurs, join, joined
from livebeam.load_testing.delays import TimedUpdate, TimedWord, WordDelay, transcript_delays
from livebeam.sdk.sound import BYTES_PER_SECOND
from livebeam_server.service.cores import usable_cores

_PIECE = BYTES_PER_SECOND // 10
_TRIAL_SECONDS = 30
_LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
Player = Callable[[Recording], Iterator[TimedUpdate]]


def transcribe(client: livebeam.Client, recording: Recording, language: str = "", **options) -> str:
    with client.live(source_language=language, realtime=False, **options) as session:
        session.write_audio(recording.pcm)
        session.finish()
        return "".join(update.settled for update in session)


def play(client: livebeam.Client, recording: Recording, **options: float) -> Iterator[TimedUpdate]:
    with client.live(source_language="en", **options) as session:
        began = time.monotonic()

        def speak() -> None:
            for at in range(0, len(recording.pcm), _PIECE):
                time.sleep(max(began + (at + _PIECE) / BYTES_PER_SECOND - time.monotonic(), 0))
                session.write_audio(recording.pcm[at : at + _PIECE])
            session.finish()

        threading.Thread(target=speak, daemon=True).start()
        for update in session:
            words = [TimedWord(word.text, word.end_seconds) for word in update.words]
            yield TimedUpdate(time.monotonic() - began, words, update.tail)


def wer(client: livebeam.Client, texts: Sequence[str], recordings: Sequence[Recording]) -> str:
    references = [[recording.text] for recording in recordings]
    scores = client.score(list(texts), references, metrics=["wer"], wer_normalized=True)
    return f"{scores.wer.score:.1f}"


def side_by_side(work: Callable, items: Sequence, workers: int) -> list:
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def peers_transcripts(model: str, name: str, recordings: list[Recording], batch: int) -> list[str]:
    """They take minutes, and are kept."""
    path = BUILD / f"faster-whisper-{version('faster-whisper')}-{model.split('/')[-1]}-{name}.json"
    if not path.exists():
        work = partial(peer.transcribe, peer.peer(model, usable_cores()), batch=batch)
        path.write_text(json.dumps(side_by_side(work, recordings, usable_cores())))
    return json.loads(path.read_text())


def errors(client: livebeam.Client, args: Namespace) -> None:
    rows = []
    for name, read in {"clips": clips, "joined": joined, "fleurs": fleurs}.items():
        recordings = read(args.data)
        ours = side_by_side(partial(transcribe, client), recordings, 8)
        theirs = [peers_transcripts(args.model, name, recordings, 0)]
        if read is joined:
            theirs.append(peers_transcripts(args.model, "batched", recordings, 8))
        theirs_scores = ", batched ".join(wer(client, one, recordings) for one in theirs)
        rows.append((name, wer(client, ours, recordings), theirs_scores))
    print_table(("WER, with the language detected", "livebeam", "faster-whisper"), rows)


def files(client: livebeam.Client, args: Namespace) -> None:
    """faster-whisper's best settings are found in the first round."""
    recordings, cores = joined(args.data), usable_cores()
    whole = join("all", recordings)

    def speed(work: Callable[[Recording], str], items: list[Recording], workers: int) -> float:
        began = time.perf_counter()
        side_by_side(work, items, workers)
        return whole.seconds / (time.perf_counter() - began)

    def theirs(items: list[Recording], workers: int, batch: int) -> float:
        whisper = peer.peer(args.model, workers)
        peer.transcribe(whisper, clips(args.data)[2], "en", batch)  # to warm it up
        found = speed(partial(peer.transcribe, whisper, language="en", batch=batch), items, workers)
        print(f"faster-whisper, {len(items)} files, {workers=}, {batch=}: {found:.1f}", flush=True)
        return found

    rows = []
    for title, items, choices in (
        ("one file", [whole], [(1, 4), (1, 16)]),
        ("six files", recordings, [(cores, 0), (cores, 8)]),
    ):
        pairs = []
        for _ in range(args.rounds):
            best, choice = max((theirs(items, *choice), choice) for choice in choices)
            choices = [choice]
            pairs.append((speed(partial(transcribe, client, language="en"), items, cores), best))
        ratios = [ours / best for ours, best in pairs]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        rows.append(
            (title, *(f"{statistics.median(x):.1f}" for x in zip(*pairs, strict=True)), spread)
        )
    print_table(("seconds of audio a second", "livebeam", "faster-whisper", "ratio"), rows)


def _summary(delays: Sequence[WordDelay]) -> list[str]:
    """The median and the 95th percentile, to shown and to settled."""
    columns = ([delay.shown for delay in delays], [delay.settled for delay in delays])
    return ["{:.2f} ({:.2f})".format(*np.percentile(column, [50, 95])) for column in columns]


def live(client: livebeam.Client, args: Namespace) -> None:
    recordings = joined(args.data)
    options = {} if args.caution is None else {"caution": args.caution}
    talks = [list(play(client, recording, **options)) for recording in recordings]
    texts = [" ".join(word.text for update in talk for word in update.settled) for talk in talks]
    delays = [delay for talk in talks for delay in transcript_delays(talk)]
    row = (wer(client, texts, recordings), *_summary(delays))
    print_table(("live WER", "shown (p95)", "settled (p95)"), [row])


def _trial(player: Player, speech: Recording, count: int) -> list[WordDelay]:
    """Each session plays another part of the speech, and they start a moment apart."""
    length = _TRIAL_SECONDS * BYTES_PER_SECOND
    parts = len(speech.pcm) // length

    def one(index: int) -> list[WordDelay]:
        time.sleep(2 * index / count)
        at = 5 * index % parts * length
        return list(transcript_delays(player(speech._replace(pcm=speech.pcm[at : at + length]))))

    return [delay for delays in side_by_side(one, range(count), count) for delay in delays]


def sessions(client: livebeam.Client, args: Namespace) -> None:
    """More and more at once, until the median word settles later than --delay."""
    speech, rows = join("all", clips(args.data)), []

    def theirs(count: int) -> Player:
        return partial(peer.live, peer.peer(args.model, min(count, usable_cores())), language="en")

    players = {"faster-whisper": theirs} if "whisper" in args.model else {}
    for name, player in (players | {"livebeam": lambda _: partial(play, client)}).items():
        # livebeam starts from the count that faster-whisper failed at.
        for count in [count for count in _LADDER if not rows or count >= rows[-1][1]]:
            delays = _trial(player(count), speech, count)
            rows.append((name, count, *_summary(delays), len(delays) // count))
            print(*rows[-1], flush=True)
            if statistics.median(delay.settled for delay in delays) > args.delay:
                break
    print_table(("", "sessions", "shown (p95)", "settled (p95)", "words a session"), rows)


def silence(client: livebeam.Client, args: Namespace) -> None:
    times, random = np.arange(60 * 16000) / 16000, np.random.default_rng(0)
    white = random.standard_normal(len(times))
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.arange(len(times) // 2 + 1) + 100))
    notes = 220 * 2 ** (random.integers(24, size=180).repeat(len(times) // 180 + 1) / 12)
    phase = 2 * np.pi * np.cumsum(notes[: len(times)]) / 16000
    sounds = {
        "silence": 0 * times,
        "white noise": 0.1 * white,
        "pink noise": 0.1 * pink / pink.std(),
        "a tone": 0.3 * np.sin(2 * np.pi * 440 * times),
        "a tune": 0.2 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6)),
    }
    rows = []
    for name, sound in sounds.items():
        pcm, texts = (32767 * sound).astype("<i2").tobytes(), []
        for realtime in (False, True):
            with client.live(realtime=realtime) as session:
                session.write_audio(pcm)
                session.finish()
                texts.append(repr("".join(update.settled + update.tail for update in session)))
        rows.append((name, *texts))
    print_table(("a minute of", "as a file", "live"), rows)


CASES = {case.__name__: case for case in (errors, files, live, sessions, silence)}

if __name__ == "__main__":
    parser = parser_for(__doc__, needs="speech")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--rounds", type=int, default=3, help="of `files`")
    parser.add_argument("--caution", type=float, help="for `live`")
    parser.add_argument("--delay", type=float, default=4.0, help="seconds, for `sessions`")
    arguments = parser.parse_args()
    BUILD.mkdir(parents=True, exist_ok=True)
    print(f"{arguments.model} on {usable_cores()} cores of {processor()}\n")
    with private_client(arguments.model) as own_client:
        transcribe(own_client, clips(arguments.data)[2])
        for case in arguments.cases or CASES:
            CASES[case](own_client, arguments)
