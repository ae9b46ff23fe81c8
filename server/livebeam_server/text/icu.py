"""ICU messages, rewritten so that each branch is a whole text in one of the target's plural forms.

"You have {n, plural, one {# file} other {# files}}." becomes, for Romanian,
"{n, plural, one {You have # file.} few {You have # files.} other {You have # files.}}".
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from livebeam_server.text.languages.plurals import CATEGORIES, numbers_by_category
from livebeam_server.text.protection.verbatim import Kind, find_verbatim
from livebeam_server.text.splitting import BREAK, Span

_MOST_VARIANTS = 100
_LONGEST_MESSAGE = 10_000
_MOST_SELECTORS = 32

SELECTOR = re.compile(
    r"(?<!`)\{\s*+(?P<name>[\w.-]++)\s*+,\s*+(?P<kind>plural|selectordinal|select)\s*+,"
    r"(?:\s*+offset:\s*+(?P<offset>\d{1,6}+))?"
)
_QUOTED = r"'[{}#][^'\n]{0,200}+'"
_EXTENT = re.compile(rf"''|{_QUOTED}|[{{}}]|{BREAK.pattern}")
_PART = re.compile(rf"''|{_QUOTED}|\{{\{{[\w .]++\}}\}}|\{{[^{{}}]*+\}}|[^{{}}'#]++|['#]")
_KEY = re.compile(r"\s*+(?:(?P<key>=?[\w.-]++)\s*+\{|\})")
_ONE = re.compile(r"(?i)(?:one|an?|1)(?= )")
# Flutter reads these as the numbers themselves, in any language.
_NUMBER_WORDS = {0: "zero", 1: "one", 2: "two"}


class MessageError(ValueError):
    """Says why a message cannot be translated."""


@dataclass(slots=True, eq=False)
class _Selector:
    opening: str  # as it was written, up to the first key
    name: str
    kind: str
    offset: int
    branches: "dict[str, _Parts]" = field(default_factory=dict)

    @property
    def count(self) -> str:
        """The placeholder that stands for its # while a branch is translated."""
        return f"{{{self.name}, #}}"


_Parts = list[str | _Selector]


class Variant(NamedTuple):
    """What the message says in one case."""

    text: str
    counts: Mapping[str, int]  # a number that each placeholder may be in this case
    spellings: Mapping[str, str]  # how the message must write these pieces of the translation

    def written(self, translation: str) -> str:
        if self.spellings["'"] == "'":
            # This one would quote what follows, and not every library reads a doubled one.
            translation = re.sub(r"'(?=[{#<]|$)", "’", translation)
        pieces = "|".join(map(re.escape, self.spellings))
        return re.sub(rf"{pieces}|\{{[^{{}}]*\}}", self._spelling, translation)

    def _spelling(self, piece: re.Match[str]) -> str:
        return self.spellings.get(piece[0], piece[0])


def find_messages(text: str) -> Iterator[Span]:
    """Each line or cell that holds a plural or a select, with all the lines of its branches."""
    if not SELECTOR.search(text):
        return
    start = depth = 0
    for token in _EXTENT.finditer(text + "\n"):
        if token[0] == "{" and (depth or SELECTOR.match(text, token.start())):
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif token[0].isspace() and (not depth or token.start() - start > _LONGEST_MESSAGE):
            message = text[start : token.start()]
            if not depth and len(message) <= _LONGEST_MESSAGE and SELECTOR.search(message):
                yield token.start() - len(message.lstrip()), start + len(message.rstrip())
            start, depth = token.end(), 0


