"""The manual's examples run as they stand, and its links lead somewhere."""

import argparse
import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import trustme

import livebeam
from livebeam.cli import COMMANDS
from livebeam_server.models import export
from livebeam_server.service.flags import add_flags
from tests.gateway.bridges import running_bridge

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENGLISH = ["The house is small.", "We like to read long books."]
GERMAN = ["Das Haus ist klein.", "Wir lesen gerne lange Bücher."]
RUNNABLE = re.compile(r"(livebeam (translate|likelihood|score|evaluate|load|models)|curl|grpcurl) ")
# These need a model or a host that is out of reach, a server of their own, or a speed.
ONLY_PARSED = re.compile(
    r"--model (?!custom_model|next_words)|--from ko|--token-file|--server (dns|ipv4):|--fail-"
    r"|--sessions"
)


def parsers():
    """Each command's, by its name."""
    commands = argparse.ArgumentParser().add_subparsers()
    for name in COMMANDS:
        import_module(f"livebeam.commands.{name}").add_parser(commands)
    # These two hand their arguments on to the server's package.
    add_flags(commands.choices["serve"])
    return commands.choices | {"export": export.new_parser()}


def blocks(*kinds):
    for page in PAGES:
        for kind, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
            if kind in kinds:
                yield page.name, kind, code


def commands():
    """Each one with the output that the page shows for it, if any."""
    for page, kind, code in blocks("sh", "console"):
        code = re.sub(r"\\\n\s*|(?<=,)\n\s+", " ", code)
        if kind == "sh":
            found = [(line, None) for line in code.splitlines()]
        else:
            found = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.M)
        for command, output in found:
            yield pytest.param(command, output, id=f"{page}: {command[:70]}")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds every file that the examples name."""
    sources = ["article.txt", "book.txt", "src.txt", "news.en", "corpus.en"]
    translations = ["ref.txt", "ref.A.txt", "ref.B.txt", "out.txt", "old.txt", "new.txt"]
    for name in (*sources, *translations, "corpus.de", "tokens"):
        (tmp_path / name).write_text("\n".join(ENGLISH if name in sources else GERMAN) + "\n")
    (tmp_path / "page.html").write_text(f"<p>{ENGLISH[0]}</p>\n")
    (tmp_path / "terms.csv").write_text(next(blocks("csv"))[2])
    authority = trustme.CA()
    own = authority.issue_cert("localhost")
    for name in ("ca.pem", "me.pem", "cert.pem"):
        pem = authority.cert_pem if name == "ca.pem" else own.cert_chain_pems[0]
        pem.write_to_path(tmp_path / name)
    for name in ("me.key", "key.pem"):
        own.private_key_pem.write_to_path(tmp_path / name)
    shutil.copy(ROOT / "examples/custom_model.py", tmp_path)
    shutil.copy(ROOT / "examples/next_words.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def bridge(server_address):
    with running_bridge(server_address) as bridge:
        yield bridge


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("command", "output"),
    [one for one in commands() if re.search(r"(^|\| )(livebeam|curl|grpcurl) ", one.values[0])],
)
def test_command(command, output, server_address, bridge):
    words = shlex.split(re.sub(r"^.*\| | >.*| &$", "", command), comments=True)
    if words[0] == "livebeam":
        parsers()[words[1]].parse_args(words[2:])
    if not RUNNABLE.match(command) or ONLY_PARSED.search(command):
        assert output is None, "an output is shown, but the command is not run"
        return
    command = command.replace("localhost:50051", server_address)
    command = command.replace("localhost:8050", bridge.url.rstrip("/"))
    command = command.replace("livebeam load", "livebeam load --requests 2")
    command = re.sub("^curl", "curl --fail --noproxy '*'", command)
    done = subprocess.run(
        ["bash", "-c", command],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert output in (None, done.stdout)


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("ignore::livebeam.ScoreWarning")
@pytest.mark.parametrize(
    "code",  # test_caption_clients.py runs the one that needs sound
    [pytest.param(code, id=page) for page, _, code in blocks("python") if page != "live.md"],
)
def test_python(code, client, server_address):
    names = {"livebeam": livebeam, "client": client, "token": "secret"}
    names |= {"old_lines": ENGLISH, "new_lines": GERMAN, "references": [[one] for one in GERMAN]}
    exec(code.replace("localhost:50051", server_address), names)
    if "main" in names:
        asyncio.run(names["main"](server_address))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
            assert anchor in anchors, link


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
