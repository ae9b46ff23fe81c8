"""Sound that tests make, in any container."""

import math
import struct
from array import array
from itertools import chain

import av

RATE = 16_000


def tone(seconds, rate=RATE):
    """Mono 16-bit samples of 400 Hz."""
    tenth = array(
        "h", (int(9000 * math.sin(800 * math.pi * at / rate)) for at in range(rate // 10))
    )
    return tenth.tobytes() * round(10 * seconds)


def loudness(pcm):
    samples = array("h", pcm)
    return math.sqrt(sum(sample * sample for sample in samples) / len(samples))


def streaming_wav_header():
    """As a recorder writes it to a pipe, before it knows the length."""
    shape = struct.pack("<IHHIIHH", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    return b"RIFF\xff\xff\xff\xffWAVEfmt " + shape + b"data\xff\xff\xff\xff"


def interleaved(*channels):
    return array("h", chain(*zip(*(array("h", one) for one in channels), strict=True))).tobytes()


def inverted(pcm):
    return array("h", (-sample for sample in array("h", pcm))).tobytes()


def save_tracks(path, tracks, codec="aac", **options):
    """`tracks` has each one's language, and its sound as (start in seconds, samples) stretches."""
    with av.open(str(path), "w", options=options) as container:
        streams = [
            container.add_stream(codec, RATE, layout="mono", bit_rate=48_000) for _ in tracks
        ]
        for stream, language in zip(streams, tracks, strict=True):
            stream.metadata["language"] = language
        for stream, stretches in zip(streams, tracks.values(), strict=True):
            for start, pcm in stretches:
                _encode(container, stream, pcm, start)
            container.mux(stream.encode(None))
    return path


def _encode(container, stream, pcm, start):
    for at in range(0, len(pcm), 3200):
        frame = av.AudioFrame("s16", "mono", len(pcm[at : at + 3200]) // 2)
        frame.planes[0].update(pcm[at : at + 3200])
        frame.sample_rate, frame.pts = RATE, start * RATE + at // 2
        container.mux(stream.encode(frame))


def save(path, pcm, codec="pcm_s16le", rate=RATE, layout="mono", video_seconds=0, delay=0):
    """With no codec, there is only the video. `delay` is when the sound starts."""
    with av.open(str(path), "w") as container:
        sound = codec and container.add_stream(codec, rate, layout=layout, bit_rate=64_000)
        if video_seconds:
            picture = container.add_stream("mpeg4", 2, width=16, height=16)
            for _ in range(2 * video_seconds):
                container.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")))
            container.mux(picture.encode(None))
        if sound:
            _encode(container, sound, pcm, delay)
            container.mux(sound.encode(None))
    return path
