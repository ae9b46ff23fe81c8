"""No command loses what a file held, however its inputs are named and however it fails."""

import argparse
import json
import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import grpc
import pytest

from livebeam.cli import COMMANDS
from livebeam.commands.output_file import INPUT_ARGUMENTS
from livebeam.v1 import decoding_pb2, live_pb2, scoring_pb2, service_pb2_grpc
from tests.caption.sounds import save, tone

EARLIER = b"earlier,content\n"
LINES = "A first line that is long enough.\ntrouble\n"


class Writer(NamedTuple):
    command: str  # with the place of its input
    source: str
    output: str
    earlier: bytes = EARLIER


WRITERS = {
    "lines": Writer("translate -i {} -o out.txt --concurrency 1 --retries 0", "in.txt", "out.txt"),
    "document": Writer("translate -i {} -o out.md --retries 0", "in.md", "out.md"),
    "catalogue": Writer(
        "translate -i {} -o out.json --input-format json --to de --concurrency 1 --retries 0",
        "in.json",
        "out.json",
        b'{"old": "Alt"}\n',
    ),
    "generate": Writer("generate -i {} -o out.txt --retries 0", "in.txt", "out.txt"),
    "caption": Writer("caption {} --to de -o out.txt --retries 0", "in.wav", "out.txt"),
    "evaluate": Writer("evaluate ref -i {} --keep . --json --retries 0", "in.txt", "width-4.txt"),
    "load": Writer(
        "load -i {} --requests 2 --fail-above failed=0 --plot out.svg", "in.txt", "out.svg"
    ),
}


class TroubledServer(service_pb2_grpc.LivebeamServiceServicer):
    """It answers in capitals, and calls `trouble` when it meets that word."""

    def __init__(self):
        self.trouble = None
        self.grpc = grpc.server(ThreadPoolExecutor(4))
        service_pb2_grpc.add_LivebeamServiceServicer_to_server(self, self.grpc)
        self.address = f"127.0.0.1:{self.grpc.add_insecure_port('127.0.0.1:0')}"
        self.grpc.start()

    def die(self, context):
        """Stopping takes a moment, in which this call must not be answered."""
        self.grpc.stop(0)
        context.abort(grpc.StatusCode.UNAVAILABLE, "the server has died")

    def _answer(self, text, context):
        if "trouble" in text and self.trouble:
            self.trouble(context)
        return text.upper()

    def Translate(self, request, context):
        results = [{"search": {"beam_width": 4}}]
        text = self._answer(request.texts[0], context)
        return decoding_pb2.TranslateResponse(translations=[{"text": text, "results": results}])

    def Decode(self, request, context):
        for line in request.text.splitlines(keepends=True) or [""]:
            yield decoding_pb2.DecodeResponse(settled=self._answer(line, context), result={})

    def Live(self, requests, context):
        list(requests)
        for line in LINES.splitlines():
            text = self._answer(line, context)
            yield live_pb2.LiveResponse(language="de", settled=text, sentence_ended=True)

    def Score(self, request, context):
        return scoring_pb2.ScoreResponse(systems=[{} for _ in request.systems])


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    import_module("matplotlib.font_manager")  # it writes its cache now, and not to a full disk
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("in.txt", "in.md", "ref"):
        Path(name).write_text(LINES)
    Path("in.json").write_text(json.dumps(dict(enumerate(LINES.splitlines()))))
    save(Path("in.wav"), tone(0.5))
    server = TroubledServer()
    yield server
    server.grpc.stop(0).wait()


@pytest.fixture
def run(command, server):
    return lambda line: command(*line.split(), "--server", server.address)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@contextmanager
def redirected(stream, path, mode):
    """As a shell does it."""
    number = ("stdin", "stdout").index(stream)
    saved = os.dup(number)
    with open(path, mode) as file, pytest.MonkeyPatch.context() as patch:  # noqa: PTH123
        os.dup2(file.fileno(), number)
        patch.setattr(sys, stream, file)
        try:
            yield
        finally:
            os.dup2(saved, number)
            os.close(saved)


