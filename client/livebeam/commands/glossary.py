"""Reads a glossary of source and target terms, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from livebeam.commands.reporting import report_warning
from livebeam.files import FileError, display_name, read_lines

# In order of preference: a term may well hold a comma, but hardly a tab.
_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[\t;,]*\n', re.IGNORECASE)
_LANGUAGES = {
    name: names.split()[0]
    for names in (
        *("en eng english englisch anglais", "de deu german deutsch allemand"),
        *("fr fra french französisch français", "ro ron romanian rumänisch roumain română"),
        *("es spa spanish español", "it ita italian italiano", "pt por portuguese"),
        *("nl nld dutch", "pl pol polish", "ru rus russian"),
        *("ko kor korean", "ja jpn japanese", "zh zho chinese"),
    )
    for name in names.split()
}


def _heading(words: str) -> re.Pattern[str]:
    return re.compile(rf"#? ?({words})([ _-]?(term|text|phrase|word|language))?s?( ?\(.*\))?:?")


_REGION = "([_-][a-z]{2})?"
_SOURCE_HEADING = _heading("source|src|original|term|from|quelle|begriff")
_TARGET_HEADING = _heading("target|tgt|trg|translation|translated|to|ziel|übersetzung|traduction")
_LANGUAGE_HEADING = _heading(rf"(?P<name>{'|'.join(_LANGUAGES)}){_REGION}")


class _Languages(NamedTuple):
    source: str | None
    target: str | None
    tracks: Sequence[str] = ()  # all of --to, where it names several


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_glossary(
    path: str,
    encoding: str | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
) -> list[tuple[str, str]]:
    """The (source, target) pairs, in the file's order. Raises FileError for a doubtful file."""
    name, rows = _table(path, encoding)
    return _terms(name, rows, *_layout(name, rows, _Languages(source_language, target_language)))


def read_glossaries(
    path: str, encoding: str | None, source_language: str | None, target_languages: list[str]
) -> list[dict[str, str]]:
    """Its entries for each of these languages, which need a column each."""
    name, rows = _table(path, encoding)
    layouts = {
        one: _layout(name, rows, _Languages(source_language, one, target_languages))
        for one in target_languages
    }
    if rows and len(set(layouts.values())) < len(set(map(_language, layouts))):
        raise FileError(
            f"{name} has terms for one language: give --to just one, or give the file a header "
            "with a column for each, such as en,de,fr"
        )
    return [
        {"source": source, "target": target, "target_language": language}
        for language, layout in layouts.items()
        for source, target in _terms(name, rows, *layout)
    ]


def _table(path: str, encoding: str | None) -> tuple[str, list[_Row]]:
    """Its name for messages, and its rows."""
    text, name = "\n".join(read_lines(path, encoding)), display_name(path)
    return name, _rows(name, text)


def _terms(
    path: str, rows: list[_Row], start: int, source_column: int, target_column: int
) -> list[tuple[str, str]]:
    width = max(rows[start - 1].filled) + 1 if start else target_column + 1

    entries: dict[str, tuple[str, str, int]] = {}
    for row in rows[start:]:
        source, target = row.cell(source_column), row.cell(target_column)
        if _is_comment(row) or (start and row.cells == rows[start - 1].cells):
            continue
        if max(row.filled) >= width:
            raise FileError(
                f"{path}, line {row.line}: has more than {width} columns; put quotes round a term "
                "that holds the separator, or name the columns in a header row: source, target, ..."
            )
        if not source or not target:
            missing = f"{source!r} has no target" if source else "has no source"
            raise FileError(f"{path}, line {row.line}: {missing} term; add one, or remove the row")
        _, earlier, line = entries.setdefault(source.casefold(), (source, target, row.line))
        if earlier != target:
            raise FileError(
                f"{path}, line {row.line}: {source!r} is {target!r} here, but {earlier!r} on line "
                f"{line}; keep one of them"
            )
    if not entries:
        report_warning(f"the glossary {path} has no terms")
    return [(source, target) for source, target, _ in entries.values()]


