"""livebeam-client in new environments, against today's server."""

import json
import sys
import urllib.request
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tests.packaging.environments import (
    AT_THE_FLOORS,
    HAUS,
    HOUSE,
    UV,
    Environment,
    checked,
    requirements,
)

PROGRAM = Path(__file__).with_name("released_program.py")
# Makes this Python lack what Windows's does, once the libraries have found their real platform.
AS_ON_WINDOWS = """
import asyncio, grpc.aio, os, pkgutil, select, signal, socket, sys, rich.live
sys.modules.update(dict.fromkeys("fcntl grp pty pwd readline resource termios tty uvloop".split()))
for module, names in {
    os: "fork getpgrp getuid killpg tcgetpgrp O_NONBLOCK",
    select: "poll",
    signal: "SIGHUP SIGKILL SIGPIPE SIGWINCH",
    socket: "AF_UNIX",
}.items():
    for name in names.split():
        delattr(module, name)
import livebeam
for found in pkgutil.walk_packages(livebeam.__path__, "livebeam."):
    if not found.name.startswith(("livebeam.__main__", "livebeam.gateway.")):
        __import__(found.name)
sys.exit(livebeam.cli.main())
"""


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    checked(*UV, "build", "--python", sys.executable, "-o", folder, clone / "client")
    return next(folder.glob("livebeam_client-*-py3-none-any.whl"))


@pytest.fixture(scope="module")
def newest(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("newest"))
    environment.install(wheel)
    return environment


def check_streaming_and_scoring(environment, server_address):
    seen = json.loads(environment.run("python", PROGRAM, server_address).stdout)
    assert (seen["async"], seen["many"], seen["scores"]) == (HAUS, [HAUS, "", HAUS], [60.7, 100])
    assert seen["stream"].startswith(HAUS) and "Gebäude" in seen["steered"][1]
    assert seen["failures"][0] == ["InvalidRequestError", "INVALID_FIELD", "beam_width"]
    flags = ["--server", server_address, "--to=de", "--json"]
    lines = environment.run("livebeam", "translate", *flags, HOUSE).stdout.splitlines()
    assert "".join(json.loads(line)["settled"] for line in lines) == HAUS


def test_with_the_newest_it_needs_few_packages(newest, server_address):
    assert len(newest.versions()) <= 10 and "numpy" not in newest.versions()
    check_streaming_and_scoring(newest, server_address)


def test_beside_grpcio_1_70_and_protobuf_5(environment, wheel, server_address):
    environment.install(wheel, "grpcio==1.70.*", "protobuf==5.*")
    check_streaming_and_scoring(environment, server_address)


def test_at_its_floors_with_the_bridge(environment, wheel, clone, server_address):
    environment.install(*AT_THE_FLOORS, wheel, *requirements(clone / "client", "web"))
    assert environment.versions()["protobuf"].startswith("4.")
    check_streaming_and_scoring(environment, server_address)
    with environment.web("--server", server_address) as url:
        body = json.dumps({"texts": [HOUSE], "targetLanguage": "de"}).encode()
        with urllib.request.urlopen(f"{url}v1/translate", body) as answer:
            assert json.load(answer)["translations"][0]["text"] == HAUS
        with connect(f"ws{url[4:]}v1/live", proxy=None) as socket:
            socket.send('{"start": {"session": {"targetLanguages": ["de"]}}}')
            socket.send(json.dumps({"text": {"text": HOUSE}}))
            socket.send('{"finish": true}')
            assert "".join(json.loads(frame)["settled"] for frame in socket) == HAUS


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["translate", "--to=de", HOUSE], "only livebeam-client is installed: give a running"),
        (["serve"], "serve needs the full livebeam package"),
        (["export", "a", "b"], "export needs the full livebeam package"),
        (["web"], "pip install babel budoux python_multipart starlette uvicorn websockets"),
    ],
)
def test_it_says_what_it_lacks(newest, arguments, words):
    (line,) = newest.run("livebeam", *arguments, code=1).stderr.splitlines()
    assert words in line


def test_it_needs_nothing_that_windows_lacks(newest, clone, server_address):
    flags = ["--python-platform=windows", "--only-binary=:all:"]
    (listed := newest.folder / "in").write_text("\n".join(requirements(clone / "client", "web")))
    assert "uvloop" not in checked(*UV[:-1], "pip", "compile", *flags, listed).stdout
    arguments = ["translate", "--server", server_address, "--to=de", HOUSE]
    assert newest.run("python", "-c", AS_ON_WINDOWS, *arguments).stdout == f"{HAUS}\n"


def test_the_full_package_has_all_of_the_clients_dependencies(clone):
    own = {one.partition(";")[0] for one in requirements(clone / "client", "web", "caption")}
    assert own <= set(requirements(clone))