@contextmanager
def full_disk():
    """No file can grow past a few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(EARLIER) + 1, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", WRITERS)
def test_success_replaces_the_output_and_leaves_nothing_else(run, name):
    line, source, output, earlier = WRITERS[name]
    Path(output).write_bytes(earlier)
    Path(output).chmod(0o600)
    before = contents()
    assert run(line.format(source)).code == 0
    after = contents()
    marks = {"load": b"<svg", "catalogue": b'"TROUBLE",\n  "old": "Alt"'}
    assert marks.get(name, LINES.upper().encode()) in after[output]
    assert after == before | {output: after[output]}
    assert Path(output).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("failure", ["SIGINT", "SIGTERM", "full disk", "dying", "dead"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_failure_loses_nothing(run, server, name, failure):
    line, source, output, earlier = WRITERS[name]
    Path(output).write_bytes(earlier)
    before = contents()
    if failure == "full disk":
        with full_disk():
            ran = run(line.format(source))
        assert ran.code == 1 and f"error: cannot write {output}: " in ran.err
    elif failure in ("dying", "dead"):
        server.trouble = server.die
        if failure == "dead":
            server.grpc.stop(0).wait()
        assert run(line.format(source)).code in (1, 3)
    else:
        number = signal.Signals[failure]
        server.trouble = lambda _: signal.pthread_kill(threading.main_thread().ident, number)
        assert run(line.format(source)).code == 128 + number
    assert before.items() <= contents().items()


@pytest.mark.parametrize(
    "naming",
    ["name", "other path", "link", "hard link", "-", "/dev/stdin", "--glossary", "--token-file"],
)
@pytest.mark.parametrize("name", WRITERS)
def test_no_input_is_an_output(run, name, naming):
    line, source, output, _ = WRITERS[name]
    is_flag = naming.startswith("--")
    Path(output).write_bytes(EARLIER if is_flag else Path(source).read_bytes())
    Path("link").symlink_to(output)
    Path("hard").hardlink_to(output)
    before = contents()
    names = {"name": output, "other path": f"../work/{output}", "link": "link", "hard link": "hard"}
    given = f"{source} {naming} {output}" if is_flag else names.get(naming, naming)
    with redirected("stdin", output if naming in ("-", "/dev/stdin") else os.devnull, "r"):
        ran = run(line.format(given))
    is_unknown = (name, naming) == ("generate", "--glossary")
    cause = "--help" if is_unknown else f"{output} cannot be both the input and the output"
    assert (ran.code, contents()) == (2, before) and cause in ran.err


def test_references_messages_and_a_models_files_are_inputs_too(run):
    Path("chat.json").write_text('[{"role": "system", "content": "Be brief."}]')
    Path("width-4.txt").write_text(LINES)
    Path("config.json").write_text("{}")
    before = contents()
    assert "cannot be both" in run("evaluate ref width-4.txt -i in.txt --keep .").err
    assert "cannot be both" in run("translate -i in.txt --model . -o config.json").err
    assert "cannot be both" in run("generate -i in.txt --messages chat.json -o chat.json").err
    assert contents() == before


def test_every_flag_that_names_a_file_is_known_as_an_input_or_an_output():
    subparsers = argparse.ArgumentParser().add_subparsers()
    for name in COMMANDS:
        import_module(f"livebeam.commands.{name}").add_parser(subparsers)
    found = {
        action.dest
        for parser in subparsers.choices.values()
        if {"-o", "--keep", "--plot"} & parser._option_string_actions.keys()
        for action in parser._actions
        if any(word in str(action.metavar) for word in ("FILE", "FOLDER", "REF", "SOURCE"))
    }
    assert found - set(INPUT_ARGUMENTS) == {"output", "keep", "plot"}


@pytest.mark.parametrize("flags", ["", "--input-format markdown"])
def test_a_file_that_came_through_a_pipe_is_not_replaced(run, flags):
    reader, writer = os.pipe()
    os.write(writer, LINES.encode())
    os.close(writer)
    with redirected("stdin", reader, "r"):
        assert "cannot be both" in run(f"translate -o in.txt {flags}").err
    assert Path("in.txt").read_text() == LINES


def test_standard_output_is_added_to_and_is_no_input(run):
    with redirected("stdout", "ref", "a"):
        assert run("translate -i in.txt -o /dev/stdout").code == 0
        with redirected("stdin", "ref", "r"):
            assert run("translate").code == 2
    assert Path("ref").read_text() == LINES + LINES.upper()


def test_an_empty_input_replaces_nothing(run):
    assert "ref is as it was" in run(f"translate -i {os.devnull} -o ref").err
    assert Path("ref").read_text() == LINES
