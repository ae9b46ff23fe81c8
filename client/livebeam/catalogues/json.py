"""JSON with strings for values: nested or flat, Flutter's ARB, i18next's and Chrome's."""

import json
import re
from collections.abc import Iterator
from typing import Any

from livebeam.catalogues.units import (
    CATEGORIES,
    Languages,
    Source,
    Translate,
    plain,
    plural,
    single,
)
from livebeam.files import FileError

# Chrome and FormatJS keep each string in an object, beside notes for translators.
_MESSAGES = {"message", "defaultMessage", "string"}
_NOTES = {"description", "placeholders", "developer_comment", "context", "id", "meaning"}
_PLURAL_KEY = re.compile(rf"(?P<stem>(?:.*_)?)(?:{'|'.join(CATEGORIES)})", re.DOTALL)
_MISSING: Any = object()


def languages(source: Source) -> Languages:
    tree = _read(source)
    return Languages(*[str(tree.get("@@locale", "")) if isinstance(tree, dict) else ""] * 2)


def fill(source: Source, earlier: Source | None, tag: str, translate: Translate) -> str:
    tree = _read(source)
    values = tree.values() if isinstance(tree, dict) else tree
    has_notes = all(
        isinstance(one, dict) and _MESSAGES & one.keys() and one.keys() <= _MESSAGES | _NOTES
        for one in values
    )
    old = _read(earlier) if earlier else _MISSING
    filled = _Filler(translate, has_notes).filled(tree, old, "")
    if filled is _MISSING:
        filled = []
    elif isinstance(filled, dict) and "@@locale" in filled:
        filled["@@locale"] = tag.replace("-", "_")
    layout = (earlier or source).text
    indent = found[1] if (found := re.search(r"\n([ \t]+)", layout)) else 2
    text = json.dumps(filled, ensure_ascii=False, indent=indent) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in layout else text


def _read(source: Source) -> Any:
    try:
        tree = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise FileError(f"{source.name}, line {error.lineno}: not JSON: {error.msg}") from None
    except ValueError:
        raise FileError(f"{source.name} has a number that is too long") from None
    if not isinstance(tree, dict | list):
        raise FileError(f"{source.name} holds no object or array")
    return tree


class _Filler:
    def __init__(self, translate: Translate, has_notes: bool) -> None:
        self._translate, self._has_notes = translate, has_notes

    def filled(self, value: Any, old: Any, path: str) -> Any:
        """_MISSING where it cannot be translated, so that the app shows its default."""
        if old not in (_MISSING, "", None) and not isinstance(old, dict | list):
            return old
        if isinstance(old, dict | list) and type(old) is not type(value):
            return old
        if isinstance(value, dict):
            return self._object(value, old if isinstance(old, dict) else {}, path)
        if isinstance(value, list):
            olds = old if isinstance(old, list) else []
            items = [
                self.filled(one, olds[at] if at < len(olds) else _MISSING, f"{path}[{at}]")
                for at, one in enumerate(value)
            ]
            return old if _MISSING in items else items + olds[len(items) :]
        if not (isinstance(value, str) and value.strip()):
            return value
        if not (forms := self._translate(single(value), path.lstrip("."))):
            return old
        # In ICU's syntax, an apostrophe would quote the placeholder after it.
        text = plain(forms[""])
        return text if re.search("'[{<]", value) else re.sub("(?<!')'(?=[{<])", "’", text)

    def _object(self, value: dict[str, Any], old: dict[str, Any], path: str) -> Any:
        filled = dict(self._entries(value, old, path))
        if self._has_notes and path and _MISSING in filled.values():
            return old or _MISSING
        kept = {key: one for key, one in filled.items() if one is not _MISSING}
        return kept | {key: one for key, one in old.items() if key not in kept}

    def _entries(
        self, value: dict[str, Any], old: dict[str, Any], path: str
    ) -> Iterator[tuple[str, Any]]:
        for key, one in value.items():
            stem = found["stem"] if (found := _PLURAL_KEY.fullmatch(key)) else None
            if key.startswith(("@", "$schema")) or (self._has_notes and path and key in _NOTES):
                yield key, old.get(key, one)
            elif stem is None or not (forms := _plural_forms(value, stem)):
                yield key, self.filled(one, old.get(key, _MISSING), f"{path}.{key}")
            elif key == f"{stem}other":
                selector = "selectordinal" if stem.endswith("_ordinal_") else "plural"
                unit = plural({name: (text,) for name, text in forms.items()}, selector)
                texts = {} if old.get(key) else self._translate(unit, f"{path}.{key}"[1:]) or {}
                for name in CATEGORIES:
                    yield (
                        stem + name,
                        old.get(stem + name) or plain(texts.get(name, ())) or _MISSING,
                    )


def _plural_forms(value: dict[str, Any], stem: str) -> dict[str, str]:
    """Such as item_one and item_other, or an object that has only one and other."""
    forms = {name: value[stem + name] for name in CATEGORIES if stem + name in value}
    is_plural = {"one", "other"} <= forms.keys() and (stem or len(forms) == len(value))
    return forms if is_plural and all(isinstance(one, str) for one in forms.values()) else {}
