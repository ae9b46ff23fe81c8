"""Messages as JSON, and what differs between the releases of protobuf that the client runs on."""

import json
import re
from typing import Any

from google.protobuf import __version__
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from livebeam.sdk.errors import LivebeamError

_WITH_DEFAULTS: dict[str, Any] = (
    {"including_default_value_fields": True}
    if __version__.startswith("4.")
    else {"always_print_fields_with_no_presence": True}
)


def is_repeated(field: Any) -> bool:
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == FieldDescriptor.LABEL_REPEATED)  # before 6.32


def json_line(value: Message | LivebeamError) -> str:
    """A message, with the fields that are zero or empty too, or an error, as a line of JSON."""
    from google.protobuf.json_format import MessageToJson

    if isinstance(value, LivebeamError):
        error = {
            "message": value.message,
            "reason": value.reason or value.code,
            "field": value.field,
        }
        return json.dumps({"error": error}) + "\n"
    text = MessageToJson(value, indent=None, ensure_ascii=False, **_WITH_DEFAULTS)
    # JSON allows these unescaped, but terminals obey some and line readers split at others.
    return re.sub(r"[\x7f-\x9f\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n"
