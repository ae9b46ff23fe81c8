"""Mozilla's catalogue of Firefox's translation models, and the pairs that were fetched from it.

The server's own process imports this, so it takes no NumPy, and the rest only when it is needed.
"""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urljoin

from livebeam_server.common.errors import StartupError, quoted
from livebeam_server.common.model_files import cache_home, first_line

log = logging.getLogger(__name__)

CATALOG = "firefox"  # the location that stands for all of its pairs

_MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
_LANGUAGE = "[a-z]{2,3}(?:[-_][A-Za-z]{2,4})?"
_PAIR = re.compile(f"{_LANGUAGE}-{_LANGUAGE}")
_RELEASED = {"Release": 1, "Release Desktop": 1, "Release Android": 0}  # the higher is preferred
_METADATA = "metadata.json"
_TIMEOUT_SECONDS = 10  # of silence
_MOST_BYTES = 64 << 20  # of the catalogue or a vocabulary, whose sizes nobody states
_MALFORMED = AttributeError, LookupError, RecursionError, TypeError, ValueError


class Release(NamedTuple):
    source: str  # Mozilla's codes, such as zh_hant
    target: str
    size: int  # of the model's file, unpacked
    sha256: str = ""
    urls: tuple[tuple[str, str], ...] = ()  # each file's name and address, the model's first

    @property
    def pair(self) -> str:
        return f"{self.source}-{self.target}"


def pair_in(location: str) -> str:
    """en-de for firefox/en-de, and nothing for another kind of location."""
    catalog, _, pair = location.partition("/")
    return pair if catalog == CATALOG and _PAIR.fullmatch(pair) else ""


def names_a_pair(location: str) -> bool:
    """Whether it is one of Firefox's models, in the catalogue or in a folder."""
    with suppress(OSError, RuntimeError):
        return bool(pair_in(location)) or any(Path(location).expanduser().glob("model.*.bin"))
    return False


def read_catalog(url: str) -> list[Release]:
    """The best released model of each pair. With no URL, the environment's or else Mozilla's."""
    url = url or os.environ.get("LIVEBEAM_FIREFOX_CATALOG") or f"{_MOZILLA}/db/models.json"
    with _opened(url) as response:
        text = response.read(_MOST_BYTES)
    try:
        catalog = json.loads(text)
        base, entries = catalog["baseUrl"].rstrip("/"), catalog["models"].items()
    except _MALFORMED:
        raise StartupError(f"{url} is not a catalogue of Firefox's models") from None
    if base == _MOZILLA:  # which a plain copy on a mirror says too
        base = ".." if url.endswith("/db/models.json") else "."
    releases = []
    for pair, models in entries:
        try:
            if released := [one for one in models if one.get("releaseStatus") in _RELEASED]:
                releases.append(_release(max(released, key=_rank), urljoin(url, f"{base}/"), url))
        except _MALFORMED as error:
            log.warning("the catalogue's %s is left out: %r", quoted(pair), error)
    return releases


def pairs_on_disk() -> list[Release]:
    releases = []
    for path in sorted(_folder().glob(f"*/{_METADATA}")):
        with suppress(OSError, *_MALFORMED):
            kept = json.loads(path.read_bytes())
            release = Release(kept["sourceLanguage"], kept["targetLanguage"], int(kept["size"]))
            releases += [release] * (release.pair == path.parent.name)
    return releases


def is_on_disk(pair: str) -> bool:
    return (_folder() / pair / _METADATA).exists()


def fetch_pair(pair: str, url: str) -> Path:
    """Its folder. One that is whole needs no network."""
    if _is_whole(folder := _folder() / pair):
        return folder
    if is_on_disk(pair):
        log.warning("%s is damaged, so it is fetched again", folder)
    if not (release := next((one for one in read_catalog(url) if one.pair == pair), None)):
        raise StartupError(f"the catalogue has no released model for {pair}")

    from filelock import FileLock

    aside = folder.with_name(f".{pair}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{pair}.lock")):
            if not _is_whole(folder):  # or another process has fetched it meanwhile
                try:
                    _download(release, aside)
                    shutil.rmtree(folder, ignore_errors=True)
                    aside.rename(folder)
                finally:
                    shutil.rmtree(aside, ignore_errors=True)
    except OSError as error:
        advice = "Set XDG_CACHE_HOME to a folder that can be written"
        raise StartupError(f"cannot write {folder}: {error.strerror}. {advice}.") from None
    return folder


