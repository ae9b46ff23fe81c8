"""The speech test sets, as 16 kHz mono 16-bit samples."""

from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from livebeam.sdk.sound import BYTES_PER_SECOND, Sound


class Recording(NamedTuple):
    name: str
    pcm: bytes
    text: str

    @property
    def seconds(self) -> float:
        return len(self.pcm) / BYTES_PER_SECOND


def _read(path: Path, text: str) -> Recording:
    with Sound(str(path)) as sound:
        return Recording(path.stem, b"".join(sound), text.strip())


@cache
def clips(data: Path) -> list[Recording]:
    """60 clips of LibriSpeech test-other."""
    folder = data / "speech" / "librispeech"
    rows = (line.split("\t") for line in (folder / "transcripts.tsv").read_text().splitlines())
    return [_read(folder / f"{name}.flac", text) for name, text in sorted(rows)]


def join(name: str, parts: list[Recording]) -> Recording:
    return Recording(name, b"".join(one.pcm for one in parts), " ".join(one.text for one in parts))


def joined(data: Path) -> list[Recording]:
    """Each speaker's clips, in order."""
    speakers = groupby(clips(data), lambda clip: clip.name.partition("-")[0])
    return [join(speaker, list(own)) for speaker, own in speakers]


def fleurs(data: Path) -> list[Recording]:
    """Ten clips each of English, German and French."""
    paths = sorted((data / "speech" / "fleurs").glob("*.ogg"))
    return [_read(path, path.with_suffix(".txt").read_text("utf-8")) for path in paths]