class Message:
    """`pieces` are its variants, with the syntax around them. Making one may raise MessageError."""

    def __init__(self, text: str, languages: tuple[str, str]) -> None:
        if len(SELECTOR.findall(text)) > _MOST_SELECTORS:
            raise MessageError(f"it has over {_MOST_SELECTORS} plurals and selects")
        self._text, self._at, self._languages = text, 0, languages
        self._spellings = {"'": "''" if "''" in text else "'"}
        self._variants = 0
        parts = self._read_parts(None)
        if self._at < len(text):
            raise self._unreadable()
        self.pieces = list(self._expanded(parts, [], {}))

    def _read_parts(self, plural: _Selector | None) -> _Parts:
        parts: _Parts = []
        while True:
            if opening := SELECTOR.match(self._text, self._at):
                parts.append(self._read_selector(opening, plural))
            elif found := _PART.match(self._text, self._at):
                parts.append(self._for_model(found[0], plural))
                self._at = found.end()
            else:
                return parts

    def _for_model(self, part: str, plural: _Selector | None) -> str:
        if part == "#" and plural:
            return plural.count
        if re.fullmatch(_QUOTED, part):
            self._spellings[placeholder := f"{{quoted {len(self._spellings)}}}"] = part
            return placeholder
        return "'" if part == "''" else part

    def _read_selector(self, opening: re.Match[str], plural: _Selector | None) -> _Selector:
        name, kind, offset = opening.groups()
        selector, self._at = _Selector(opening[0], name, kind, int(offset or 0)), opening.end()
        while (found := _KEY.match(self._text, self._at)) and found["key"]:
            self._at = found.end()
            parts = self._read_parts(plural if kind == "select" else selector)
            if not self._text.startswith("}", self._at):
                raise self._unreadable()
            selector.branches[found["key"]], self._at = parts, self._at + 1
        if not found:
            raise self._unreadable()
        if "other" not in selector.branches:
            raise MessageError(f"its {kind} lacks the branch 'other'")
        self._at = found.end()
        return selector

    def _unreadable(self) -> MessageError:
        return MessageError(f"its syntax is wrong after {self._at} characters")

    def _expanded(
        self, parts: _Parts, around: list[_Selector], counts: dict[str, int]
    ) -> Iterator[str | Variant]:
        """Moves one selector after another to the outside."""
        selectors = [part for part in parts if isinstance(part, _Selector)]
        if not selectors:
            yield self._variant("".join(map(str, parts)), around, counts)
            return
        # Only # gives a number less its offset, and that works only in the innermost.
        outer = min(selectors, key=lambda one: bool(one.offset))
        twins = [one for one in selectors if (one.name, one.kind) == (outer.name, outer.kind)]
        keys = list(dict.fromkeys(key for one in twins for key in one.branches))
        yield outer.opening
        for key, number in self._cases(outer, keys):
            chosen: _Parts = []
            for part in parts:
                if isinstance(part, _Selector) and part in twins:
                    chosen += self._branch(part, key, number)
                else:
                    chosen.append(part)
            own = dict(counts)
            if number is not None and number >= 0:
                own |= dict.fromkeys(_counts_of(outer), number)
            if outer.kind == "selectordinal" and self._numbers(outer, 1).get(key) == [number]:
                # It can only be this number, which the model may write as a word.
                chosen = [str(number) if part == outer.count else part for part in chosen]
            yield f" {key} {{"
            yield from self._expanded(chosen, [*around, outer], own)
            yield "}"
        yield "}"

    def _numbers(self, selector: _Selector, side: int) -> Mapping[str, list[int]]:
        return numbers_by_category(self._languages[side], ordinal=selector.kind != "plural")

    def _cases(self, selector: _Selector, keys: list[str]) -> Iterator[tuple[str, int | None]]:
        """The translation's keys, each with a number that # may be there."""
        if selector.kind == "select":
            yield from ((key, None) for key in keys)
            return
        exact = {key: int(key[1:]) - selector.offset for key in keys if _is_exact(key)}
        theirs, ours = self._numbers(selector, 0), self._numbers(selector, 1)
        singular = selector.branches.get("one")
        if singular and "=1" not in keys and not selector.offset and selector.kind == "plural":
            # Where "one" also covers 21, "Yesterday" needs a branch of its own.
            is_lost = not _has_count(singular, selector) and not _counted(singular, selector)
            if is_lost and max(ours.get("one", [2])) > 1:
                exact["=1"] = 1
        yield from exact.items()
        for category in CATEGORIES:
            numbers = ours.get(category)
            if numbers is None and category in keys and category not in theirs:
                yield from ((word, n) for n, word in _NUMBER_WORDS.items() if word == category)
            elif numbers is not None and (category in keys or set(numbers) - {*exact.values()}):
                yield category, self._example(selector, category, numbers, exact)

    def _example(
        self, selector: _Selector, category: str, numbers: list[int], exact: Mapping[str, int]
    ) -> int:
        if category == "one" and 1 in numbers:
            singular = self._branch(selector, category, 1)
            fits_all = _has_count(singular, selector) or (max(numbers) == 1 and "=1" not in exact)
            if fits_all or numbers == [1]:
                return 1
        fresh = (n for n in numbers if n != 1 and not re.search(rf"\b{n}\b", self._text))
        return next(fresh, numbers[0])

    def _branch(self, selector: _Selector, key: str, number: int | None) -> _Parts:
        """The source's words for one of the translation's keys."""
        branches = selector.branches
        if number is None or (key.startswith("=") and key in branches):
            return branches.get(key, branches["other"])
        theirs = self._numbers(selector, 0)
        keys = [category for category in theirs if number in theirs[category]]
        if key == _NUMBER_WORDS.get(number):
            keys = [key, f"={number + selector.offset}", *keys]
        parts = next((branches[one] for one in keys if one in branches), branches["other"])
        is_shared = key == "one" and len(self._numbers(selector, 1).get(key, ())) > 1
        return (is_shared and _counted(parts, selector)) or parts

    def _variant(self, text: str, around: list[_Selector], counts: dict[str, int]) -> Variant:
        self._variants += 1
        if self._variants > _MOST_VARIANTS:
            raise MessageError(f"its branches make over {_MOST_VARIANTS} different texts")
        spellings = dict(self._spellings)
        for one in around:
            if one is around[-1] and one.kind != "select":
                spellings |= {one.count: "#", "#": "'#'"}
            elif one.offset and one.count in text:
                raise MessageError("it has a plural with an offset around another selector")
            else:
                spellings[one.count] = f"{{{one.name}, number}}"
        return Variant(text, counts, spellings)


