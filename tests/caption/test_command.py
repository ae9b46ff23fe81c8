import asyncio
import io
import json
import math
import signal
import subprocess
import sys
import threading
from argparse import Namespace
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import segno

from livebeam.commands.session_options import SPEECH_MODEL, TRANSLATION_MODEL, private_models
from livebeam_server.service.flags import DEFAULT_MODEL
from tests.caption.sounds import save, save_tracks, streaming_wav_header, tone
from tests.client.scripted import PATIENCE
from tests.gateway.viewers import view
from tests.servers import wait_until

TEXT = "Good morning.\nIt is raining.\n"
SRT = """\
1
00:00:00,000 --> 00:00:01,000
Good morning.

2
00:00:01,000 --> 00:00:03,000
It is raining.

"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "talk.wav", tone(2.5))
    return tmp_path


@pytest.fixture
def caption(command, listener, folder):
    return lambda flags: command("caption", "--server", listener.address, *flags.split())


def outputs(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.suffix != ".wav"}


def test_a_file_is_sent_as_a_recording_with_its_options(caption, listener):
    assert caption("talk.wav --from en --caution 0.9 --beam-width 2 --ban um --model a") == (
        0,
        TEXT,
        "",
    )
    (start,) = listener.starts
    assert listener.heard == tone(2.5)
    assert start.session.HasField("realtime") and not start.session.realtime
    assert (start.session.source_language, start.session.caution) == ("en", 0.9)
    assert (start.session.models, start.steering.banned_phrases) == (["a"], ["um"])
    assert start.search.beam_width == 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("talk.wav --format srt", SRT),
        ("talk.wav --to de -o -", TEXT.upper()),
        ("--to de talk.wav", TEXT.upper()),
        ("talk.wav --from en --to en", TEXT),
        (
            "talk.wav --to de fr",
            "en\tGood morning.\nde\tGOOD MORNING.\nfr\tGOOD MORNING.\n"
            "en\tIt is raining.\nde\tIT IS RAINING.\nfr\tIT IS RAINING.\n",
        ),
    ],
)
def test_a_pipe_gets_settled_text(caption, flags, expected):
    assert caption(flags) == (0, expected, "")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-o a.SRT", {"a.SRT": SRT}),
        ("-o a.srt --format text", {"a.srt": TEXT}),
        ("-o a.srt --to de", {"a.srt": SRT.upper()}),
        (
            "-o a.srt --to de fr",
            {"a.en.srt": SRT, "a.de.srt": SRT.upper(), "a.fr.srt": SRT.upper()},
        ),
        ("-o a --from en --to en de", {"a.en": TEXT, "a.de": TEXT.upper()}),
    ],
)
def test_files(caption, folder, flags, expected):
    assert caption(f"talk.wav {flags}")[:2] == (0, "")
    assert outputs(folder) == expected


def test_json_has_every_track(caption):
    updates = [json.loads(line) for line in caption("talk.wav --to de --json").out.splitlines()]
    assert "".join(each["settled"] for each in updates if each["language"] == "de").split() == (
        TEXT.upper().split()
    )
    assert [word["endSeconds"] for each in updates for word in each["words"]] == [
        0.5,
        1,
        1.5,
        2,
        2.5,
    ]


def test_warnings_say_where(caption, listener):
    listener.warning = {"message": "it looped"}
    assert "warning: en at 0:02: it looped" in caption("talk.wav").err


@pytest.mark.parametrize("kind", ["WARNING_KIND_SPEECH_LOST", "WARNING_KIND_OTHER_LANGUAGE"])
def test_the_transcripts_warnings_show_when_only_a_translation_does(caption, listener, kind):
    listener.warning = {"kind": kind, "message": "from 0:01 to 0:02"}
    assert "warning: from 0:01 to 0:02\n" in caption("talk.wav --to de -o a.srt").err


def test_speech_that_got_no_words_is_not_called_silence(caption, listener):
    listener.words, listener.warning = [""], {"kind": "WARNING_KIND_SPEECH_LOST", "message": "lost"}
    assert set(caption("talk.wav").err.splitlines()) == {"livebeam: warning: lost"}


def test_a_transcript_stays_whole_when_its_language_changes(caption, listener, folder):
    listener.languages = dict.fromkeys(["It", "is", "raining."], "fr")
    assert caption("talk.wav") == (0, TEXT, "")
    assert caption("talk.wav --to en de").out == (
        "en\tGOOD MORNING.\nde\tGOOD MORNING.\n"
        "fr\tIt is raining.\nen\tIT IS RAINING.\nde\tIT IS RAINING.\n"
    )
    assert caption("talk.wav --to en de -o a.srt").code == 0
    assert outputs(folder) == {"a.fr.srt": SRT, "a.en.srt": SRT.upper(), "a.de.srt": SRT.upper()}


def test_a_sound_track_is_chosen_and_named(caption, listener, folder):
    save_tracks(folder / "a.mka", {"ger": [(0, tone(1))], "eng": [(0, tone(2))]}, "flac")
    for flags, number in {"": 1, "--from en": 2, "--track 2": 2, "--from en --track de": 1}.items():
        assert f"2 (eng); reading {number}" in caption(f"a.mka {flags}").err
        assert listener.heard == tone(number)


def test_success_replaces_an_earlier_file(caption, folder):
    (folder / "real").write_text("earlier")
    (folder / "real").chmod(0o600)
    (folder / "a.srt").symlink_to("real")
    assert caption("talk.wav -o a.srt").code == 0
    assert outputs(folder) == {"a.srt": SRT, "real": SRT}
    assert (folder / "real").stat().st_mode & 0o777 == 0o600


def test_only_the_languages_that_a_flag_names_are_replaced(caption, folder):
    for language in ("de", "en"):
        (folder / f"a.{language}.srt").write_text("earlier")
    ran = caption("talk.wav --to de fr -o a.srt")
    assert (ran.code, "a.en.srt stays as it is" in ran.err) == (0, True)
    translations = dict.fromkeys(("a.de.srt", "a.fr.srt"), SRT.upper())
    assert outputs(folder) == {"a.en.srt": "earlier", "a.en.new.srt": SRT, **translations}
    assert caption("talk.wav --from en --to en de -o a.srt").code == 0
    assert outputs(folder)["a.en.srt"] == SRT


def test_a_recording_is_not_replaced_whatever_its_name(caption, folder):
    (folder / "take.2").write_bytes(recording := (folder / "talk.wav").read_bytes())
    assert caption("talk.wav -o take.2").code == 2
    assert (folder / "take.2").read_bytes() == recording


def test_a_failure_keeps_an_earlier_file_and_what_had_settled(caption, listener, folder):
    (folder / "a.txt").write_text("earlier")
    listener.fails_after = 4
    ran = caption("talk.wav -o a.txt --retries 0")
    assert ran.code == 1
    assert outputs(folder) == {"a.txt": "earlier", "a.partial.txt": "Good morning.\nIt\n"}
    assert "a.partial.txt; a.txt is as it was" in ran.err


def test_a_failure_before_any_text_leaves_no_file(caption, folder):
    assert caption(f"talk.wav -o a.vtt --retries 0 --server unix:{folder}/none").code == 3
    assert outputs(folder) == {}


def test_a_file_that_is_cut_short_is_captioned_and_fails(caption, folder):
    path = folder / "talk.wav"
    path.write_bytes(path.read_bytes()[:40_000])
    ran = caption("talk.wav")
    assert ran[:2] == (1, "Good morning.\n")
    assert "error: talk.wav is damaged or cut short: its sound ends after 1.2 s" in ran.err


def test_silence_is_no_failure_and_replaces_nothing(caption, folder):
    save(folder / "talk.wav", bytes(64_000))
    (folder / "old.vtt").write_text("earlier")
    for name in ("old.vtt", "new.vtt"):
        ran = caption(f"talk.wav -o {name}")
        assert ran.code == 0
        assert "warning: no speech was found in talk.wav" in ran.err
    assert outputs(folder) == {"old.vtt": "earlier", "new.vtt": "WEBVTT\n\n"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("none.wav -o a.srt", "cannot read none.wav"),
        ("talk.wav -o talk.wav", "talk.wav is a name for a recording"),
        ("talk.wav -o other.wav", "other.wav is a name for a recording"),
        ("talk.wav -o no/a.srt", "cannot write no/a.srt"),
        ("talk.wav -o .", "cannot write ."),
        ("talk.wav --to de fr --format srt", "need a file each"),
        ("talk.wav --glossary terms.csv", "give --to as well"),
        ("talk.wav --share 8060", "must be HOST:PORT"),
        ("talk.wav --track 2", "has no track '2'; it has 1 sound track"),
        ("--microphone --track 1", "the microphone has no tracks"),
        ("talk.wav --pcm 16", "--pcm takes the sample rate"),
        ("talk.wav --microphone", "not allowed with"),
    ],
)
def test_bad_flags_are_refused_before_any_work(caption, listener, folder, flags, message):
    ran = caption(flags)
    assert (ran.code, listener.starts, outputs(folder)) == (2, [], {})
    assert message in ran.err


@pytest.mark.parametrize(
    ("models", "languages", "added"),
    [
        ([], [], [SPEECH_MODEL]),
        (["mine"], [], []),
        ([], ["en"], [SPEECH_MODEL]),
        ([], ["de"], [SPEECH_MODEL, DEFAULT_MODEL, "firefox"]),
        (["openai/whisper-tiny"], ["de"], [TRANSLATION_MODEL, "firefox"]),
        (["tuned"], ["de"], [TRANSLATION_MODEL, "firefox"]),
        (["Helsinki-NLP/opus-mt-en-es"], ["es"], [SPEECH_MODEL]),
    ],
)
def test_a_private_server_loads_only_what_is_needed(folder, models, languages, added):
    (folder / "tuned").mkdir()
    (folder / "tuned/config.json").write_text('{"model_type": "whisper"}')
    args = Namespace(models=models, target_languages=languages)
    assert private_models(args, speech=True) == models + added


def piped(listener, *flags):
    return subprocess.Popen(
        [sys.executable, "-m", "livebeam", "caption", "--server", listener.address, *flags],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        bufsize=0,
    )


def test_a_recorder_is_captioned_live_and_ctrl_c_loses_nothing(listener):
    with piped(listener) as process:
        process.stdin.write(streaming_wav_header() + tone(2.5))
        assert process.stdout.readline() == b"Good morning.\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
        assert (process.stdout.read(), process.stderr.read()) == (b"It is raining.\n", b"")
    assert listener.starts[0].session.realtime
    assert listener.heard == tone(2.5)


def test_ctrl_c_stops_a_recording_without_waiting_for_what_was_sent(listener, folder):
    listener.stalls_after = 3
    with piped(listener, "talk.wav") as process:
        assert process.stdout.readline() == b"Good morning.\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait(PATIENCE)) == (b"", 130)


def test_a_pipe_that_is_faster_than_speech_is_a_recording(listener):
    with piped(listener, "-", "--pcm", "16000") as process:
        out, _ = process.communicate(tone(2.5), PATIENCE)
    assert (process.returncode, out.decode()) == (0, TEXT)
    assert not listener.starts[0].session.realtime


def test_a_terminal_shows_each_track_live(terminal, listener, folder):
    listener.words = ["Hi\x1b[2J.", "日本語" * 7, "[red]on", *["on"] * 999]
    save(folder / "talk.wav", tone(60))
    flags = ["talk.wav", "--realtime", "--to", "de", "-o", "a.txt"]
    screen = terminal("caption", "--server", listener.address, *flags, columns=30)
    screen.wait_for("[RED]ON")
    assert b"\x1b[2m [RED]ON" in screen.raw  # dim, while it is a tail
    screen.type("\x03")
    assert screen.wait_for_exit() == 130
    assert screen.lines[:3] == ["en  Hi\\x1b[2J.", "de  HI\\x1b[2J.", "en  " + ("日本語" * 5)[:13]]
    assert "".join(screen.lines).count("[red]on") == 1
    assert len((folder / "a.txt").read_text().split()) == 1 + len(listener.heard) // 16_000


def test_a_terminal_shows_a_recordings_progress(terminal, listener, folder):
    screen = terminal("caption", "--server", listener.address, "talk.wav")
    assert screen.wait_for_exit() == 0
    assert b"0:00:02 of 0:00:02" in screen.raw
    assert screen.lines == TEXT.splitlines()


class PortAudioError(Exception):
    pass


def sounddevice(listener, *, has_device=True, unplugged=False):
    """Hears 2.5 seconds at 48 kHz. The last block comes as the stream stops, after Ctrl-C."""

    def query_devices(device=None, kind=None):
        names = {"Speakers": 0, "Headset": 1, "Desk mixer": 2}
        devices = [
            {"name": name, "index": inputs, "max_input_channels": inputs, "hostapi": 0}
            | {"default_samplerate": 48_000.0}
            for name, inputs in names.items()
        ]
        if not has_device:
            raise PortAudioError("Error querying device -1")
        if device not in (None, 2, "mixer"):
            raise ValueError("No input device matching")
        return devices[2 if device else 1] if kind else devices

    def interrupt():
        wait_until(lambda: listener.heard)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    class RawInputStream:
        active = not unplugged

        def __init__(self, rate, _block, *, callback, device, **_):
            listener.device = device
            status = SimpleNamespace(input_overflow=False)
            self.hear = lambda seconds: callback(tone(seconds, rate), 0, None, status)

        def __enter__(self):
            self.hear(2)
            if self.active:
                threading.Thread(target=interrupt).start()
            return self

        def __exit__(self, *_):
            self.hear(0.5)

    return SimpleNamespace(
        PortAudioError=PortAudioError,
        query_devices=query_devices,
        query_hostapis=lambda _: {"name": "ALSA"},
        default=SimpleNamespace(device=(1, 0)),
        RawInputStream=RawInputStream,
    )


@pytest.mark.parametrize("choice", ["2", "mixer"])
def test_microphones_are_listed_and_chosen(caption, listener, monkeypatch, choice):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(listener))
    assert caption("--list-microphones").out == "1\tHeadset\tALSA\tdefault\n2\tDesk mixer\tALSA\n"
    assert caption(f"--microphone {choice}") == (0, TEXT, "")
    assert listener.device == 2
    assert "'tuba' does not name one input" in caption("--microphone tuba").err


def test_a_terminal_shows_the_microphones_level(caption, listener, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(listener))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("livebeam.commands.caption.display.no_echo", nullcontext)
    peak = max(memoryview(tone(1, 48_000)).cast("h"))
    assert f" {20 * math.log10(peak / 2**15):3.0f} dB" in caption("--microphone").out


def test_a_file_of_likely_words_joins_the_flags(caption, listener, folder):
    (folder / "names.txt").write_text("Ada Lovelace\r\n\r\n  Brontë \r\ngRPC", "utf-8-sig")
    assert caption("talk.wav --likely gRPC --likely-file names.txt").code == 0
    assert listener.starts[0].steering.likely_words == ["gRPC", "Ada Lovelace", "Brontë"]


def test_each_language_takes_its_own_column_of_a_glossary(caption, listener, folder):
    (folder / "terms.csv").write_text("en,fr,de\nbeam,faisceau,Strahl\n")
    assert caption("talk.wav --to de fr --glossary terms.csv --from en").code == 0
    entries = listener.starts[0].steering.glossary
    assert [(one.source, one.target, one.target_language) for one in entries] == [
        ("beam", "Strahl", "de"),
        ("beam", "faisceau", "fr"),
    ]
    (folder / "terms.csv").write_text("beam,Strahl\n")
    assert "terms for one language" in caption("talk.wav --to de fr --glossary terms.csv").err


def test_viewers_at_the_printed_link_get_what_the_speaker_gets(listener, folder):
    flags = f"caption talk.wav --server {listener.address} --to de --share 127.0.0.1:0".split()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, "-m", "livebeam", *flags], **pipes) as speaker:
        drawing = []
        while "http://" not in (line := speaker.stderr.readline()):
            drawing.append(line)
        link = line.split()[-1]
        segno.make(link).terminal(expected := io.StringIO(), border=2, compact=True)
        assert "".join(drawing) == expected.getvalue()
        assert asyncio.run(view(link, "de")) == TEXT.upper()
        while "catch up" not in speaker.stderr.readline():
            pass
        assert asyncio.run(view(link)) == TEXT
        speaker.send_signal(signal.SIGINT)
        assert (speaker.communicate()[0], speaker.returncode) == (TEXT.upper(), 0)
    assert listener.starts[0].session.realtime


def test_ctrl_c_is_how_the_microphone_ends(caption, listener, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(listener))
    assert caption("--microphone -o a.srt") == (0, "", "")
    assert outputs(folder) == {"a.srt": SRT}
    assert listener.starts[0].session.realtime


def test_a_microphone_that_is_unplugged_keeps_its_captions(caption, listener, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(listener, unplugged=True))
    ran = caption("--microphone")
    assert ran[:2] == (1, TEXT)
    assert "Headset has stopped" in ran.err


def test_what_the_microphone_lacks_is_named(caption, listener, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice(listener, has_device=False))
    assert "there is no microphone" in caption("--microphone").err
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "pip install sounddevice" in caption("--microphone").err
    del sys.modules["sounddevice"]
    (folder / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.syspath_prepend(folder)
    assert "apt install libportaudio2" in caption("--microphone").err
