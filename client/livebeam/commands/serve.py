"""`livebeam serve`: becomes the server, which reads its own arguments."""

from __future__ import annotations

import argparse
import os

from livebeam.installed import require_server
from livebeam.sdk.private_server import SERVER_COMMAND


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser("serve", help="run a server", add_help=False)
    parser.set_defaults(run=run, passed_on=[])


def run(args: argparse.Namespace) -> int:
    require_server("serve")
    os.execv(SERVER_COMMAND[0], [*SERVER_COMMAND, *args.passed_on])
