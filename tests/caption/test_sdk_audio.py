"""A sound file's bytes, given to the SDK where samples belong."""

import pytest

from livebeam import InvalidRequestError
from livebeam.sdk.requests import decode_request
from livebeam.sdk.session_input import SessionInput
from livebeam.v1.live_pb2 import SessionStart
from tests.caption.sounds import loudness, save, streaming_wav_header, tone

SOUND = tone(2)
FILES = [
    ("a.wav", "pcm_s16le", 44_100),
    ("a.ogg", "libopus", 48_000),
    ("a.flac", "flac", 16_000),
    ("a.mp3", "libmp3lame", 22_050),
    ("a.m4a", "aac", 48_000),
    ("a.webm", "libopus", 48_000),
    ("a.aiff", "pcm_s16be", 8000),
    ("a.wma", "wmav2", 22_050),
]


def sent(audio):
    return decode_request(None, {}, audio).audio


def written(*pieces):
    session = SessionInput(SessionStart())
    for piece in pieces:
        session.write_audio(piece)
    return b"".join(request.audio for request in iter(lambda: take(session), None))


def take(session):
    return session.take() if session.has_unsent else None


@pytest.mark.parametrize(("name", "codec", "rate"), FILES)
def test_a_request_decodes_a_file_and_a_session_says_how_to(tmp_path, name, codec, rate):
    data = save(tmp_path / name, SOUND, codec, rate).read_bytes()
    assert len(samples := sent(data)) == pytest.approx(len(SOUND), rel=0.1)
    assert loudness(samples) == pytest.approx(loudness(SOUND), rel=0.1)
    with pytest.raises(InvalidRequestError, match=r"livebeam\.Sound"):
        written(b"", data[:1000])


def test_samples_pass_as_they_are_and_lose_a_wavs_header(tmp_path):
    data = save(tmp_path / "a.wav", SOUND).read_bytes()
    assert sent(SOUND) == sent(data) == written(data) == written(data[:100], data[100:]) == SOUND
    assert written(streaming_wav_header(), b"OggS\0\0") == b"OggS\0\0"


def test_a_file_that_is_damaged_or_too_long_is_refused(tmp_path):
    long = save(tmp_path / "a.flac", bytes(70 * len(SOUND)), "flac").read_bytes()
    cut = save(tmp_path / "a.wav", SOUND, rate=8000).read_bytes()[:9000]
    for data, problem in {long: "too long", cut: "cut short", b"OggS\0junk": "damaged"}.items():
        with pytest.raises(InvalidRequestError, match=problem):
            sent(data)
