"""Which server a command talks to: the one that --server names, or a private one."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import livebeam
from livebeam.errors import InvalidRequestError
from livebeam.private_server import PrivateServer

if TYPE_CHECKING:
    from collections.abc import Callable

_Client = TypeVar("_Client")


def add_connection_arguments(parser: argparse.ArgumentParser, *, models: bool = True) -> None:
    """With `models` false, the command needs no model, and its private server loads none."""
    group = parser.add_argument_group("server")
    group.add_argument(
        "--server",
        metavar="HOST:PORT",
        help="use a running server, at this address or unix:PATH (default: start a private one)",
    )
    group.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="give up on a request after this long"
    )
    parser.set_defaults(needs_model=models)
    if models:
        group.add_argument(
            "--model",
            metavar="ID|FOLDER",
            help="the private server's model; with --server, the name of one that it serves",
        )
        group.add_argument(
            "--precision",
            choices=("int8", "float32", "float16", "bfloat16"),
            help="of the private server's model",
        )
        group.add_argument("--device", metavar="cpu|cuda[:N]", help="for the private server")
        group.add_argument("--threads", type=int, metavar="N", help="for the private server")


@contextmanager
def connect(args: argparse.Namespace) -> Iterator[livebeam.Client]:
    with _new_client(args, lambda: livebeam.Client) as client, client:
        yield client


@contextmanager
def connect_async(args: argparse.Namespace) -> Iterator[livebeam.AsyncClient]:
    """Gives a client to enter with `async with`.

    The wait for the server stays outside the event loop, where Ctrl-C could not end it.
    """
    with _new_client(args, lambda: livebeam.AsyncClient) as client:
        yield client


@contextmanager
def _new_client(
    args: argparse.Namespace, load_class: Callable[[], Callable[..., _Client]]
) -> Iterator[_Client]:
    if args.server is not None:
        for flag in ("precision", "device", "threads"):
            if getattr(args, flag, None) is not None:
                raise InvalidRequestError(
                    f"--{flag} is for a private server: leave out either it or --server"
                )
        yield load_class()(args.server, timeout=args.timeout)
        return
    with _private_server(args) as server:
        client_class = load_class()  # imports gRPC while the server loads
        yield client_class(server.address, timeout=args.timeout)


def _private_server(args: argparse.Namespace) -> PrivateServer:
    if not args.needs_model:
        return PrivateServer([])
    models = None if args.model is None else [args.model]
    return PrivateServer(models, precision=args.precision, device=args.device, threads=args.threads)
