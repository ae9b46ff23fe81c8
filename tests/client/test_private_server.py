"""A private server is closed to others, and leaves nothing behind."""

import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import livebeam
from tests.client.scripted import PATIENCE


@pytest.fixture
def temp(monkeypatch):
    """An empty temp folder, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def descendants(process_id: int) -> set[psutil.Process]:
    return set(psutil.Process(process_id).children(recursive=True))


def still_running(processes: set[psutil.Process]) -> list[psutil.Process]:
    running = []
    for process in processes:
        try:
            # An orphan's exit is collected by process 1, which in a container may never do it.
            if process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
        except psutil.NoSuchProcess:
            pass
    return running


def test_it_is_private_while_it_runs_and_gone_afterwards(temp):
    before = descendants(os.getpid())
    with livebeam.PrivateServer([]) as server, livebeam.Client(server.address) as client:
        assert list(client.describe().models) == []
        folder = Path(server.address.removeprefix("unix:")).parent
        assert folder.parent == temp and folder.stat().st_mode & 0o777 == 0o700
        started = descendants(os.getpid()) - before
        assert started and all(os.getsid(each.pid) != os.getsid(0) for each in started)
    assert still_running(started) == [] and list(temp.iterdir()) == []


def test_it_can_be_closed_while_it_is_starting(temp):
    before = descendants(os.getpid())
    with livebeam.PrivateServer([]):
        started = descendants(os.getpid()) - before
    assert started and still_running(started) == [] and list(temp.iterdir()) == []


@pytest.mark.parametrize("moment", ["'starting'", "server.address"])
def test_it_follows_an_owner_that_is_killed(temp, moment):
    code = f"import livebeam; server = livebeam.PrivateServer([]); print({moment}); input()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-u", "-c", code], **pipes) as owner:
        assert owner.stdout.readline()
        assert list(temp.iterdir())
        owner.send_signal(signal.SIGKILL)
        # Each of the server's processes holds this pipe, so it ends only when all have gone.
        _, complaints = owner.communicate(timeout=PATIENCE)
    assert complaints == b"" and list(temp.iterdir()) == []


def test_a_model_that_cannot_load_is_one_line_and_exit_code_3(temp, tmp_path):
    arguments = ["translate", "--to", "de", "--model", str(tmp_path), "Hello."]
    ran = subprocess.run([sys.executable, "-m", "livebeam", *arguments], capture_output=True)
    assert (ran.returncode, ran.stdout, ran.stderr.count(b"\n")) == (3, b"", 1)
    assert list(temp.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"device": "abacus"}, "abacus"), ({"models": ["/no/model"]}, "/no/model")],
)
def test_a_startup_error_has_the_servers_reason(settings, words):
    with livebeam.PrivateServer(**settings) as server:
        for _ in range(2):
            with pytest.raises(livebeam.StartupError, match=words):
                _ = server.address


def test_a_command_works_from_any_folder_and_under_a_long_temp_path(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('shadowed')")
    deep = tmp_path / ("long" * 30)
    deep.mkdir()
    ran = subprocess.run(
        [sys.executable, "-P", "-m", "livebeam", "translate", "--to", "de", "The house is small."],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(deep)},
    )
    assert (ran.returncode, ran.stdout) == (0, "Das Haus ist klein.\n")


def test_the_demo_translates_and_scores(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "demo.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].startswith("de  Das Haus ist klein")
    assert lines[-1].startswith("BLEU ") and float(lines[-1].split()[1]) > 30


def test_it_has_room_for_a_whole_file_of_wide_searches():
    options = {"target_language": "de", "n_best": 300, "max_tokens": 2}
    with livebeam.PrivateServer() as server, livebeam.Client(server.address, retries=0) as client:
        found = client.translate_many(["Hi."] * 40, **options)
        assert [len(one.results[0].hypotheses) for one in found] == [300] * 40
