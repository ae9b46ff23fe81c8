"""Writes all that follows from the options' declarations, under the folder that it is given.

`make stubs` runs it after protoc, since the stubs are needed to read a declaration.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from livebeam.v1.decoding_pb2 import DecodeRequest
from livebeam.v1.options_pb2 import Declaration, SessionOptions, declared

PROTOS = Path(__file__).resolve().parent
NOTICE = "Generated from protos/livebeam/v1 by `make stubs`. Do not edit."
SCALARS = {
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_INT32: int,
    FieldDescriptor.TYPE_DOUBLE: float,
    FieldDescriptor.TYPE_STRING: str,
}
# What the SDK takes for an option that is made of messages, or that has another form too.
KEYWORD_TYPES = {
    "messages": "Iterable[Mapping[str, str]]",
    "template_variables": "str | Mapping[str, object]",
    "json_schema": "str | Mapping[str, object]",
    "glossary": "Mapping[str, str] | Iterable[tuple[str, str] | Mapping[str, str]]",
    "segment_prefixes": "Mapping[tuple[int, int], str] | Iterable[Mapping[str, int | str]]",
}
TITLES = {"text_options": "Text", "search": "Search", "steering": "Steering", "stream": "Streams"}
CLASSES = {
    "text_options": "TextOptions",
    "steering": "SteeringOptions",
    "stream": "StreamOptions",
    "session": "SessionOptions",
}
SESSION_STEERING = ("glossary", "banned_phrases", "likely_words")


@dataclass(frozen=True)
class Option:
    group: str  # the request's field that holds it, or "stream" for a field of the request itself
    field: FieldDescriptor
    comment: str

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def summary(self) -> str:
        """The comment's first sentence, without its full stop."""
        return self.comment.split(". ")[0].removesuffix(".")

    @property
    def declared(self) -> Declaration:
        return self.field.GetOptions().Extensions[declared]

    @property
    def kind(self) -> type:
        return SCALARS.get(self.field.type, str)

    @property
    def type_name(self) -> str:
        return self.field.enum_type.name if self.choices else self.kind.__name__

    @property
    def choices(self) -> dict[str, int]:
        if self.field.enum_type is None:
            return {}
        unspecified, *members = self.field.enum_type.values
        prefix = unspecified.name.removesuffix("UNSPECIFIED")
        return {member.name.removeprefix(prefix).lower(): member.number for member in members}

    @property
    def flag(self) -> str:
        return self.declared.flag or "--" + self.name.replace("_", "-")

    def value(self, text: str) -> object:
        text = self.declared.off if text == "off" else text
        return text == "true" if self.kind is bool else self.kind(text) if text else self.kind()


def read_options() -> Iterator[Option]:
    comments = read_comments()
    for field in DecodeRequest.DESCRIPTOR.fields:
        if field.name in TITLES:
            for each in field.message_type.fields:
                yield Option(field.name, each, comments[each.full_name])
        elif field.GetOptions().HasExtension(declared):
            yield Option("stream", field, comments[field.full_name])
    for field in SessionOptions.DESCRIPTOR.fields:
        yield Option("session", field, comments[field.full_name])


