"""Whether SmolLM2's outputs are valid by 50 varied schemas, and what a grammar adds to a step.

python -m benchmarks.grammars [--every N] [--widths K ...]

The `jsonschema` package judges the outputs. Each search is followed by one without the schema,
which takes as many steps. Both find their prompt in the cache, and are timed by the engine.
"""

import argparse
import json
import random
from collections.abc import Iterator
from typing import Any

import jsonschema

import livebeam
from benchmarks.choices import SMOLLM2
from benchmarks.data import print_table, private_client, processor

Schema = dict[str, Any]

_FIELDS: dict[str, Schema] = {
    "name": {"type": "string"},
    "title": {"type": "string", "minLength": 3, "maxLength": 24},
    "code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"},
    "date": {"type": "string", "format": "date"},
    "email": {"type": "string", "format": "email"},
    "host": {"type": "string", "format": "ipv4"},
    "age": {"type": "integer", "minimum": 18, "maximum": 99},
    "debt": {"type": "integer", "exclusiveMaximum": 0},
    "even": {"type": "integer", "multipleOf": 2},
    "price": {"type": "number", "exclusiveMinimum": 0, "maximum": 12.5},
    "active": {"type": "boolean"},
    "note": {"type": ["string", "null"]},
    "colour": {"enum": ["red", "grün", "青", 7, None]},
    "kind": {"const": 'a "quoted" kind'},
    "id": {"anyOf": [{"type": "integer"}, {"type": "string", "maxLength": 6}]},
    "size": {"oneOf": [{"type": "boolean"}, {"enum": ["S", "M", "L"]}]},
    "rank": {"allOf": [{"type": "integer", "minimum": 3}, {"maximum": 8}]},
    "tags": {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 3},
    "point": {"type": "array", "prefixItems": [{"type": "number"}] * 2, "items": False},
    "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
    "parent": {"$ref": "#/$defs/node"},
    "extra": {},
}
_NODE = {
    "type": "object",
    "properties": {"label": {"type": "string"}, "child": {"$ref": "#/$defs/node"}},
    "required": ["label"],
    "additionalProperties": False,
}


def schemas() -> Iterator[Schema]:
    """Each kind of field is required in at least two."""
    chance, names = random.Random(1), list(_FIELDS)

    def record(required: list[str]) -> Schema:
        fields = {name: _FIELDS[name] for name in (*required, chance.choice(names))}
        closed = {"additionalProperties": False} if chance.random() < 0.8 else {}
        return {"type": "object", "properties": fields, "required": required, **closed}

    for number in range(50):
        schema = record([*dict.fromkeys([names[number % len(names)], *chance.sample(names, 2)])])
        if number % 5 == 3:
            schema = {"type": "array", "items": schema, "minItems": 1, "maxItems": 2}
        elif number % 5 == 4:
            schema["properties"]["inner"] = record(chance.sample(names, 1))
            schema["required"].append("inner")
        yield schema | {"$defs": {"node": _NODE}}


def row(client: livebeam.Client, chosen: list[Schema], width: int) -> list[object]:
    finished = valid = 0
    seconds = {"schema": 0.0, "plain": 0.0}
    for schema in chosen:
        fields = ", ".join(schema.get("items", schema)["required"])
        prompt = f"Make up a short JSON record with these fields: {fields}."
        client.generate(prompt, beam_width=1, max_tokens=1)
        (result,) = client.generate(
            prompt, json_schema=schema, beam_width=width, max_tokens=128
        ).results
        steps = {"min_tokens": result.step_count, "max_tokens": result.step_count}
        (plain,) = client.generate(prompt, beam_width=width, **steps).results
        seconds["schema"] += result.search_seconds
        seconds["plain"] += plain.search_seconds
        if not (best := result.hypotheses[0]).truncated:
            judge = jsonschema.Draft202012Validator(
                schema, format_checker=jsonschema.FormatChecker()
            )
            finished, valid = finished + 1, valid + judge.is_valid(json.loads(best.text))
    return [width, len(chosen), finished, valid, f"{seconds['schema'] / seconds['plain']:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth schema")
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 4])
    args = parser.parse_args()
    print(f"{processor()}\n")
    chosen = list(schemas())[:: args.every]
    with private_client(SMOLLM2) as client:
        header = ["width", "schemas", "finished in 128 tokens", "valid", "a step's time, ratio"]
        print_table(header, (row(client, chosen, width) for width in args.widths))


if __name__ == "__main__":
    main()
