import io
import os
import random
import sys
import threading
import wave
from pathlib import Path

import pytest

from livebeam.sdk.errors import InvalidRequestError, MissingExtraError
from livebeam.sdk.sound import BYTES_PER_SECOND, Sound
from tests.caption.sounds import (
    interleaved,
    inverted,
    loudness,
    save,
    save_tracks,
    streaming_wav_header,
    tone,
)

SECOND = BYTES_PER_SECOND
NOISE = random.Random(0).randbytes(8 * SECOND)


def read(path, pcm_rate=None, **options):
    with Sound(str(path), pcm_rate, **options) as sound:
        chunks = list(sound)
    assert max(map(len, chunks)) <= SECOND
    return b"".join(chunks), sound


def read_piped(path):
    """The pipe is written in small pieces of any size, which divide headers too."""
    data, sizes = path.read_bytes(), random.Random(0)
    os.mkfifo(pipe := path.with_name("pipe"))

    def write():
        with pipe.open("wb", 0) as file:
            at = 0
            while at < len(data):
                at += file.write(data[at : at + sizes.randint(1, 300)])

    threading.Thread(target=write, daemon=True).start()
    return read(pipe)


either_way = pytest.mark.parametrize("read", [read, read_piped])


def save_channels(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, 16_000, 0, "NONE", ""))
        file.writeframes(interleaved(*channels))
    return path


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


