"""What LibreTranslate's API costs beside gRPC, and whether an upload can hold up other calls.

python -m benchmarks.adapters [--lines N] [--rounds N] [--seconds S]

It starts its own server on loopback, and exits 1 if a target is missed.
"""

import io
import json
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import av
import grpc

from benchmarks.data import MODEL, benchmark_set, parser_for, print_table, processor
from benchmarks.recordings import clips
from livebeam.v1.decoding_pb2 import TranslateRequest
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub
from tests.caption.sounds import streaming_wav_header
from tests.gateway.adapters.ports import BEARER, TOKEN, Port, served

_LEAST_SHARE = 0.9
_MOST_HEALTH_SECONDS, _MOST_SHORT_SECONDS = 0.25, 1.0
_UPLOAD_BYTES, _UPLOAD_MINUTES = (25 << 20) - 1024, 180  # the default limits, less the form
_PROBE_PAUSE = 0.05
_BOUNDARY = b"livebeam-benchmark"


def _seconds(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def _libretranslate(port: Port, texts: list[str]) -> list[str]:
    body = {"q": texts, "source": "en", "target": "de", "api_key": TOKEN}
    return json.loads(port.call("POST", "/translate", body).text)["translatedText"]


def throughputs(port: Port, texts: list[str], rounds: int) -> tuple[float, float]:
    """Lines a second, in one call over gRPC and in one through /translate."""
    request = TranslateRequest(texts=texts, text_options={"target_language": "de"})
    with grpc.insecure_channel(port.server.address) as channel:

        def over_grpc() -> list[str]:
            metadata = [("authorization", BEARER["Authorization"])]
            response = LivebeamServiceStub(channel).Translate(request, metadata=metadata)
            return [one.text for one in response.translations]

        ways = (over_grpc, lambda: _libretranslate(port, texts))
        assert ways[0]() == ways[1]()
        times = [[_seconds(way) for way in ways] for _ in range(rounds)]
    first, second = (len(texts) / statistics.median(column) for column in zip(*times, strict=True))
    return first, second


def uploads(data: Path) -> Iterator[tuple[str, bytes]]:
    speech = b"".join(clip.pcm for clip in clips(data)[:20])[: 59 * 32_000]
    file, bare = io.BytesIO(), {"write_xing": "0", "id3v2_version": "0"}
    with av.open(file, "w", "mp3", bare) as container:
        stream = container.add_stream("libmp3lame", 16_000, layout="mono", bit_rate=16_000)
        frame = av.AudioFrame("s16", "mono", len(speech) // 2)
        frame.planes[0].update(speech)
        frame.sample_rate = 16_000
        container.mux(stream.encode(frame) + stream.encode(None))
    longest = file.getvalue() * _UPLOAD_MINUTES
    yield "the longest, an MP3", longest
    samples = speech * (_UPLOAD_BYTES // len(speech) + 1)
    yield "the largest, a WAV", (streaming_wav_header() + samples)[:_UPLOAD_BYTES]
    chance, damaged = random.Random(0), bytearray(longest)
    for at in range(4096, len(damaged) - 64, 1024):
        damaged[at : at + 64] = chance.randbytes(64)
    yield "that MP3, damaged all through", bytes(damaged)
    yield "random bytes", chance.randbytes(_UPLOAD_BYTES)
    almost = b"\r\n--" + _BOUNDARY[:-1]
    yield "all but the form's boundary, repeated", almost * (_UPLOAD_BYTES // len(almost))


def beside(port: Port, upload: bytes, seconds: float) -> tuple[float, float, str]:
    """The slowest health check and short translation, and the upload's status, if it got one."""
    head = b'--%s\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' % _BOUNDARY
    body = head + upload + b"\r\n--%s--\r\n" % _BOUNDARY
    form = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY.decode()}"}
    done, status = threading.Event(), "still running"

    def worst_of(probe: Callable[[], object]) -> float:
        figures = [_seconds(probe)]
        while not done.wait(_PROBE_PAUSE):
            figures.append(_seconds(probe))
        return max(figures)

    with ThreadPoolExecutor(2) as threads:
        health = threads.submit(worst_of, lambda: port.call("GET", "/v1/health"))
        short = threads.submit(worst_of, lambda: _libretranslate(port, ["Good morning."]))
        try:
            with port.sending("POST", "/v1/audio/transcriptions", body, BEARER | form) as sent:
                sent.sock.settimeout(seconds)
                with suppress(TimeoutError):
                    status = str(sent.getresponse().status)
        finally:
            done.set()
    port.server.wait_until_idle()
    return health.result(), short.result(), status


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20, help="that an upload is left to run")
    args = parser.parse_args()
    print(f"{processor()}\n")
    models = [f"--model={MODEL}", "--model=openai/whisper-base"]
    with (
        tempfile.TemporaryDirectory() as folder,
        served(Path(folder), *models, threads=None) as port,
    ):
        ours, theirs = throughputs(port, benchmark_set(args.data)[: args.lines], args.rounds)
        row = [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"]
        print_table(["gRPC, lines a second", "/translate", "share"], [row])
        rows = [(name, *beside(port, data, args.seconds)) for name, data in uploads(args.data)]
    print_table(
        ["beside", "health, ms", "short translation, ms", "its end"],
        ([name, f"{1000 * a:.0f}", f"{1000 * b:.0f}", end] for name, a, b, end in rows),
    )
    is_fair = all(a <= _MOST_HEALTH_SECONDS and b <= _MOST_SHORT_SECONDS for _, a, b, _ in rows)
    return int(not is_fair or theirs < _LEAST_SHARE * ours)


if __name__ == "__main__":
    sys.exit(main())
