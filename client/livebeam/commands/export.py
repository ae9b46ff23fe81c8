"""`livebeam export`: becomes the server's exporter, which reads its own arguments."""

from __future__ import annotations

import argparse
import os
import sys

from livebeam.installed import require_server

_COMMAND = (sys.executable, "-P", "-m", "livebeam_server.models.export")


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "export", help="save a model as a safetensors folder", add_help=False
    )
    parser.set_defaults(run=run, passed_on=[])


def run(args: argparse.Namespace) -> int:
    require_server("export")
    os.execv(_COMMAND[0], [*_COMMAND, *args.passed_on])
