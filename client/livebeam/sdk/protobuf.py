"""What protobuf spells differently in the releases that the client runs on."""

from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message


def is_repeated(field: Any) -> bool:
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == FieldDescriptor.LABEL_REPEATED)  # before 6.32


def to_json(message: Message) -> str:
    """One line, which also has the fields that are zero or empty."""
    from google.protobuf.json_format import MessageToJson

    return MessageToJson(message, indent=None, ensure_ascii=False, **_with_defaults())


@cache
def _with_defaults() -> dict[str, Any]:
    from google.protobuf import __version__

    if __version__.startswith("4."):
        return {"including_default_value_fields": True}
    return {"always_print_fields_with_no_presence": True}
