"""The server's command line."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from livebeam_server.cores import usable_cores
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.search.options import OFF, SearchOptions, StopRule

DEFAULT_MODEL = "google-t5/t5-small"

_EXAMPLES = """examples:
  livebeam serve
  livebeam serve --listen 127.0.0.1:6000 --model small=google-t5/t5-small --model ./my-model
  livebeam serve --default beam_width=4 --default preset=live
"""


@dataclass(frozen=True)
class Settings:
    listen: str
    models: dict[str, EngineSettings]  # by name
    defaults: dict[str, Any]
    max_requests: int
    private: bool


def parse_settings(arguments: Sequence[str] | None = None) -> Settings:
    parser = _parser()
    args = parser.parse_args(arguments)
    precision = args.precision or ("int8" if args.device == "cpu" else "bfloat16")
    if precision == "int8" and args.device != "cpu":
        parser.error(f"--precision int8 runs only on the CPU, not on {args.device}")
    models = {}
    for given in [] if args.no_model else args.model or [DEFAULT_MODEL]:
        name, named, location = given.partition("=")
        if not named or Path(given).exists():
            name = location = given
        if not (name and location) or name in models:
            parser.error(f"--model {given}: each model needs a name of its own, and a location")
        models[name] = EngineSettings(
            location, precision, args.threads, args.cache_mb << 20, args.max_rows, args.device
        )
    return Settings(args.listen, models, dict(args.default), args.max_requests, args.private)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livebeam serve",
        description="Serve beam search and scoring over gRPC.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--listen",
        type=_address,
        default="127.0.0.1:50051",
        metavar="HOST:PORT",
        help="or unix:PATH; port 0 takes any free one (default: %(default)s)",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--model",
        action="append",
        metavar="[NAME=]ID|FOLDER",
        help="a hub id (ID@REVISION pins it), a folder, or package.module:factory; repeat it to"
        f" serve several (default: {DEFAULT_MODEL})",
    )
    choice.add_argument("--no-model", action="store_true", help="only score")
    add(
        "--precision",
        choices=["int8", "float32", "float16", "bfloat16"],
        help="on the CPU, int8 runs on the native kernels, float32 on NumPy, and the others on"
        " PyTorch (default: int8, or bfloat16 on a GPU)",
    )
    add(
        "--device",
        type=_device,
        default="cpu",
        metavar="cpu|cuda[:N]",
        help="where the models run; a GPU needs PyTorch (default: %(default)s)",
    )
    add(
        "--default",
        type=_default,
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="a search option for the requests that leave it unset; may be repeated",
    )
    for flag, default, meaning in (
        ("--threads", usable_cores(), "threads for each model"),
        ("--max-rows", 256, "live hypotheses in one step of a model"),
        ("--cache-mb", 2048, "the most memory for each model's keys and values"),
        ("--max-requests", 1024, "calls running or waiting, past which more are refused"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(flag, type=_positive, default=default, metavar="N", help=text)
    # For livebeam.PrivateServer: print the address when ready, and stop when stdin closes.
    add("--private", action="store_true", help=argparse.SUPPRESS)
    return parser


def _address(text: str) -> str:
    found = re.fullmatch(r"unix:.+|.+:(\d{1,5})", text)
    if not found or int(found[1] or 0) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is neither HOST:PORT nor unix:PATH")
    return text


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N")
    return text


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _default(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    name = name.replace("-", "_")
    kinds: dict[str, Any] = {option.name: type(option.default) for option in fields(SearchOptions)}
    if name not in kinds:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(kinds)}")
    try:
        if kinds[name] is bool:
            return name, {"true": True, "false": False}[value.lower()]
        if kinds[name] is StopRule:
            return name, StopRule[value.upper()]
        return name, kinds[name](OFF if value == "off" and name != "preset" else value)
    except (KeyError, ValueError):
        raise argparse.ArgumentTypeError(f"{value!r} is not a value of {name}") from None
