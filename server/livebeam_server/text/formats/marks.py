"""What a block of markup holds besides its words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.text.formats.block import Span

MAX_NESTING = 256


class Role(Enum):
    OPEN = auto()
    CLOSE = auto()
    POINT = auto()  # a tag with no partner, such as an image
    SPACE = auto()  # read as a space, and takes the place of one: <br>, &nbsp;
    CUT = auto()  # the same, but placed by length: the way from one subtitle's line to the next
    WRAP = auto()  # a line break that may stand at any space, inside any tag


SPACES = (Role.SPACE, Role.CUT, Role.WRAP)


@dataclass(slots=True, eq=False)
class Mark:
    role: Role
    source: Span
    at: int  # in the block's text
    text: str  # what is written for it
    partner: "Mark | None" = None

    @property
    def breaks_line(self) -> bool:
        return self.role in SPACES and ("\n" in self.text or "\r" in self.text)


@dataclass(slots=True)
class Element:
    """A pair of marks with what lies between them, or a mark by itself."""

    first: Mark
    last: Mark | None = None
    children: list["Element"] = field(default_factory=list)

    @property
    def content(self) -> Span:
        return self.first.at, (self.last or self.first).at

    def marks(self) -> Iterator[Mark]:
        yield self.first
        for child in self.children:
            yield from child.marks()
        if self.last:
            yield self.last


def nest(marks: list[Mark]) -> list[Element]:
    """A mark whose partner is not among them stands by itself."""
    present = set(marks)
    levels: list[list[Element]] = [[]]
    for mark in marks:
        if mark.partner not in present:
            levels[-1].append(Element(mark))
        elif mark.role is Role.OPEN:
            levels[-1].append(element := Element(mark, mark.partner))
            levels.append(element.children)
        else:
            levels.pop()
    return levels[0]


def check_nesting(depth: int, source: str, offset: int) -> None:
    if depth > MAX_NESTING:
        line = source.count("\n", 0, offset) + 1
        message = f"markup may nest {MAX_NESTING} deep, and on line {line} it nests deeper"
        raise RequestError(Reason.TOO_LARGE, message, "text")
