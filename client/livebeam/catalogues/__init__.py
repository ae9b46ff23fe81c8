"""Files of an app's strings. Each format's module has the two functions of `Format`."""

import re
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from livebeam.catalogues.units import Languages, Source, Translate
from livebeam.files import read_bytes

EXTENSIONS = {
    "po": (".po", ".pot"),
    "xliff": (".xlf", ".xliff"),
    "android": (),
    "json": (".json", ".arb"),
}
_ROOTS = {"resources": "android", "xliff": "xliff"}
_ROOT = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]++:)?(?P<name>\w[\w.-]*+)", re.DOTALL)


class Format(Protocol):
    def languages(self, source: Source) -> Languages:
        """What the file says of its own. Raises FileError unless it is in this format."""

    def fill(self, source: Source, earlier: Source | None, tag: str, translate: Translate) -> str:
        """The catalogue in the language with this tag, with all that the earlier output holds."""


def format_named(name: str) -> Format:
    return cast(Format, import_module(f"livebeam.catalogues.{name}"))


def format_of(path: str) -> str | None:
    """By the file's extension or, for XML, its root element."""
    extension = Path(path.lower().removesuffix(".gz")).suffix
    if extension == ".xml" and Path(path).is_file():
        text = read_bytes(path).replace(b"\0", b"").decode("latin-1")  # as good for UTF-16
        names = (found["name"] for found in _ROOT.finditer(text))
        return _ROOTS.get(next(filter(None, names), ""))
    return next((name for name, known in EXTENSIONS.items() if extension in known), None)
