"""`livebeam models`: what a server offers."""

from __future__ import annotations

import argparse
from itertools import groupby
from typing import TYPE_CHECKING

from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.reporting import ExitCode, flag_for, json_line, report, write
from livebeam.sdk.options import OFF_VALUES

if TYPE_CHECKING:
    from livebeam.v1.options_pb2 import SearchOptions
    from livebeam.v1.service_pb2 import ModelInfo

_EXAMPLES = """\
examples:
  livebeam models --server localhost:50051
  livebeam models --model firefox/en-es    # which fetches that pair
  livebeam models --defaults"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "models",
        help="list a server's models and languages",
        description="List a server's models and their languages.",
        epilog=_EXAMPLES,
    )
    parser.add_argument(
        "--defaults", action="store_true", help="also show the defaults, presets and limits"
    )
    parser.add_argument("--json", action="store_true", help="write everything as protobuf JSON")
    add_connection_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    with connect(args) as client:
        server = client.describe()
    if args.json:
        write(json_line(server))
        return ExitCode.OK
    if not server.models:
        report("this server has no model, so it can only score")
    for name, group in groupby(server.models, lambda model: model.catalog or model.name):
        model, *_ = models = list(group)
        _write_section(name, _catalog_facts(models) if model.catalog else _facts(model))
        if args.defaults:
            _write_section(f"defaults of {name}", _as_flags(model.defaults))
    if args.defaults:
        for name, options in sorted(server.presets.items()):
            _write_section(f"--preset {name}", _as_flags(options))
        limits = server.limits.ListFields()
        _write_section("limits", [(field.name, f"{value:,}") for field, value in limits])
    return ExitCode.OK


def _facts(model: ModelInfo) -> list[tuple[str, str]]:
    languages = [
        f"{' '.join(pairs.source_languages)} -> {' '.join(pairs.target_languages)}"
        for pairs in model.language_pairs
    ]
    prompts = "in its chat template, or raw" if model.chat else "raw"
    without = "none" if model.generates else "none: it takes raw text"
    longest = f"{model.max_source_tokens} in"
    if model.speech_languages:
        languages = [f"speech in {' '.join(model.speech_languages)}"]
        longest = f"{model.max_audio_seconds:g} seconds in"
    return [
        *(("languages", pairs) for pairs in languages or [without]),
        *([("generates", f"from prompts: {prompts}")] if model.generates else []),
        ("architecture", model.architecture),
        ("back end", f"{model.backend}, {model.precision}" if model.backend else "not loaded"),
        ("revision", model.revision or "none"),
        ("tokens", f"up to {longest}, {model.max_output_tokens} out"),
    ]


def _catalog_facts(models: list[ModelInfo]) -> list[tuple[str, str]]:
    from livebeam.v1.service_pb2 import MODEL_STATE_IN_CATALOG, MODEL_STATE_LOADED

    targets: dict[str, list[str]] = {}
    for pair in (pair for model in models for pair in model.language_pairs):
        targets.setdefault(pair.source_languages[0], []).extend(pair.target_languages)
    sources: dict[str, list[str]] = {}
    for source, own in targets.items():
        sources.setdefault(" ".join(own), []).append(source)
    on_disk = [one.name for one in models if one.state != MODEL_STATE_IN_CATALOG]
    loaded = [one.name for one in models if one.state == MODEL_STATE_LOADED]
    return [
        *(("languages", f"{' '.join(froms)} -> {tos}") for tos, froms in sources.items()),
        ("on disk", " ".join(on_disk) or "none: each pair is fetched when it is first needed"),
        ("loaded", " ".join(loaded) or "none"),
    ]


def _as_flags(options: SearchOptions) -> list[tuple[str, str]]:
    rows = []
    for field, value in options.ListFields():
        if field.enum_type is not None:
            name = field.enum_type.values_by_number[value].name
            shown = name.lower().removeprefix(f"{field.name}_")
        elif isinstance(value, bool):
            shown = "yes" if value else "no"
        elif field.name == "stop_count" and not value:
            shown = "the beam's width"
        else:
            shown = "off" if value in ("", OFF_VALUES.get(field.name)) else str(value)
        rows.append((flag_for(field.name), shown))
    return rows


def _write_section(title: str, rows: list[tuple[str, str]]) -> None:
    width = max((len(label) for label, _ in rows), default=0)
    write(f"{title}\n" + "".join(f"  {label:<{width}}  {value}\n" for label, value in rows))