def _is_exact(key: str) -> bool:
    return bool(re.fullmatch(r"=\d{1,9}", key))


def _counts_of(selector: _Selector) -> list[str]:
    """The placeholders that show its number."""
    name, plural = selector.name, selector.branches["other"]
    own = [selector.count] + [f"{{{name}}}", f"{{{name}, number}}"] * (not selector.offset)
    singular = selector.branches.get("one") or selector.branches.get("=1")
    if not singular or any(part in own for part in plural):
        return own
    # Angular, and a catalogue's plurals, give the number under another name.
    others = [one for one in plural if isinstance(one, str) and re.match(r"\{(?!quoted )", one)]
    numbers = [one for one in others if find_verbatim(one)[0].kind is Kind.COUNT]
    lacking = [one for one in others if one not in singular]
    inflecting = [one for one in others if _inflects(_after(one, singular), _after(one, plural))]
    alone = others * (singular == plural and len(others) == 1)  # as in "%s million"
    return [*own, *(inflecting or lacking or numbers or alone)[:1]]


def _after(placeholder: str, parts: _Parts) -> list[str]:
    """The next two words."""
    rest = parts[parts.index(placeholder) + 1 :] if placeholder in parts else []
    return rest[0].split()[:2] if rest and isinstance(rest[0], str) else []


def _inflects(singular: list[str], plural: list[str]) -> bool:
    return any(a != b and a[:3] == b[:3] for a, b in zip(singular, plural, strict=False))


def _has_count(parts: _Parts, selector: _Selector) -> bool:
    """Or has no need of it, since the plural has none either."""
    counts, plural = _counts_of(selector), selector.branches["other"]
    return any(part in counts for part in parts) or not any(part in counts for part in plural)


def _counted(singular: _Parts, selector: _Selector) -> _Parts | None:
    """Makes "# file" of "One file", given "# files"."""
    plural, counts = selector.branches["other"], _counts_of(selector)
    at = next((at for at, part in enumerate(plural) if part in counts), None)
    if at is None or _has_count(singular, selector):
        return None
    if any(isinstance(part, _Selector) for part in (*singular, *plural[:at])):
        return None
    text, before = "".join(map(str, singular)), "".join(map(str, plural[:at]))
    found = text.startswith(before) and _ONE.match(text, len(before))
    return [before, plural[at], text[found.end() :]] if found else None
