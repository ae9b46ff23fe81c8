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
from tests.client.scripted import PATIENCE
from tests.gateway.bridges import running_bridge
from tests.models.tiny import save_marian
from tests.models.tiny_language import save_llama

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENGLISH = ["The house is small.", "We like to read long books."]
GERMAN = ["Das Haus ist klein.", "Wir lesen gerne lange Bücher."]
SERVING = re.compile(r"livebeam (serve|web)\b")
READY = (r"(?<!admin )(?<!http )listening", "http://")  # of serve, and of web
# These need a model, a host or a device that is out of reach, another example's server, or a speed.
ONLY_PARSED = re.compile(
    r"Helsinki-NLP|t5-base|--from ko|--microphone|^(arecord|tail) |--server (dns|ipv4):"
    r"|--server \S+ --token-file|--fail-|--sessions|firefox|--to es |sehr alt"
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
    for name in (*sources, *translations, "corpus.de"):
        (tmp_path / name).write_text("\n".join(ENGLISH if name in sources else GERMAN) + "\n")
    (tmp_path / "tokens").write_text("a-long-secret-token\n")
    (tmp_path / "page.html").write_text(f"<p>{ENGLISH[0]}</p>\n")
    (tmp_path / "messages.pot").write_text(f'msgid "{ENGLISH[0]}"\nmsgstr ""\n')
    (tmp_path / "strings.xml").write_text('<resources><string name="a">Close</string></resources>')
    (tmp_path / "values-fr").mkdir()
    (tmp_path / "terms.csv").write_text(next(blocks("csv"))[2])
    authority = trustme.CA()
    own = authority.issue_cert("localhost")
    for name in ("ca.pem", "me.pem", "cert.pem"):
        pem = authority.cert_pem if name == "ca.pem" else own.cert_chain_pems[0]
        pem.write_to_path(tmp_path / name)
    for name in ("me.key", "key.pem"):
        own.private_key_pem.write_to_path(tmp_path / name)
    for name in ("custom_model.py", "next_words.csv", "sentiments.txt", "person.json"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def prepare(command):
    """Makes the recordings and the models that the command names."""
    for name in re.findall(r"\S+\.mp[34]\b", command):  # their content says what they are
        subprocess.run(
            ["espeak-ng", "-v", "en-us", "-s", "140", "-w", name, ENGLISH[0]], check=True
        )
    for name in re.findall(r"[ =]\./([\w-]+)(?: |$)", command):
        Path(name).mkdir()
        (save_llama if "--translation-prompt" in command else save_marian)(Path(name))


def serve_briefly(command):
    """On free ports of this machine alone."""
    command = re.sub(r"(?<=listen )\S+", "127.0.0.1:0", command.partition("#")[0].rstrip(" &"))
    command += " --listen 127.0.0.1:0" * ("--listen" not in command)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["bash", "-c", f"exec env {command}"], **pipes) as process:
        said = ""
        while not re.search(READY[" web" in command], said):
            said += (line := process.stdout.readline())
            assert line, said
        process.terminate()
        assert process.wait(PATIENCE) in (0, 143)


@pytest.fixture(scope="module")
def bridge(server_address):
    with running_bridge(server_address) as bridge:
        yield bridge


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("command", "output"),
    [
        one
        for one in commands()
        if re.search(r"(^|\| |=\S+ )(livebeam|curl|grpcurl) ", one.values[0])
    ],
)
def test_command(command, output, server_address, bridge):
    words = shlex.split(re.sub(r"^.*\| | >.*| &$", "", command), comments=True)
    if words[0] == "livebeam":
        parsers()[words[1]].parse_args(words[2:])
    if ONLY_PARSED.search(command):
        assert output is None, "an output is shown, but the command is not run"
        return
    command = command.replace("localhost:50051", server_address)
    command = command.replace("localhost:8050", bridge.url.rstrip("/"))
    command = command.replace("livebeam load", "livebeam load --requests 2")
    command = re.sub("^curl", "curl --fail --noproxy '*'", command)
    prepare(command)
    if SERVING.search(command):
        serve_briefly(command)
        return
    done = subprocess.run(["bash", "-c", command], input="", capture_output=True, text=True)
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
