"""Writes the HTTP bridge's OpenAPI description, under the folder that it is given.

Answers are the contract's messages, and bodies the SDK's keywords, so new fields need no edit.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from livebeam import __version__
from livebeam.sdk.options import LikelihoodOptions, StreamOptions, TranslateOptions
from livebeam.sdk.scoring import ScoreOptions
from livebeam.v1 import options_pb2, scoring_pb2, service_pb2

Schema = dict[str, Any]

PROTOS = Path(__file__).resolve().parent
SERVICE = service_pb2.DESCRIPTOR.services_by_name["LivebeamService"]
JSON = "application/json"
STRING = {"type": "string"}
STRINGS = {"type": "array", "items": STRING}
SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_STRING: STRING,
    FieldDescriptor.TYPE_BYTES: {"type": "string", "format": "byte"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number", "format": "float"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_UINT32: {"type": "integer", "format": "int64"},
    FieldDescriptor.TYPE_INT64: {"type": "integer", "format": "int64"},
    FieldDescriptor.TYPE_UINT64: {"type": "integer", "format": "int64"},
}
QUOTED_IN_ANSWERS = (FieldDescriptor.TYPE_INT64, FieldDescriptor.TYPE_UINT64)
INTRODUCTION = (
    "A body is one flat JSON object. A field's name may be spelt beam_width or beamWidth. Answers "
    "are protobuf's JSON, and their offsets count Unicode code points. /v1/live is a WebSocket, "
    "whose text frames are LiveRequest and LiveResponse, and whose binary frames are audio."
)
FAILURE = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["message", "reason", "field"],
            "properties": {
                "message": STRING | {"description": "A sentence for people."},
                "reason": STRING | {"description": 'A stable name, such as "TOO_LARGE".'},
                "field": STRING | {"description": "The field that is to blame, or empty."},
            },
        }
    },
}


def read_comments() -> dict[str, str]:
    """By the full name of each message, field, enum and call. The stubs do not keep them."""
    with tempfile.NamedTemporaryFile() as output:
        flags = [f"-I{PROTOS}", f"-o{output.name}", "--include_source_info"]
        sources = map(str, PROTOS.rglob("*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, *sources], check=True)
        files = FileDescriptorSet.FromString(output.read()).file
    comments = {}
    for file in files:
        for location in file.source_code_info.location:
            if not location.leading_comments or len(location.path) % 2:
                continue
            element, name = file, file.package
            # A path alternates the number of a list's field with an index in that list.
            for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                element = getattr(element, element.DESCRIPTOR.fields_by_number[number].name)[index]
                name += f".{element.name}"
            comments[name] = " ".join(location.leading_comments.split("\n\n")[0].split())
    return comments


class Schemas:
    """Gathers each message and enum that is referred to."""

    def __init__(self) -> None:
        self.named: dict[str, Schema] = {"Failure": FAILURE}
        self._comments = read_comments()

    def comment(self, element: Any) -> Schema:
        text = self._comments.get(element.full_name)
        return {"description": text} if text else {}

    def of_message(self, message: Descriptor) -> Schema:
        if message.name not in self.named:
            self.named[message.name] = schema = {"type": "object"} | self.comment(message)
            schema["properties"] = {
                field.json_name: self._of_field(field, in_body=False) for field in message.fields
            }
        return reference(message.name)

    def of_body(
        self, name: str, request: Descriptor, required: dict[str, Schema], keywords: Collection[str]
    ) -> Schema:
        properties = dict(required)
        for group in request.fields:
            is_group = group.message_type and not group.is_repeated
            for field in group.message_type.fields if is_group else [group]:
                # The SDK takes bytes for such a field, which JSON does not have.
                if field.name in keywords and field.type != field.TYPE_BYTES:
                    properties[field.name] = self._of_option(field)
        self.named[name] = {"type": "object", "required": [*required], "properties": properties}
        return reference(name)

    def of_input(self, request: Descriptor, name: str) -> dict[str, Schema]:
        return {name: self._of_field(request.fields_by_name[name], in_body=True)}

    def _of_option(self, field: FieldDescriptor) -> Schema:
        schema = self._of_field(field, in_body=True)
        if field.name == "json_schema":  # the SDK takes the schema itself, or its text
            schema = {"anyOf": [{"type": "object"}, {"type": "string"}]} | self.comment(field)
        declared = field.GetOptions().Extensions[options_pb2.declared]
        # Defaults are left out of the schema: a generated client would send them, and so override
        # a preset's and the model's.
        notes = [schema.get("description", "")]
        notes += [f"From {declared.min} to {declared.max}."] * bool(declared.max)
        notes += [f"{declared.off} turns it off."] * bool(declared.off)
        notes += [f"Default: {declared.default}."] * bool(declared.default)
        with suppress(ValueError):  # the limit may be another option's name
            schema["maximum"] = json.loads(declared.max)
        return schema | {"description": " ".join(filter(None, notes))}

    def _of_field(self, field: FieldDescriptor, *, in_body: bool) -> Schema:
        if field.message_type and field.message_type.GetOptions().map_entry:
            values = self._of_field(field.message_type.fields_by_name["value"], in_body=in_body)
            return {"type": "object", "additionalProperties": values} | self.comment(field)
        if field.message_type:
            schema = self.of_message(field.message_type)
        elif field.enum_type:
            schema = self._of_enum(field.enum_type, in_body=in_body)
        elif field.type in QUOTED_IN_ANSWERS and not in_body:
            schema = {"type": "string", "format": "int64"}
        else:
            schema = SCALARS[field.type]
        schema = {"type": "array", "items": schema} if field.is_repeated else schema
        return schema | self.comment(field)

    def _of_enum(self, enum: EnumDescriptor, *, in_body: bool) -> Schema:
        names = [value.name for value in enum.values]
        if in_body:
            prefix = names[0].removesuffix("UNSPECIFIED")
            return STRING | {"enum": [name.removeprefix(prefix).lower() for name in names[1:]]}
        self.named[enum.name] = STRING | {"enum": names} | self.comment(enum)
        return reference(enum.name)


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def operation(name: str, answer: Schema, body: Schema | None, media_type: str = JSON) -> Schema:
    described: Schema = {"operationId": name}
    if body:
        described["requestBody"] = {"required": True, "content": {JSON: {"schema": body}}}
    success = "The answer." if media_type == JSON else "One of these on each line, or a Failure."
    described["responses"] = {
        "200": {"description": success, "content": {media_type: {"schema": answer}}},
        "default": {
            "description": "A failure.",
            "content": {JSON: {"schema": reference("Failure")}},
        },
    }
    return described


def description() -> Schema:
    schemas, paths = Schemas(), {}

    def add(
        call: str,
        required: str | dict[str, Schema] = "",
        keywords: Any = None,
        answer: Descriptor | None = None,
    ) -> None:
        method, body = SERVICE.methods_by_name[call], None
        if isinstance(required, str):
            required = schemas.of_input(method.input_type, required) if required else {}
        if required:
            options = keywords.__optional_keys__ if keywords else frozenset()
            body = schemas.of_body(f"{call}Body", method.input_type, required, options)
        media_type = "application/x-ndjson" if method.server_streaming else JSON
        answered = schemas.of_message(answer or method.output_type)
        described = schemas.comment(method) | operation(call.lower(), answered, body, media_type)
        paths[f"/v1/{call.lower()}"] = {"post" if body else "get": described}

    add("Translate", "texts", TranslateOptions)
    add("Decode", "text", StreamOptions)
    add("Likelihood", "pairs", LikelihoodOptions)
    segments = {
        "candidates": STRINGS | {"description": "One for each segment."},
        "references": {"type": "array", "items": STRINGS, "description": "Each segment's list."},
    }
    add("Score", segments, ScoreOptions, scoring_pb2.SystemScores.DESCRIPTOR)
    add("Detect", {"texts": STRINGS})
    add("Describe")
    serving = {"type": "object", "properties": {"status": STRING | {"enum": ["SERVING"]}}}
    health = {"description": "Fails with 503 unless the server is taking calls.", "security": []}
    paths["/v1/health"] = {"get": health | operation("health", serving, None)}
    live = SERVICE.methods_by_name["Live"]
    for frame in (live.input_type, live.output_type):
        schemas.of_message(frame)

    return {
        "openapi": "3.1.0",
        "info": {"title": "livebeam", "version": __version__, "description": INTRODUCTION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": dict(sorted(schemas.named.items())),
        },
    }


if __name__ == "__main__":
    path = Path(sys.argv[1]) / "client/livebeam/gateway/openapi.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(description(), indent=1, ensure_ascii=False) + "\n", "utf-8")
