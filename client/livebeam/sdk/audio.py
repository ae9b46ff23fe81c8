"""Tells a sound file's bytes from bare samples, which are all that the server takes."""

import io
import re

from livebeam.sdk.sound import Sound, unusable

# Each signature is long enough that no samples start with it by chance.
_SOUND_FILE = re.compile(
    rb"(?s)(?:RIFF|RF64)....(?:WAVE|AVI )|riff\x2e\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01|OggS\0"
    rb"|fLaC[\0\x80]|ID3[\2-\4]\0|....ftyp[ -~]{4}|\x1a\x45\xdf\xa3.{1,8}\x42|\x30\x26\xb2\x75\x8e"
    rb"|#!AMR|\.snd\0|FLV\x01[\1\4\5]|\xff[\xe2-\xfb].{2,4}\0{7,32}(?:Xing|Info)"
)
# The header of a WAV that holds just such samples: PCM, one channel, 16,000 a second, 16 bits.
_PLAIN_WAV = re.compile(
    rb"(?s)RIFF(?P<size>....)WAVEfmt .\0\0\0\x01\0\x01\0\x80\x3e\0\0.{6}\x10\0"
    rb".{0,200}?data(?P<data_size>....)"
)
# Far more than a server takes in one request, whose own error states its limit.
_MAX_CLIP_SECONDS = 120


def clip_samples(audio: bytes) -> bytes:
    """The samples of one request's audio."""
    if _PLAIN_WAV.match(audio) or not _SOUND_FILE.match(audio):
        return first_samples(audio)
    chunks = []
    with Sound(io.BytesIO(audio)) as sound:
        for chunk in sound:
            chunks.append(chunk)
            if sound.position > _MAX_CLIP_SECONDS:
                raise unusable("the audio is too long for one request: use a live session")
    if not sound.is_whole:
        raise unusable(sound.damage)
    return b"".join(chunks)


def first_samples(audio: bytes) -> bytes:
    """The samples of a session's first write. It may be a piece of a file, so it is not decoded."""
    if header := _PLAIN_WAV.match(audio):
        size, data_size = (int.from_bytes(header[name], "little") for name in ("size", "data_size"))
        is_whole = size + 8 == len(audio)  # and then tags may follow the samples
        return audio[header.end() :][: data_size if is_whole else None]
    if _SOUND_FILE.match(audio):
        raise unusable(
            "this is a sound file, and a session takes 16 kHz mono 16-bit samples: "
            "write each piece that livebeam.Sound(file) gives"
        )
    return audio
