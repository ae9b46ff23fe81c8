"""The flags of `livebeam serve`, and the form of each one's value."""

import argparse
import math
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from livebeam.gateway import settings as gateway
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import parse_option
from livebeam_server.service.cores import usable_cores

DEFAULT_MODEL = "google-t5/t5-small"
CATALOG_MEMORY_MB = 2048

Add = Callable[..., argparse.Action]


def add_flags(parser: argparse.ArgumentParser) -> None:
    _add_model_flags(parser.add_argument_group("models"))
    _add_access_flags(parser.add_argument_group("access").add_argument)
    _add_http_flags(parser.add_argument_group("HTTP"))
    _add_limit_flags(parser.add_argument_group("limits").add_argument)
    _add_time_flags(parser.add_argument_group("times, in seconds").add_argument)
    _add_watching_flags(parser.add_argument_group("probes, metrics and logs").add_argument)
    # For livebeam.PrivateServer: print the address when ready, and stop when stdin closes.
    parser.add_argument("--private", action="store_true", help=argparse.SUPPRESS)


def _add_model_flags(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        "--model",
        action="append",
        metavar="[NAME=]ID|FOLDER",
        help="a hub id (ID@REVISION pins it), a folder, package.module:factory, firefox/en-de for"
        " one of Firefox's pairs, or firefox for all; repeat it to serve several"
        f" (default: {DEFAULT_MODEL})",
    )
    choice.add_argument("--no-model", action="store_true", help="only score")
    add(
        "--firefox-catalog",
        metavar="URL",
        help="the models.json that lists Firefox's pairs, on a mirror (default: Mozilla's)",
    )
    add(
        "--model-memory-mb",
        type=_count(),
        metavar="N",
        help="load every model when it is first used, and drop the least recently used to stay"
        f" within this (default: {CATALOG_MEMORY_MB}, and only for the pairs of --model firefox)",
    )
    _add_translation_flags(add)
    add(
        "--choice-list",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="a list that requests can name, with a choice on each line; may be repeated",
    )
    add(
        "--precision",
        choices=["int8", "float32", "float16", "bfloat16"],
        help="on the CPU, int8 runs on the native kernels, float32 on NumPy, and the others on"
        " PyTorch (default: int8, or on a GPU bfloat16 if the card has it and else float16)",
    )
    add(
        "--device",
        type=_device,
        default="cpu",
        metavar="cpu|cuda[:N]",
        help="where the models run; a GPU needs PyTorch (default: %(default)s)",
    )
    add(
        "--kernels",
        choices=["avx512-amx", "avx512-vnni", "avx512", "avx2", "arm-dot", "portable"],
        help="int8's instruction set (default: the fastest that this processor runs)",
    )
    add(
        "--no-screen",
        action="store_true",
        help="in int8, always compute the whole output layer, and calibrate no screen for it",
    )
    add(
        "--default",
        type=_default,
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="a search option for the requests that leave it unset; may be repeated",
    )
    add(
        "--threads",
        type=_count(),
        default=usable_cores(),
        metavar="N",
        help="threads for each process of models (default: the usable cores, within any CPU quota)",
    )
    for flag, default, meaning in (
        ("--max-rows", 256, "live hypotheses in one step of a model"),
        ("--cache-mb", 2048, "the most memory for each model's keys and values"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(flag, type=_count(), default=default, metavar="N", help=text)


def _add_translation_flags(add: Add) -> None:
    for flag, metavar, meaning in (
        (
            "--translation-prompt",
            "TEXT",
            "lets a language model translate. It goes into the model's chat template, if any, and"
            " has {text}, and any of {source}, {target}, {source_code}, {target_code} and \\n",
        ),
        ("--raw-translation-prompt", "TEXT", "the same, without the chat template"),
        (
            "--translation-languages",
            "FROM:TO",
            "that model's languages, such as en:de,fr for two pairs; may be repeated",
        ),
    ):
        add(flag, action="append", default=[], metavar=f"[NAME=]{metavar}", help=meaning)


def _add_access_flags(add: Add) -> None:
    add(
        "--listen",
        type=_address,
        default="127.0.0.1:50051",
        metavar="HOST:PORT",
        help="or unix:PATH; port 0 takes any free one (default: %(default)s)",
    )
    for flag, meaning in (
        ("--tls-cert", "serve TLS with this PEM certificate chain"),
        ("--tls-key", "the certificate's PEM key"),
        ("--tls-client-ca", "require a client certificate that one of these authorities signed"),
        ("--token-file", "require one of these bearer tokens, one a line; or set LIVEBEAM_TOKEN"),
    ):
        add(flag, type=_file, metavar="FILE", help=meaning)
    add(
        "--allow-unauthenticated",
        action="store_true",
        help="listen beyond loopback with neither tokens nor client certificates",
    )
    add(
        "--share-prompt-cache",
        action="store_true",
        help="let callers with neither a token nor a certificate share cached prompts, and so"
        " test guesses at each other's",
    )


def _add_http_flags(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--http-listen",
        type=gateway.parse_address,
        metavar="HOST:PORT",
        help="also serve the calls as JSON here, under the same tokens and TLS",
    )
    gateway.add_flags(group, "--http-")


def _add_limit_flags(add: Add) -> None:
    for limit in fields(Limits):
        default = "%(default)s" if limit.default else "the model's"
        add(
            f"--{limit.name.replace('_', '-')}",
            type=_count(limit.metadata["most"]),
            default=limit.default,
            metavar="N",
            help=f"{limit.metadata['meaning']} (default: {default})",
        )
    add(
        "--message-memory-mb",
        type=_count(),
        default=256,
        metavar="N",
        help="MiB of large requests and answers that are held at once (default: %(default)s)",
    )


def _add_time_flags(add: Add) -> None:
    for flag, kind, default, meaning in (
        ("--stall-timeout", _period, 60, "drop a stream whose client has read nothing for so long"),
        ("--idle-timeout", _period, 300, "drop a live session that has sent nothing for so long"),
        ("--engine-timeout", _period, 60, "end an engine if one of its steps takes so long"),
        ("--keepalive", _period, 60, "ping a connection that has been silent for so long"),
        ("--max-connection-age", _period, 300, "ask clients to connect afresh after so long"),
        ("--drain-delay", _seconds, 0, "on SIGTERM, fail health checks but serve on for so long"),
        ("--grace-period", _seconds, 25, "then give running calls so long to finish"),
    ):
        metavar = "S|off" if kind is _period else "S"
        text = f"{meaning} (default: %(default)s)"
        add(flag, type=kind, default=default, metavar=metavar, help=text)


def _add_watching_flags(add: Add) -> None:
    add(
        "--admin-listen",
        type=_tcp_address,
        metavar="HOST:PORT",
        help="serve /livez, /readyz and /metrics here, in plain HTTP",
    )
    add(
        "--log-format",
        choices=["text", "json"],
        help="name=value pairs, or a JSON object, on each line (default: text)",
    )
    add(
        "--log-level",
        choices=["info", "warning", "error"],
        help="info has a line for each call (default: info)",
    )
    add("--log-text", action="store_true", help="let the log quote users' text")


def _address(text: str) -> str:
    return text if re.fullmatch(r"unix:.+", text) else _tcp_address(text, " or unix:PATH")


def _tcp_address(text: str, alternative: str = "") -> str:
    found = re.fullmatch(r"(?!unix:).+:([0-9]{1,5})", text)
    if not found or int(found[1]) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT{alternative}")
    return text


def _file(text: str) -> Path:
    if not Path(text).exists() or Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text)


def _count(most: int = 2**31 - 1) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
        return int(text)

    return count


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,7}(\.[0-9]*)?|\.[0-9]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 30 or 0.5")
    return float(text)


def _period(text: str) -> float:
    seconds = math.inf if text == "off" else _seconds(text)
    if seconds < 0.1:
        raise argparse.ArgumentTypeError(f"{text!r} is neither off nor at least 0.1 seconds")
    return seconds


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N")
    return text


def _default(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    name = name.replace("-", "_")
    try:
        return name, parse_option(name, value)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
