"""XLIFF 1.2 and 2. In version 1 a unit has one source, and in version 2 each segment has one."""

import re
from collections import Counter
from collections.abc import Iterator

from livebeam.catalogues.units import (
    Code,
    Languages,
    Role,
    Source,
    Text,
    Translate,
    base_language,
    single,
)
from livebeam.catalogues.xml import Document, Element, joined, with_attributes, written

# What marks a target in version 1, and a segment in version 2, as needing review.
_TARGET_STATE = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_SEGMENT_STATE = {"state": "translated", "subState": "livebeam:needs-review"}
_ROLES = {
    **dict.fromkeys(("bpt", "bx", "sc", "sm", "START"), Role.OPEN),
    **dict.fromkeys(("ept", "ex", "ec", "em", "CLOSE"), Role.CLOSE),
    **dict.fromkeys(("it", "cp", "LINE"), Role.POINT),
}
_LAYOUT = re.compile(r"[ \t]*+\n[ \t]++")


def languages(source: Source) -> Languages:
    root = Document(source, "xliff").root
    file = next(iter(root.children("file")), root)
    return Languages(
        file.inherited("source-language") or file.inherited("srcLang"),
        file.inherited("target-language") or file.inherited("trgLang"),
    )


def fill(source: Source, earlier: Source | None, tag: str, translate: Translate) -> str:
    document = Document(_merged(source, earlier) if earlier else source, "xliff")
    root, is_first = document.root, document.root.attributes.get("version", "1") < "2"
    attribute = "target-language" if is_first else "trgLang"
    for file in root.children("file") if is_first else [root]:
        own = base_language(file.attributes.get(attribute, ""))
        if own not in ("", base_language(tag), base_language(file.inherited("source-language"))):
            source.warnings[file.line] = f"this <file> is for the language {own}, so it was copied"
            continue
        document.set(file, {attribute: tag})
        units = (unit for unit in _units(file) if unit.inherited("translate") != "no")
        for segment in (one for unit in units for one in _segments(unit) if _lacks_target(one)):
            _fill(document, segment, translate)
            if re.search(r"<sub[ >]", _inner(segment, "source")):
                source.warnings[segment.line] = "the text in <sub> was copied"
    return document.text()


def _units(element: Element) -> Iterator[Element]:
    for child in element.children():
        yield from [child] if child.name in ("trans-unit", "unit") else _units(child)


def _segments(unit: Element) -> list[Element]:
    return [one for one in (unit, *unit.children("segment")) if one.children("source")]


def _inner(segment: Element, name: str) -> str:
    return next((one.inner.strip() for one in segment.children(name)), "")


def _state(segment: Element) -> dict[str, str]:
    is_first = segment.name == "trans-unit"
    holders = segment.children("target") if is_first else [segment]
    return next((one.attributes for one in holders), {})


def _lacks_target(segment: Element) -> bool:
    """Tools copy the source into a new target. An empty one may have been approved."""
    state, target = _state(segment).get("state"), _inner(segment, "target")
    if segment.attributes.get("approved") == "yes" or state in ("final", "signed-off", "reviewed"):
        return False
    is_new = state in ("new", "needs-translation", "initial")
    return not target or (is_new and target == _inner(segment, "source"))


def _is_human(unit: Element) -> bool:
    """Whether it has a translation that is more than this program's unreviewed one."""
    return any(
        not (
            _lacks_target(one) or _is_marked(one, _TARGET_STATE) or _is_marked(one, _SEGMENT_STATE)
        )
        for one in _segments(unit)
    )


def _is_marked(segment: Element, marks: dict[str, str]) -> bool:
    return marks.items() <= _state(segment).items()


def _fill(document: Document, segment: Element, translate: Translate) -> None:
    source = (segment.children("seg-source") or segment.children("source"))[0]
    if not source.inner.strip():
        return
    if not (forms := translate(single(*_text(source)), f"line {source.line}")):
        return
    inner, is_first = written(forms[""], source), segment.name == "trans-unit"
    state = _TARGET_STATE if is_first else {}
    if targets := segment.children("target"):
        document.replace(targets[0], targets[0].around(inner, state))
    else:
        tag = source.tag.removesuffix(source.name) + "target"
        space = {name: value for name, value in source.attributes.items() if name == "xml:space"}
        opening = with_attributes(f"<{tag}>", space | state)
        document.insert_after(source, f"{opening}{inner}</{tag}>")
    if not is_first:
        document.set(segment, _SEGMENT_STATE)


def _text(source: Element) -> Text:
    """Without the line breaks that only lay out the file."""
    text = joined(_pieces(source))
    if source.inherited("xml:space") == "preserve":
        return text
    return tuple(_LAYOUT.sub(" ", one) if isinstance(one, str) else one for one in text)


def _pieces(element: Element) -> Iterator[str | Code]:
    for one in element.content:
        if not isinstance(one, Element):
            yield one
            continue
        is_kept = "protected" in one.attributes.values() or one.attributes.get("translate") == "no"
        if one.name in ("g", "mrk", "pc") and not is_kept:
            yield from one.pair(_pieces(one))
        else:
            # Angular names its placeholders for tags START_BOLD_TEXT and the like.
            name = one.attributes.get("equiv", one.attributes.get("id", "")).partition("_")[0]
            yield Code(one.raw, _ROLES.get(one.name) or _ROLES.get(name, Role.WORD))


def _merged(source: Source, earlier: Source) -> Source:
    """The input, with each unit that the earlier output has for the same source."""
    document, old_document = Document(source, "xliff"), Document(earlier, "xliff")
    units, old_units = _by_key(document.root), _by_key(old_document.root)
    for key, unit in units.items():
        if not (old := old_units.pop(key, None)):
            continue
        if _sources(old) == _sources(unit):
            if _is_human(old) or not (_is_human(unit) or all(map(_lacks_target, _segments(old)))):
                document.replace(unit, old.raw)
        elif _is_human(old):
            comment = re.sub("-(?=-)", "- ", old.raw)
            document.append(unit, [f"<!-- Before its source changed: {comment} -->"])
    # A person's work is never dropped, even where the input no longer has its source.
    left = {key: old for key, old in old_units.items() if _is_human(old)}
    if left and not units:
        return earlier
    last_units = {key[0]: unit for key, unit in units.items()}
    for key, old in left.items():
        document.insert_after(last_units.get(key[0]) or [*last_units.values()][-1], old.raw)
    document.set(document.root, document.namespaces_lacking(old_document))
    return Source(earlier.name, document.text())


def _by_key(root: Element) -> dict[tuple[str, str, int], Element]:
    """By its file and its name. Some tools give many units the same one."""
    units: dict[tuple[str, str, int], Element] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for file in root.children("file"):
        for unit in _units(file):
            key = file.attributes.get("original", ""), _name(unit)
            seen[key] += 1
            units[*key, seen[key]] = unit
    return units


def _name(unit: Element) -> str:
    """An id may be only a serial number, which changes when a unit is added."""
    return next(filter(None, map(unit.attributes.get, ("resname", "name", "id"))), "")


def _sources(unit: Element) -> list[str]:
    return "".join(_inner(one, "source") + " " for one in _segments(unit)).split()