def _folder() -> Path:
    return cache_home() / "firefox-1"  # the number is the layout's version


def _rank(entry: dict[str, Any]) -> tuple[int, int]:
    """The larger models translate better."""
    return _RELEASED[entry["releaseStatus"]], entry["files"]["model"]["uncompressedSize"]


def _release(entry: dict[str, Any], base: str, catalog: str) -> Release:
    """The files' names are our own, so that no catalogue decides where anything is written."""
    source, target, files = entry["sourceLanguage"], entry["targetLanguage"], entry["files"]
    if not (re.fullmatch(_LANGUAGE, source) and re.fullmatch(_LANGUAGE, target)):
        raise ValueError("its languages are not codes such as en")
    if not base.startswith(("https://", "http://", catalog.partition(":")[0] + ":")):
        raise ValueError("its files are not on the web")
    urls = []
    for kind in ("model", "vocab") if "vocab" in files else ("model", "srcVocab", "trgVocab"):
        if {"", ".."} & set((path := files[kind]["path"]).split("/")):
            raise ValueError("a path leads out of the catalogue")
        name = f"{kind.lower()}.{source}{target}.{'bin' if kind == 'model' else 'spm'}"
        urls.append((name, base + quote(path)))
    size, sha256 = files["model"]["uncompressedSize"], files["model"]["uncompressedHash"]
    return Release(source, target, int(size), sha256.lower(), tuple(urls))


def _download(release: Release, folder: Path) -> None:
    from tqdm import tqdm

    shutil.rmtree(folder, ignore_errors=True)  # what a process left as it was killed
    folder.mkdir()
    hashes, title = {}, f"{CATALOG}/{release.pair}"
    for name, url in release.urls:
        is_model, size = name.startswith("model"), 0
        most = release.size if is_model else _MOST_BYTES
        hidden = None if is_model else True  # None shows it only on a terminal
        bar = tqdm(desc=title, total=most, unit="B", unit_scale=True, leave=False, disable=hidden)
        with bar, (folder / name).open("wb") as file:
            for chunk in _unpacked(url):
                if (size := size + len(chunk)) > most:
                    raise StartupError(f"{url} unpacks to more than the {most:,} bytes it may have")
                bar.update(file.write(chunk))
        hashes[name] = _sha256(folder / name)
        if is_model and size < most:
            raise StartupError(f"{url} unpacks to {size:,} bytes, and the catalogue says {most:,}")
        if is_model and hashes[name] != release.sha256:
            raise StartupError(f"{url} does not have the SHA-256 that the catalogue gives")
    languages = {"sourceLanguage": release.source, "targetLanguage": release.target}
    (folder / _METADATA).write_text(
        json.dumps(languages | {"size": release.size, "sha256": hashes})
    )


def _unpacked(url: str) -> Iterator[bytes]:
    """gzip's own length and checksum show a download that broke."""
    import gzip

    with _opened(url) as response, gzip.open(response) as file:
        while chunk := file.read(1 << 18):
            yield chunk


@contextmanager
def _opened(url: str) -> Iterator[IO[bytes]]:
    import zlib
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            yield response
    except (EOFError, HTTPException, OSError, ValueError, zlib.error) as error:
        cause = "the download broke off" if isinstance(error, EOFError) else first_line(error)
        raise StartupError(f"cannot fetch {url}: {cause}") from None


def _is_whole(folder: Path) -> bool:
    with suppress(OSError, *_MALFORMED):
        hashes = json.loads((folder / _METADATA).read_bytes())["sha256"]
        return all(_sha256(folder / name) == sha256 for name, sha256 in hashes.items())
    return False


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