@either_way
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("a.aac", ("aac", 44_100, "stereo"), ("aac", 22_050)),
        ("a.mp3", ("libmp3lame", 44_100), ("libmp3lame", 22_050, "stereo")),
        ("a.ogg", ("libopus", 48_000), ("libopus", 48_000, "stereo")),
        ("a.ogg", ("flac", 16_000), ("libopus", 48_000)),
        ("a.flac", ("flac", 48_000), ("flac", 22_050, "stereo")),
        ("a.wav", ("pcm_s16le", 8000), ("pcm_s24le", 48_000, "stereo")),
        ("a.ts", ("mp2", 48_000), ("aac", 48_000)),
    ],
)
def test_recordings_may_be_joined(tmp_path, read, name, first, second):
    path = tmp_path / name
    parts = [(bytes(2 * SECOND), first), (tone(2), second), (bytes(2 * SECOND), first)]
    path.write_bytes(b"".join(save(path, pcm, *shape).read_bytes() for pcm, shape in parts))
    pcm, sound = read(path)
    assert (sound.position, sound.damage) == (pytest.approx(6, abs=0.25), "")
    seconds = [pcm[at * SECOND // 2 :][:SECOND] for at in (1, 5, 9)]
    assert [loudness(second) > 1500 for second in seconds] == [False, True, False]


@either_way
def test_a_broadcast_may_move_its_sound_to_another_stream(tmp_path, read):
    path = tmp_path / "a.ts"
    parts = [
        save_tracks(path, {"eng": [(start, tone(2))]}, "mp2", mpegts_start_pid=pid).read_bytes()
        for start, pid in [(1, "256"), (3, "400"), (5, "256")]
    ]
    path.write_bytes(b"".join(parts))
    _, sound = read(path)
    assert (sound.position, sound.damage) == (pytest.approx(6, abs=0.1), "")


def test_joined_mp4_files_are_not_passed_off_as_whole(tmp_path):
    path = save(tmp_path / "a.m4a", tone(1), "aac")
    path.write_bytes(2 * path.read_bytes())
    assert "which may be unread sound" in read(path)[1].damage


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.caf", "alac")])
def test_a_pipe_may_have_its_index_last(tmp_path, name, codec):
    path = save(tmp_path / name, 2 * NOISE, codec)
    pcm, sound = read_piped(path)
    assert (pcm, sound.damage) == (read(path)[0], "")


@either_way
@pytest.mark.parametrize("stated", [0, SECOND, SECOND + 2, len(NOISE)])
def test_a_wav_is_read_past_a_size_that_is_too_small(tmp_path, read, stated):
    header = streaming_wav_header()
    sizes = [size.to_bytes(4, "little") for size in (stated + 36, stated)]
    after = b"LIST\4\0\0\0INFO" * (stated == len(NOISE))  # which is no sound
    path = tmp_path / "a.wav"
    path.write_bytes(b"RIFF" + sizes[0] + header[8:-4] + sizes[1] + NOISE + after)
    pcm, sound = read(path)
    assert (pcm, sound.damage) == (NOISE, "")


def test_a_long_gap_keeps_its_time(tmp_path):
    path = save_tracks(tmp_path / "a.mka", {"eng": [(0, tone(1)), (700, tone(1))]}, "pcm_s16le")
    pcm, sound = read(path)
    assert pcm == tone(1) + bytes(699 * SECOND) + tone(1)
    assert "699.0 s of its sound are missing" in sound.damage


@pytest.mark.parametrize(("name", "codec", "leap"), [("a.ts", "mp2", 700), ("a.mka", "aac", 10**6)])
def test_a_leap_of_the_clock_is_reported(tmp_path, name, codec, leap):
    _, sound = read(save_tracks(tmp_path / name, {"eng": [(0, tone(2)), (leap, tone(2))]}, codec))
    assert sound.position == pytest.approx(4, abs=0.25)
    assert f"has a clock that leaps by {leap - 2} s" in sound.damage


def test_a_broadcast_keeps_its_time_while_another_stream_plays_on(tmp_path):
    tracks = {"ger": [(0, tone(2)), (620, tone(2))], "eng": [(0, bytes(622 * SECOND))]}
    _, sound = read(save_tracks(tmp_path / "a.ts", tracks, "mp2"), track="1")
    assert sound.position == pytest.approx(622, abs=0.25)


@pytest.mark.parametrize("count", [2, 3, 4, 6, 8, 12])
def test_every_channel_is_heard(tmp_path, count):
    for channel in range(count):
        channels = [tone(0.1) if one == channel else bytes(SECOND // 10) for one in range(count)]
        pcm, _ = read(save_channels(tmp_path / "a.wav", *channels))
        assert loudness(pcm) > 0.7 * loudness(tone(0.1)) / count


def test_channels_that_cancel_are_heard_and_then_mixed_again(tmp_path):
    loud, silence = tone(1), bytes(SECOND)
    left, right = loud + loud + silence, loud + inverted(loud) + loud
    pcm, _ = read(save_channels(tmp_path / "a.wav", left, right))
    ends = [pcm[: (second + 1) * SECOND][-SECOND * 9 // 10 :] for second in range(3)]
    assert [loudness(end) / loudness(loud) for end in ends] == pytest.approx([1, 1, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("options", "seconds", "choice"),
    [
        ({}, 1, "1 (ger)"),
        ({"language": "en-GB"}, 2, "2 (eng)"),
        ({"language": "ja"}, 1, "1 (ger)"),
        ({"language": "en", "track": "3"}, 3, "3 (fre)"),
        ({"track": "fra"}, 3, "3 (fre)"),
    ],
)
def test_one_of_several_tracks_is_read_and_named(tmp_path, options, seconds, choice):
    tracks = {name: [(0, tone(at))] for at, name in enumerate(["ger", "eng", "fre"], 1)}
    pcm, sound = read(save_tracks(tmp_path / "a.mka", tracks, "flac"), **options)
    assert (pcm, sound.damage) == (tone(seconds), "")
    assert sound.choice.endswith(f"3 sound tracks: 1 (ger), 2 (eng), 3 (fre); reading {choice}")


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.mkv", "flac"),
        ("a.ogg", "libopus"),
        ("a.caf", "pcm_s16le"),
        ("a.w64", "pcm_s16le"),
        ("a.wma", "wmav2"),
        ("a.avi", "pcm_s16le"),
    ],
)
def test_a_file_that_is_cut_short_gives_what_it_has(tmp_path, name, codec):
    path = save(tmp_path / name, NOISE, codec)
    assert read(path)[1].damage == ""
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    _, sound = read(path)
    assert 2.9 < sound.position < 4.1
    assert not sound.is_whole
    assert f"{name} is damaged or cut short: its sound ends after" in sound.damage
    assert "may be cut short" in read_piped(path)[1].damage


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
    with pytest.raises(InvalidRequestError, match=message):
        read(tmp_path / "a.mkv")


@either_way
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, read, name, text):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.ts", tone(1), "mp2")
    Path(name).write_text(text)
    with pytest.raises(InvalidRequestError, match="in no known format"):
        read(Path(name))


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.ogg", "libopus")])
def test_a_file_object_is_read_and_left_open(tmp_path, name, codec):
    path = save(tmp_path / name, NOISE, codec)
    file = io.BytesIO(path.read_bytes())
    assert (b"".join(Sound(file)), file.closed) == (read(path)[0], False)


def test_without_pyav_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match="pip install av"):
        Sound("a.wav")
