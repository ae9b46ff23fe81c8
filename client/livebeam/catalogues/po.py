"""gettext's PO files. polib would wrap their notes anew, so it only reads them."""

from __future__ import annotations

import gettext
import re
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from livebeam.catalogues.units import (
    Languages,
    Source,
    Translate,
    base_language,
    plain,
    plural,
    single,
)
from livebeam.files import FileError

if TYPE_CHECKING:
    from babel import Locale
    from polib import POEntry

_MSGSTR = re.compile(r'^[ \t]*msgstr.*\n(?:\s*(?:msgstr|").*\n)*', re.MULTILINE)
_FLAGS = re.compile(r"^#,|^(?=#\||[ \t]*msg)", re.MULTILINE)
# polib leaves these as they are written.
_RARE_ESCAPE = re.compile(r"\\\\|(\\(?:a|[0-7]{1,3}|x[\da-fA-F]+))")
_UNNUMBERED = {"python-format", "javascript-format", "lua-format"}


class _Entry(NamedTuple):
    parsed: POEntry
    lines: str

    @property
    def key(self) -> tuple[str | None, str]:
        return self.parsed.msgctxt, self.parsed.msgid

    @property
    def is_translated(self) -> bool:
        return bool(self.parsed.msgstr or any(self.parsed.msgstr_plural.values()))

    @property
    def worth(self) -> int:
        """A person's translation counts for more than one that needs review."""
        return self.is_translated * (2 - self.parsed.fuzzy)

    def made_obsolete(self, is_obsolete: bool) -> _Entry:
        lines = re.sub(r"(?m)^#~(?: |(\|))", lambda found: "#|" if found[1] else "", self.lines)
        if is_obsolete:
            lines = re.sub(r"(?m)^#(?=\|)|^(?=[^#\n])", lambda f: "#~" if f[0] else "#~ ", lines)
        self.parsed.obsolete = is_obsolete
        return _Entry(self.parsed, lines)


class _File:
    def __init__(self, source: Source) -> None:
        try:
            import babel  # noqa: F401
            import polib
        except ImportError:
            raise FileError("PO files need two more packages: pip install babel polib") from None
        text = re.sub(r"\r\n?", "\n", source.text).rstrip() + "\n"
        try:
            parsed = polib.pofile(text, encoding="utf-8")
        except OSError as error:
            line = re.findall(r"\d+", str(error))[0]
            raise FileError(f"{source.name}, line {line}: not the syntax of a PO file") from None
        lines = text.splitlines(keepends=True)
        starts = [_start(lines, entry.linenum or 1) for entry in parsed]
        spans = pairwise([*starts, len(lines)])
        self.name, self.fields = source.name, parsed.metadata
        self.header = "".join(lines[: min(starts, default=len(lines))])
        self.entries = [
            _Entry(entry, "".join(lines[start:end]).rstrip() + "\n")
            for entry, (start, end) in zip(parsed, spans, strict=True)
        ]
        for entry in self.entries:
            if not (entry.parsed.obsolete or _MSGSTR.search(entry.lines)):
                raise FileError(
                    f"{source.name}, line {entry.parsed.linenum or 1}: no msgstr follows"
                )
        self.language = self.fields.get("Language", "")
        if base_language(self.language) in ("en", "ll") and not parsed.translated_entries():
            self.language = ""  # it is a template


def _start(lines: list[str], line_number: int) -> int:
    """polib skips an entry's first lines if they are empty notes, or an obsolete one's history."""
    start = line_number - 1
    while start and re.match(r"#(?!~ )", lines[start - 1]):
        start -= 1
    return start


def languages(source: Source) -> Languages:
    file = _File(source)
    return Languages(file.fields.get("X-Source-Language", ""), file.language.partition("@")[0])


