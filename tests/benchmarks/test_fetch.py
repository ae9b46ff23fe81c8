"""The command that fetches the public data, against repositories on this machine."""

import re
import shutil
import subprocess

import pytest

from benchmarks import fetch
from benchmarks.data import benchmark_set, parser_for
from benchmarks.public_sets import SETS, has_set

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
GIT += ["-c", "core.autocrlf=false", "-c", "commit.gpgsign=false", "-c", "tag.gpgsign=false"]
GIT += ["-c", "maintenance.auto=false"]
(NTREX,) = SETS["ntrex"].origins
LINES = "".join(f"Line\xa0{number}.\r\n" for number in range(12)).encode()


def publish(mirror, origin, files):
    """A tag stands in for the commit's id. A later commit removes the files."""
    folder = mirror / origin.repository
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for command in (
        "init -q",
        "config uploadpack.allowFilter true",
        "add --force .",
        "commit -qm Add",
        f"tag {origin.commit}",
        "rm -qr .",
        "commit -qm Remove",
    ):
        subprocess.run([*GIT, *command.split()], cwd=folder, check=True)


@pytest.fixture
def mirror(tmp_path):
    return tmp_path / "mirror"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def run(mirror, data, capsys):
    def run(*sets):
        code = fetch.main([*sets, "--data", str(data), "--mirror", mirror.as_uri()])
        return code, capsys.readouterr().err

    return run


def test_a_set_is_laid_out_with_its_credit_and_other_bytes_are_noticed(run, mirror, data):
    publish(mirror, NTREX, dict.fromkeys(NTREX.files.values(), LINES))
    code, errors = run("ntrex")
    assert code == 1 and "not those that the manual's figures were measured on" in errors
    assert (data / "ntrex/ref.deu.txt").read_bytes() == LINES
    assert benchmark_set(data) == ["Line\xa00.", "Line\xa010."]
    credit = (data / "ntrex/CREDIT.txt").read_text()
    assert all(words in credit for words in ("Federmann", "NTREX at 8561f6a", "CC BY-SA 4.0"))


def test_what_is_missing_is_named_and_leaves_no_part_of_its_set(run, mirror, data):
    publish(mirror, NTREX, {path: LINES for path in NTREX.files.values() if "kor" not in path})
    code, errors = run("ntrex", "markup")
    assert code == 1 and not data.exists()
    assert "ntrex: cannot get 8561f6a:NTREX-128/newstest2019-ref.kor.txt" in errors
    assert f"markup: cannot get {mirror.as_uri()}/amazon-science/mt-markup-tags" in errors


def test_git_starts_no_upkeep_that_could_outlive_the_clone(run, mirror, tmp_path, monkeypatch):
    publish(mirror, NTREX, dict.fromkeys(NTREX.files.values(), LINES))
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    run("ntrex")
    commands = set(re.findall(r"built-in: git (\S+)", trace.read_text()))
    assert "fetch" in commands and not commands & {"gc", "maintenance"}


def test_a_benchmark_that_lacks_its_data_names_the_command(data, capsys):
    with pytest.raises(SystemExit):
        parser_for("", "speech").parse_args(["--data", str(data)])
    assert f"python -m benchmarks.fetch speech --data {data}\n" in capsys.readouterr().err


def as_published(name, content):
    """Gives back the columns, rows and order that the two extracts take away."""
    rows = [line.split(b"\t") for line in content.splitlines()]
    if name == "published-scores.tsv":
        rows = [[*row[:2], b"7", b"TRUE", *row[2:]] for row in rows]
        rows += [[b"en-de", b"PROMT", b"7", b"TRUE", b"COMET-A", b"0.5"]]
        rows += [[b"de-en", b"PROMT", b"7", b"TRUE", b"bleu-A", b"30"]]
        rows[1:] = sorted(rows[1:], key=lambda row: row[1], reverse=True)
    elif name == "librispeech/transcripts.tsv":
        rows = [[*row, b"[]", b'["anon"]'] for row in [*rows, [b"1-2-0003", b"other"]]][::-1]
    else:
        return content
    return b"".join(b"\t".join(row) + b"\n" for row in rows)


def test_it_gives_the_data_of_the_manuals_figures_and_fetches_it_once(
    run, mirror, data, shared_data
):
    for name, public in SETS.items():
        for origin in public.origins:
            files = {
                place: as_published(ours, (shared_data / name / ours).read_bytes())
                for ours, place in origin.files.items()
            }
            publish(mirror, origin, files)
    assert run() == (0, "")
    assert all(has_set(data, name) for name in SETS)
    shutil.rmtree(mirror)
    assert run() == (0, "")
