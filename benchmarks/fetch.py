"""Fetches the public data that the benchmarks read, with git. It comes to about 20 MB.

python -m benchmarks.fetch [SET ...] [--data FOLDER]
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.public_sets import FOLDER, SETS, Origin, PublicSet, has_set

GITHUB = "https://github.com"
# Git would repack in the background, and so write to a clone while it is being removed.
_NO_UPKEEP = ("--config=maintenance.auto=false", "--config=gc.auto=0")


class FetchError(Exception):
    pass


def fetch(public: PublicSet, folder: Path, mirror: str) -> None:
    """Writes nothing until it has all of the set's files."""
    files = {"CREDIT.txt": credit_of(public).encode()}
    for origin in public.origins:
        files |= _read(origin, f"{mirror.rstrip('/')}/{origin.repository}")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def credit_of(public: PublicSet) -> str:
    origins = [f"From: {GITHUB}/{one.repository} at {one.commit}" for one in public.origins]
    return "\n".join([public.what, f"By: {public.credit}", *origins, f"Terms: {public.terms}", ""])


def digest_of(public: PublicSet, folder: Path) -> str:
    digests = (hashlib.sha256((folder / name).read_bytes()).digest() for name in public.names)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _read(origin: Origin, url: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as clone:
        # Only the history comes at first, and then each file as it is read.
        options = ("--quiet", "--bare", "--filter=blob:none", *_NO_UPKEEP)
        _git(url, "clone", *options, "--", url, clone)
        files = {}
        for name, place in origin.files.items():
            blob = place[5:] if place.startswith("blob:") else f"{origin.commit}:{place}"
            files[name] = _git(f"{blob} in {url}", "--git-dir", clone, "cat-file", "blob", blob)
    for name, extract in origin.extracts.items():
        files[name] = extract(files[name].decode()).encode()
    return files


def _git(subject: str, *arguments: str) -> bytes:
    # For a repository that is gone, git would ask for a password.
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(["git", *arguments], capture_output=True, env=environment)
    if done.returncode:
        raise FetchError(f"cannot get {subject}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _provide(name: str, data: Path, mirror: str) -> None:
    public, folder = SETS[name], data / name
    print(f"{folder}\n{credit_of(public)}", flush=True)
    if not has_set(data, name):
        fetch(public, folder, mirror)
    if digest_of(public, folder) != public.digest:
        raise FetchError(
            f"the files in {folder} are not those that the manual's figures were measured on; "
            "remove the folder to fetch them again"
        )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fetch", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"{', '.join(SETS)} (default: all)")
    parser.add_argument("--data", type=Path, default=FOLDER, help="(default: %(default)s)")
    parser.add_argument(
        "--mirror", default=GITHUB, metavar="URL", help="has OWNER/REPOSITORY, as GitHub has"
    )
    args = parser.parse_args(arguments)
    if unknown := [name for name in args.sets if name not in SETS]:
        parser.error(f"there is no set {unknown[0]!r}; there are {', '.join(SETS)}")
    failed = False
    for name in args.sets or SETS:
        try:
            _provide(name, args.data, args.mirror)
        except (FetchError, OSError) as error:  # the other sets may still be had
            print(f"error: {name}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
