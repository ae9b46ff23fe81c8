"""The process that first compiles a grammar. JSON comes in on stdin, and goes out on stdout.

A short schema can take llguidance very long, or overflow its stack. So an engine compiles only
what has passed here, within limits.
"""

import json
import resource
import sys
from contextlib import suppress
from typing import Any

from llguidance import LLMatcher, LLParserLimits

SECONDS = 2  # of the processor
_MEMORY_BYTES = 512 << 20
_STACK_BYTES = 2 << 20  # less than an engine's threads have
LIMITS = LLParserLimits(max_lexer_states=50_000, verbose_errors=False)


def _from_schema(text: str) -> str:
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    if not isinstance(schema, dict):
        raise ValueError("it must be a JSON object")
    return LLMatcher.grammar_from_json_schema(
        text,
        # Given free white space, a model may write nothing else.
        defaults={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
        # These would let it write what the schema forbids.
        overrides={"lenient": False, "coerce_one_of": False},
    )


def _grammar(field: str, text: str, spaced: bool) -> str:
    """In llguidance's own format. See `compile_grammar`."""
    body: dict[str, Any] = {"lark_grammar": text}
    if field != "grammar":
        convert = LLMatcher.grammar_from_regex if field == "regex" else _from_schema
        (body,) = json.loads(convert(text))["grammars"]
    # Forcing looks ahead for all the text that has no alternative, however long that takes.
    start = '%llguidance {"no_forcing": true}\nstart: ' + '" " ' * spaced + f"@{field}"
    grammar = json.dumps({"grammars": [{"lark_grammar": start}, body | {"name": field}]})
    if error := LLMatcher.validate_grammar(grammar, limits=LIMITS):
        raise ValueError(error)
    return grammar


def main() -> None:
    for kind, most in {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: SECONDS,
        resource.RLIMIT_AS: _MEMORY_BYTES,
        resource.RLIMIT_STACK: _STACK_BYTES,
    }.items():
        with suppress(ValueError):  # the limit is lower already, or macOS has no such limit
            resource.setrlimit(kind, (most, most))
    try:
        json.dump({"grammar": _grammar(**json.load(sys.stdin))}, sys.stdout)
    except ValueError as error:
        json.dump({"error": str(error)}, sys.stdout)


if __name__ == "__main__":
    main()
