"""The process that renders a chat template. JSON comes in on stdin, and goes out on stdout.

Jinja's sandbox keeps a template from Python's objects, and the process's limits bound its work.
"""

import json
import re
import resource
import sys
from contextlib import suppress
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

_SECONDS = 2  # of the processor
_MEMORY_BYTES = 512 << 20
_LONGEST = 100_000  # characters that it may write
# These mark the assistant's turns for training, and write nothing.
_GENERATION_TAG = re.compile(r"(\{%-?\s*(?:end)?)generation(\s*-?%\})")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _render(source: str, variables: dict[str, Any], today: str) -> dict[str, str]:
    """With the settings and helpers that transformers gives a template."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals |= {"raise_exception": _refuse, "strftime_now": today.format}
    environment.filters["tojson"] = lambda value, ensure_ascii=False, **settings: json.dumps(
        value, ensure_ascii=ensure_ascii, **settings
    )
    try:
        text = environment.from_string(_GENERATION_TAG.sub(r"\1with\2", source)).render(variables)
    except Exception as error:  # a template can cause any kind
        return {"error": str(error)[:200] or type(error).__name__}
    if len(text) > _LONGEST:
        return {"error": f"it writes over {_LONGEST} characters"}
    return {"text": text}


def main() -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: _SECONDS}
    for kind, most in (limits | {resource.RLIMIT_AS: _MEMORY_BYTES}).items():
        with suppress(ValueError):  # the limit is lower already, or macOS has no such limit
            resource.setrlimit(kind, (most, most))
    asked = json.load(sys.stdin)
    json.dump([_render(asked["source"], one, asked["today"]) for one in asked["chats"]], sys.stdout)


if __name__ == "__main__":
    main()