def read_comments() -> dict[str, str]:
    """By each field's full name. The stubs do not keep them."""
    with tempfile.NamedTemporaryFile() as output:
        flags = [f"-I{PROTOS}", f"-o{output.name}", "--include_source_info"]
        sources = map(str, PROTOS.rglob("*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, *sources], check=True)
        files = FileDescriptorSet.FromString(output.read()).file
    comments = {}
    for file in files:
        for location in file.source_code_info.location:
            match list(location.path):
                case [file.MESSAGE_TYPE_FIELD_NUMBER, message, 2, field] if (
                    location.leading_comments
                ):
                    owner = file.message_type[message]
                    name = f"{file.package}.{owner.name}.{owner.field[field].name}"
                    comments[name] = " ".join(location.leading_comments.split())
    return comments


def search_module(options: list[Option]) -> Iterator[str]:
    search = [option for option in options if option.group == "search"]
    yield '"""The search options, and the range and "off" value of each option that has one."""'
    yield "\nfrom dataclasses import dataclass\nfrom enum import IntEnum"
    for option in search:
        if option.choices:
            yield f"class {option.type_name}(IntEnum):"
            yield from (f"  {name.upper()} = {number}" for name, number in option.choices.items())
    yield "@dataclass(frozen=True, slots=True)\nclass SearchOptions:"
    for option in search:
        if option.choices:
            yield f"  {option.name}: int = {option.type_name}.{option.declared.default.upper()}"
        else:
            yield f"  {option.name}: {option.type_name} = {option.value(option.declared.default)!r}"
    ranges: dict[str, tuple[object, object]] = {}
    for option in options:
        low, high = option.declared.min, option.declared.max
        if option.choices:
            ranges[option.name] = 1, max(option.choices.values())
        elif high:
            ranges[option.name] = (
                option.value(low),
                high if high[0].isalpha() else option.value(high),
            )
    yield f"RANGES: dict[str, tuple[float, float | str]] = {ranges}"
    yield off_values(options)


def pipelines_module(options: list[Option]) -> Iterator[str]:
    yield '"""A call\'s other options, as the server holds them."""'
    yield "\nfrom collections.abc import Hashable, Iterable, Sequence, Sized"
    yield "from dataclasses import dataclass\nfrom typing import Protocol, TypeVar"
    yield '\nRow = TypeVar("Row", covariant=True)'
    yield "class Rows(Iterable[Row], Sized, Hashable, Protocol):"
    yield '  """A list of messages, as tuples."""'
    for group, name in CLASSES.items():
        yield f"@dataclass(frozen=True, slots=True)\nclass {name}:"
        yield from (f"  {one.name}: {attribute(one)}" for one in options if one.group == group)
        if group == "stream":  # the SDK sets it, so it is no keyword
            yield "  first_segment: int = 0"


def attribute(option: Option) -> str:
    """Its type and its default, which is None where the server has yet to choose."""
    if row := option.field.message_type:
        kinds = ", ".join(SCALARS[field.type].__name__ for field in row.fields)
        return f"Rows[tuple[{kinds}]] = ()"
    if option.field.is_repeated:
        return f"Sequence[{option.type_name}] = ()"
    if option.choices:
        return f"int = {option.choices[option.declared.default]}"
    if option.field.has_presence and not option.declared.default:
        return f"{option.type_name} | None = None"
    return f"{option.type_name} = {option.value(option.declared.default)!r}"


def client_module(options: list[Option]) -> Iterator[str]:
    session = [option for option in options if option.group == "session"]
    options = [option for option in options if option.group != "session"]
    yield '"""The keywords that the clients\' methods take, and the flags that stand for them.\n'
    yield 'An option that is left out, or None, is unset: the server chooses it.\n"""'
    yield "# ruff: noqa: E501\n"
    yield "from collections.abc import Iterable, Mapping"
    yield "from typing import Literal, NamedTuple, TypedDict"
    yield 'Off = Literal["off"]'
    yield from (f"{one.type_name} = Literal{[*one.choices]}" for one in options if one.choices)
    yield off_values(options)

    yield "class LikelihoodOptions(TypedDict, total=False):"
    yield '  """How a source becomes the model\'s input."""'
    yield from (keyword(one) for one in options if one.declared.likelihood)
    yield "class TranslateOptions(LikelihoodOptions, total=False):"
    yield '  """The same, with how the search runs and what its output must say."""'
    yield from (keyword(o) for o in options if o.group != "stream" and not o.declared.likelihood)
    yield "class StreamOptions(TranslateOptions, total=False):"
    yield '  """The same, with how much of the search a stream shows, and how often."""'
    yield from (keyword(one) for one in options if one.group == "stream")
    yield "class LiveOptions(TypedDict, total=False):"
    yield '  """A live session\'s tracks, how their searches run, and what they must say."""'
    yield from map(keyword, session)
    yield from (keyword(o) for o in options if o.group == "search" or o.name in SESSION_STEERING)

    yield "class Flag(NamedTuple):\n  spelling: str\n  group: str\n  kind: type\n  help: str"
    yield "  metavar: str = ''\n  choices: tuple[str, ...] = ()"
    yield from flags("FLAGS", options)
    yield from flags("SESSION_FLAGS", session)


def flags(name: str, options: list[Option]) -> Iterator[str]:
    yield f"{name} = {{"
    for option in options:
        is_list = option.field.is_repeated and option.declared.metavar != "FILE"
        parts = [repr(option.flag), repr(option.group), "list" if is_list else option.kind.__name__]
        parts.append(repr(option.summary[0].lower() + option.summary[1:]))
        parts += [f"metavar={option.declared.metavar!r}"] * bool(option.declared.metavar)
        parts += [f"choices={tuple(option.choices)}"] * bool(option.choices)
        yield f"{option.name!r}: Flag({', '.join(parts)}),"
    yield "}"


def off_values(options: list[Option]) -> str:
    values = {option.name: option.value("off") for option in options if option.declared.off}
    return f"OFF_VALUES: dict[str, float | str] = {values}"


def keyword(option: Option) -> str:
    kind = f"Iterable[{option.type_name}]" if option.field.is_repeated else option.type_name
    kind = KEYWORD_TYPES.get(option.name, kind)
    off = " | Off" if option.declared.off and option.kind is not str else ""
    return f"  {option.name}: {kind}{off} | None"


def manual_page(options: list[Option]) -> Iterator[str]:
    yield f"""<!-- {NOTICE} -->
# Options

To set an option, use its name as a flag, an SDK keyword or a JSON key:

```sh
livebeam translate --to de --beam-width 4 --preset live --max-lag off "The house is small."
```

A flag has hyphens for underscores, and the tables give those that are spelt otherwise. An unset
search option comes from the preset, else the server's `--default`, else the model, else these
tables. `off` overrides all of them. [The search](search.md) explains how the options work, and
[options.proto](../protos/livebeam/v1/options.proto) describes each in full."""
    for group, title in (TITLES | {"session": "Live sessions"}).items():
        yield f"\n## {title}\n"
        yield "| option | default (range) | meaning |\n|---|---|---|"
        yield from (manual_row(option) for option in options if option.group == group)


def manual_row(option: Option) -> str:
    declared = option.declared
    names = f"`{option.name}`" + f", `{declared.flag}`" * bool(declared.flag)
    allowed = f"{declared.min} to {declared.max}" if declared.max else ", ".join(option.choices)
    values = declared.default + f" ({allowed})" * bool(allowed)
    return f"| {names} | {values} | {option.summary}. |"


def write(path: Path, lines: Iterator[str]) -> None:
    text = "\n".join(lines) + "\n"
    if path.suffix == ".py":
        ruff = [sys.executable, "-m", "ruff", "format", f"--config={PROTOS.parent}/pyproject.toml"]
        text = subprocess.check_output([*ruff, "-"], input=f"# {NOTICE}\n{text}", encoding="utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


if __name__ == "__main__":
    root, options = Path(sys.argv[1]), list(read_options())
    write(root / "server/livebeam_server/search/declared_options.py", search_module(options))
    write(root / "server/livebeam_server/pipelines/declared_options.py", pipelines_module(options))
    write(root / "client/livebeam/sdk/options.py", client_module(options))
    write(root / "docs/options.md", manual_page(options))