def fill(source: Source, earlier: Source | None, tag: str, translate: Translate) -> str:
    from babel.messages.plurals import get_plural

    given = _File(source)
    file = _File(earlier) if earlier else given
    entries = _merged(given, file) if earlier else given.entries
    rule, locale = file.fields.get("Plural-Forms", ""), _locale(tag)
    has_plurals = any(one.is_translated and one.parsed.msgid_plural for one in entries)
    if not (re.search(r"nplurals\s*=\s*\d", rule) and (has_plurals or file.language)):
        rule = get_plural(locale).plural_forms
    categories = [locale.plural_form(n) for n in _examples(rule, file.name)]
    fields = {
        "Language": file.language or tag.replace("-", "_"),
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "8bit",
        "Plural-Forms": rule,
    }
    blocks = [_header(file, fields), *(_filled(one, categories, translate) for one in entries)]
    text = "\n".join(blocks)
    return text.replace("\n", "\r\n") if "\r\n" in (earlier or source).text else text


def _locale(tag: str) -> Locale:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale(base_language(tag))
    except (UnknownLocaleError, ValueError):
        return Locale("en")


def _examples(rule: str, name: str) -> list[int]:
    """A number for each of the rule's forms."""
    found = re.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]*)", rule)
    try:
        form_of = gettext.c2py(found[2] if found else "")
        examples = {form_of(n): n for n in (1_000_000, 0, *range(200, 0, -1))}
    except (ValueError, ZeroDivisionError):
        raise FileError(f"{name} has Plural-Forms that cannot be read: {rule!r}") from None
    return [examples.get(form, 100) for form in range(int(found[1]) if found else 0)]


def _merged(given: _File, earlier: _File) -> list[_Entry]:
    """As msgmerge does, it keeps a translation whose source has gone as an obsolete entry."""
    old_entries = {one.key: one for one in sorted(earlier.entries, key=lambda one: one.worth)}
    entries = []
    for entry in given.entries:
        old = old_entries.pop(entry.key, None)
        is_same = old and old.parsed.msgid_plural == entry.parsed.msgid_plural
        if old and is_same and (old.worth or old.parsed.tcomment) and old.worth >= entry.worth:
            entry = old.made_obsolete(entry.parsed.obsolete)
        elif old and old.worth > entry.worth:  # one msgid may stand only once, even if obsolete
            entry = entry._replace(lines=re.sub("(?m)^(?=.)", "# ", old.lines) + entry.lines)
        entries.append(entry)
    left = (one for one in earlier.entries if old_entries.get(one.key) is one and one.worth)
    return entries + [one.made_obsolete(True) for one in left]


def _header(file: _File, fields: dict[str, str]) -> str:
    if fields.items() <= file.fields.items():
        return file.header.rstrip() + "\n"
    text = "".join(f"{name}: {value}\n" for name, value in (file.fields | fields).items())
    comments = re.split(r"(?m)^[ \t]*msgid", file.header)[0].replace("#, fuzzy\n", "")
    return f'{comments}msgid ""\n{_field("msgstr", text)}'


def _filled(entry: _Entry, categories: list[str], translate: Translate) -> str:
    parsed, place = entry.parsed, f"line {entry.parsed.linenum or 1}"
    may_number = not _UNNUMBERED & {*parsed.flags}
    if parsed.msgid_plural:
        forms = {"one": (parsed.msgid,), "other": (parsed.msgid_plural,)}
        unit = plural(forms, may_number=may_number)
        done = {f"msgstr[{n}]": parsed.msgstr_plural.get(n) for n in range(len(categories))}
    else:
        unit = single(parsed.msgid, may_number=may_number)
        done, categories = {"msgstr": parsed.msgstr}, [""]
    if parsed.obsolete or not parsed.msgid or all(done.values()):
        return entry.lines
    if not (texts := translate(unit, place)):
        return entry.lines
    fields = "".join(
        _field(name, done[name] or plain(texts.get(category) or texts["other"]))
        for name, category in zip(done, categories, strict=True)
    )
    for escape in set(_RARE_ESCAPE.findall(entry.lines)) - {""}:
        fields = fields.replace("\\" + escape, escape)
    lines = _MSGSTR.sub(lambda _: fields, entry.lines, count=1)
    if parsed.fuzzy:
        return lines
    return _FLAGS.sub(lambda found: "#, fuzzy," if found[0] else "#, fuzzy\n", lines, count=1)


def _field(name: str, text: str) -> str:
    from polib import escape

    lines = re.findall(r".*\n|.+", text)
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{name} " + "".join(f'"{escape(line)}"\n' for line in lines)