def _rows(path: str, text: str) -> list[_Row]:
    """The rows that are not empty, cut at the delimiter that fits the most of them."""
    text = text.replace("\r", "\n") + "\n"
    delimiters = _DELIMITERS
    if declared := _SEP_LINE.match(text):
        delimiters, text = declared[1], text[declared.end() - 1 :]
    delimiter, rows = max(
        ((each, _parse(path, text, each)) for each in delimiters),
        key=lambda parsed: sum(len(row.filled) > 1 for row in parsed[1]),
    )
    for row in rows:
        # An open quote swallows the rows after it into one cell.
        if any(delimiter in cell.partition("\n")[2] for cell in row.cells):
            raise FileError(f"{path}, line {row.line}: a quote is opened and not closed")
    if rows and all(len(row.cells) == 1 for row in rows):
        raise FileError(
            f"{path} has only one column; a glossary has source and target terms, separated by "
            "a tab, a comma or a semicolon"
        )
    return [_Row(row.line, [_tidy(cell) for cell in row.cells]) for row in rows]


def _parse(path: str, text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(_Row(line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}, line {line}: {error}") from None
    return rows


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _layout(path: str, rows: list[_Row], asked: _Languages) -> tuple[int, int, int]:
    """The index of the first row of terms, and the columns of sources and of targets."""
    # Titles and comments may stand above a header, so it is the first row with two cells.
    for index, row in enumerate(rows):
        if len(row.filled) < 2:
            continue
        if columns := _header_columns(path, row, asked):
            return index + 1, *columns
        if not row.cells[0].startswith("# "):
            break
    first = min((row.filled[0] for row in rows if not _is_comment(row)), default=0)
    return 0, first, first + 1


def _header_columns(path: str, row: _Row, asked: _Languages) -> tuple[int, int] | None:
    def matching(heading: re.Pattern[str]) -> list[int]:
        return [column for column in row.filled if heading.fullmatch(row.cells[column].lower())]

    # The flags may name languages that the list above lacks.
    tags = "|".join(re.escape(_language(tag)) for tag in asked[:2] if tag) or "en"
    headings = _SOURCE_HEADING, _TARGET_HEADING, _LANGUAGE_HEADING, _heading(rf"({tags}){_REGION}")
    sources, targets, known, named = map(matching, headings)
    languages = sorted({*known, *named})
    if len(languages) > 1 and not (sources and targets):
        return _language_columns(path, row, languages, asked)
    columns = [*sources[:1], *([] if sources and targets else languages), *targets[:1]]
    return (columns[0], columns[1]) if len(columns) > 1 else None


def _language_columns(
    path: str, row: _Row, columns: list[int], asked: _Languages
) -> tuple[int, int] | None:
    by_language = {_language(row.cells[column]): column for column in columns}
    if len(by_language) < 2:
        return None  # a term and its translation, such as German and Deutsch
    chosen: list[int | None] = []
    for flag, tag in zip(("--from", "--to"), asked[:2], strict=True):
        if tag and _language(tag) not in by_language:
            raise FileError(f"{path}, line {row.line}: has no column for {flag} {tag}")
        chosen.append(by_language[_language(tag)] if tag else None)
    others = [column for column in by_language.values() if column not in chosen]
    tracks = {by_language.get(_language(tag)) for tag in asked.tracks}
    others = [column for column in others if column not in tracks] or others
    if None in chosen and len(others) > chosen.count(None):
        raise FileError(
            f"{path}, line {row.line}: has more than two languages; pick two with --from and --to"
        )
    source, target = (others.pop(0) if column is None else column for column in chosen)
    return source, target


def _language(heading_or_tag: str) -> str:
    text = heading_or_tag.lower()
    found = _LANGUAGE_HEADING.fullmatch(text)
    name = found["name"] if found else re.split("[-_ (:]", text.lstrip("# "))[0]
    return _LANGUAGES.get(name, name)


def _is_comment(row: _Row) -> bool:
    """A term can start with '#' too, but not with '# ', and it has a target."""
    return row.cells[0].startswith("# ") or (row.cells[0].startswith("#") and len(row.filled) == 1)
