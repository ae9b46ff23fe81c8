"""What users stored with an earlier release, installed apart from git's history, still opens."""

import sys

import pytest

from tests.packaging.environments import HAUS, HOUSE, ROOT, Environment, checked


@pytest.fixture(scope="module", params=["3113cc7", "6b2799b"])
def released(request, tmp_path_factory):
    place = tmp_path_factory.mktemp("released")
    archive = place / "source.tar.gz"
    checked("git", "archive", "--prefix=source/", "-o", archive, request.param, cwd=ROOT)
    released = Environment(place)
    # Its own server is not used, so the kernels need not be compiled.
    released.install(archive, CC="false")
    imported = released.run("python", "-c", "import livebeam; print(livebeam.__file__)")
    assert imported.stdout.startswith(str(place))
    return released


def today(folder, *words, **variables):
    return checked(sys.executable, "-m", "livebeam", *words, cwd=folder, **variables).stdout


def test_a_folder_that_it_exported_is_served(released):
    released.run("livebeam", "export", "google-t5/t5-small", "exported")
    assert today(released.folder, "translate", "--model=exported", "--to=de", HOUSE) == f"{HAUS}\n"


@pytest.mark.parametrize("source", ["en.txt", "en.md"])
def test_a_file_that_it_half_translated_is_resumed(released, server_address, tmp_path, source):
    """It was stopped within its third line. Its first is marked, to show that it is kept."""
    (tmp_path / source).write_text(f"{HOUSE}\n\n{HOUSE}\n")
    half = tmp_path / "half"
    flags = "--to=de", "-i", tmp_path / source, "-o", half, "--server", server_address
    released.run("livebeam", "translate", *flags)
    half.write_bytes(b"!" + half.read_bytes()[:-9])
    today(tmp_path, "translate", *flags, "--resume", XDG_CACHE_HOME=str(tmp_path))
    assert half.read_text() == f"!{HAUS}\n\n{HAUS}\n"
