import random
import sys

import pytest

from livebeam.files import FileError
from livebeam.sdk.errors import MissingExtraError
from livebeam.sound import BYTES_PER_SECOND, Sound
from tests.caption.sounds import loudness, save, streaming_wav_header, tone

SECOND = BYTES_PER_SECOND
NOISE = random.Random(0).randbytes(8 * SECOND)


def read(path, pcm_rate=None):
    with Sound(str(path), pcm_rate) as sound:
        chunks = list(sound)
    assert max(map(len, chunks)) <= SECOND
    return b"".join(chunks), sound


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.wav", {"codec": "pcm_s24le", "rate": 96_000, "layout": "5.1"}),
        ("a.wav", {"codec": "pcm_mulaw", "rate": 8000}),
        ("a.flac", {"codec": "flac", "rate": 22_050, "layout": "stereo"}),
        ("a.mp3", {"codec": "libmp3lame", "rate": 44_100, "layout": "stereo"}),
        ("a.opus", {"codec": "libopus", "rate": 48_000}),
        ("a.mp4", {"codec": "aac", "rate": 44_100, "video_seconds": 2}),
        ("longer-picture.mkv", {"codec": "aac", "rate": 48_000, "video_seconds": 9}),
        ("http:a b.ts", {"codec": "mp2", "rate": 48_000, "delay": 100}),
    ],
)
def test_any_format_gives_the_same_sound_at_the_same_time(tmp_path, name, settings):
    pcm, sound = read(save(tmp_path / name, bytes(SECOND) + tone(1), **settings))
    assert len(pcm) / SECOND == pytest.approx(2, abs=0.1) == sound.position
    assert loudness(pcm[: SECOND * 9 // 10]) < 100 < 1500 < loudness(pcm[SECOND * 11 // 10 :])
    assert (sound.damage, sound.is_whole) == ("", True)


def test_samples_that_need_no_change_get_none(tmp_path):
    (tmp_path / "raw").write_bytes(NOISE)
    (tmp_path / "piped.wav").write_bytes(streaming_wav_header() + NOISE)
    assert read(tmp_path / "raw", 16_000)[0] == NOISE
    assert len(read(tmp_path / "raw", 32_000)[0]) == len(NOISE) // 2
    pcm, sound = read(tmp_path / "piped.wav")
    assert (pcm, sound.damage) == (NOISE, "")


def test_sound_that_starts_after_the_picture_keeps_its_time(tmp_path):
    pcm, sound = read(save(tmp_path / "a.mkv", tone(1), video_seconds=4, delay=3))
    assert (pcm, sound.damage) == (bytes(3 * SECOND) + tone(1), "")


def test_recordings_of_different_rates_may_be_joined(tmp_path):
    shapes = [(44_100, "stereo"), (22_050, "mono")]
    parts = [save(tmp_path / "a.aac", tone(2), "aac", *shape).read_bytes() for shape in shapes]
    (tmp_path / "both.aac").write_bytes(b"".join(parts))
    assert read(tmp_path / "both.aac")[1].position == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.mkv", "flac"),
        ("a.ogg", "libopus"),
    ],
)
def test_a_file_that_is_cut_short_gives_what_it_has(tmp_path, name, codec):
    path = save(tmp_path / name, NOISE, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    _, sound = read(path)
    assert 2.9 < sound.position < 4.1
    assert not sound.is_whole
    assert f"{name} is damaged or cut short: its sound ends after" in sound.damage


def test_what_follows_a_hole_keeps_its_time(tmp_path):
    path = save(tmp_path / "a.flac", NOISE, "flac")
    data = path.read_bytes()
    path.write_bytes(data[:100_000] + bytes(50_000) + data[150_000:])
    pcm, sound = read(path)
    assert (len(pcm), pcm[-SECOND:], sound.is_whole) == (len(NOISE), NOISE[-SECOND:], False)
    assert "s of its sound are missing" in sound.damage


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "cannot read .*: No such file"),
        (lambda path: path.mkdir(), "cannot read .*: Is a directory"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("Not sound.\n"), "in no known format"),
        (lambda path: path.write_bytes(streaming_wav_header()), "holds no sound"),
        (lambda path: save(path, b"", None, video_seconds=1), "has no sound track"),
    ],
)
def test_a_file_without_sound_says_why(tmp_path, make, message):
    make(tmp_path / "a.mkv")
    with pytest.raises(FileError, match=message):
        read(tmp_path / "a.mkv")


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.wav", tone(1))
    (tmp_path / "list").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(FileError, match="in no known format"):
        read("list")


def test_without_pyav_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match="pip install av"):
        Sound("a.wav")
