"""What the adapters share: a request's fields, and the extra ones that an answer has."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from babel import Locale

from livebeam import InvalidRequestError
from livebeam.gateway.body import Body, invalid_field
from livebeam.gateway.calls import as_the_sdk_takes, blaming_the_body
from livebeam.gateway.upstream import REQUEST_ID, Metadata
from livebeam.v1.decoding_pb2 import Result, ResultWarning, WarningKind

log = logging.getLogger(__name__)

T = TypeVar("T")

WARNINGS = "x-warnings"  # the header with their kinds
_MOST_ITEMS = 100_000  # in a list. To go through more would hold up other requests.
_KIND_NAMES = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Fields:
    """A request's fields, each of which can be taken once. Null is the same as absent."""

    def __init__(self, body: Body, within: str = "") -> None:
        self.left = {name: value for name, value in body.items() if value is not None}
        self._prefix = f"{within}." if within else ""
        for name, value in self.left.items():
            if isinstance(value, list) and len(value) > _MOST_ITEMS:
                raise self.invalid(name[:60], f"may have at most {_MOST_ITEMS} items")

    def take(self, name: str, kind: type[T]) -> T | None:
        value = self.left.pop(name, None)
        if not (value is None or type(value) is kind or (type(value), kind) == (int, float)):
            raise self.invalid(name, f"must be {_KIND_NAMES.get(kind, 'a file')}")
        taken: T | None = value
        return taken

    def required(self, name: str, kind: type[T]) -> T:
        if (value := self.take(name, kind)) is None or value in ("", []):
            raise self.invalid(name, "is required")
        return value

    def strings(self, name: str) -> list[str]:
        """One string, or a list of them."""
        value = self.left.pop(name, [])
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(one, str) for one in values):
            raise self.invalid(name, "must be a string or a list of strings")
        return values

    def one_of(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        if (value := self.take(name, str) or choices[0]) not in choices:
            raise self.invalid(name, f"must be one of {', '.join(choices)}, not {value!r:.60}")
        return value

    def nested(self, name: str) -> "Fields":
        return Fields(self.take(name, dict) or {}, self._prefix + name)

    def own_options(self, known: Collection[str]) -> Body:
        """Takes livebeam's options, by the SDK's names."""
        return {one: as_the_sdk_takes(one, self.left.pop(one)) for one in known if one in self.left}

    def refuse_the_rest(self, ignored: Collection[str], neutral: Mapping[str, list[Any]]) -> None:
        """`neutral` has the values at which a field that is not supported changes nothing."""
        for name, value in self.left.items():
            if name in neutral and value not in neutral[name]:
                raise self.invalid(name, "is not supported: leave it out")
            if name not in neutral and name not in ignored:
                raise self.invalid(name[:60], "is not a field that livebeam knows")

    def invalid(self, name: str, problem: str) -> InvalidRequestError:
        field = self._prefix + name
        return invalid_field(f"{field} {problem}", field)


@contextmanager
def in_the_callers_words(names: Mapping[str, str]) -> Iterator[None]:
    """Blames the API's field for an error in one of livebeam's options. `names` maps ours to it."""
    try:
        with blaming_the_body():
            yield
    except InvalidRequestError as error:
        if (theirs := names.get(error.field, error.field)) != error.field:
            error.field, error.message = theirs, f"{theirs}: {error.message}"
        raise


class Warnings:
    """An answer's. The log gets only their kinds, since a message may quote the user's text."""

    def __init__(self, metadata: Metadata) -> None:
        self._request_id = metadata[REQUEST_ID]
        self._all: list[Body] = []

    def add(self, kind: str, message: str, **place: int) -> None:
        self._all.append({"kind": kind, "message": message, **place})

    def extend(self, warnings: Iterable[ResultWarning], **place: int) -> None:
        for one in warnings:
            is_known = one.kind in WarningKind.values()  # a newer server may have more
            name = WarningKind.Name(one.kind) if is_known else "OTHER"
            self.add(name.removeprefix("WARNING_KIND_"), one.message, **place)

    def headers(self) -> dict[str, str]:
        return {WARNINGS: self._kinds()} if self._all else {}

    def report(self) -> Body:
        """Logs them, and gives the extra field for the answer."""
        if not self._all:
            return {}
        fields = {"request_id": self._request_id, "kinds": self._kinds()}
        log.warning(
            "request %(request_id)s has warnings: %(kinds)s", fields, extra={"fields": fields}
        )
        return {"warnings": self._all}

    def _kinds(self) -> str:
        return ",".join(dict.fromkeys(one["kind"] for one in self._all))


def text_at_rank(text: str, results: Sequence[Result], rank: int) -> str:
    """A plain text's best output, with each segment's hypothesis of this rank where it has one."""
    pieces, position = [], 0
    for hypotheses in (result.hypotheses for result in results if len(result.hypotheses) > rank):
        if (start := text.find(hypotheses[0].text, position)) >= 0:
            pieces += [text[position:start], hypotheses[rank].text]
            position = start + len(hypotheses[0].text)
    return "".join(pieces) + text[position:]


def language_name(tag: str) -> str:
    """In English."""
    names = Locale("en").languages
    language, _, rest = tag.partition("-")
    if name := names.get(tag.replace("-", "_")):
        return str(name)
    return f"{names[language]} ({rest})" if language in names else tag
