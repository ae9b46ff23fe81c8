"""Which server a command talks to: the one that --server names, or a private one."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import livebeam
from livebeam.files import FileError, display_name, read_lines
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.private_server import PrivateServer

if TYPE_CHECKING:
    from collections.abc import Callable

_Client = TypeVar("_Client")

TRANSLATION_MODEL, CATALOG = "google-t5/t5-small", "firefox"
_ITS_TARGETS = ("de", "deu", "ger", "fr", "fra", "fre", "ro", "ron", "rum")

_TLS_FLAGS = {
    "--tls-ca": ("FILE", "trust this PEM authority, in place of the public ones"),
    "--tls-cert": ("FILE", "this client's PEM certificate, for a server that asks for one"),
    "--tls-key": ("FILE", "its PEM key"),
    "--tls-server-name": ("NAME", "the name in the server's certificate, if not its host"),
}


def add_connection_arguments(
    parser: argparse.ArgumentParser,
    *,
    models: bool = True,
    retries: bool = True,
    several_models: bool = False,
) -> None:
    """With `models` false, the command needs no model, and its private server loads none.

    With `retries` false, it sees every failure. With `several_models`, --model fills the list
    `models`, and not `model`.
    """
    group = parser.add_argument_group("server")
    group.add_argument(
        "--server",
        metavar="HOST:PORT",
        help="use a running server, at this address or unix:PATH (default: start a private one)",
    )
    group.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="give up on a request after this long"
    )
    if retries:
        group.add_argument(
            "--retries",
            type=int,
            metavar="N",
            help="further tries of a request that finds the server busy or gone (default: 4)",
        )
    group.add_argument(
        "--token-file", metavar="FILE", help="send this bearer token; or set LIVEBEAM_TOKEN"
    )
    group.add_argument(
        "--allow-unencrypted-token",
        action="store_true",
        help="send the token to another machine even without TLS",
    )
    group.add_argument("--tls", action="store_true", help="use TLS, as each --tls-* flag also does")
    for flag, (metavar, meaning) in _TLS_FLAGS.items():
        group.add_argument(flag, metavar=metavar, help=meaning)
    parser.set_defaults(needs_model=models, retries=None if retries else 0)
    if models:
        group.add_argument(
            "--model",
            dest="models" if several_models else "model",
            action="append" if several_models else "store",
            metavar="ID|FOLDER",
            help="the private server's model; with --server, the name of one that it serves"
            + " (repeatable)" * several_models,
        )
        group.add_argument(
            "--precision",
            choices=("int8", "float32", "float16", "bfloat16"),
            help="of the private server's model",
        )
        group.add_argument("--device", metavar="cpu|cuda[:N]", help="for the private server")
        group.add_argument("--threads", type=int, metavar="N", help="for the private server")
        group.add_argument(
            "--firefox-catalog", metavar="URL", help="a mirror's models.json, for the same"
        )


@contextmanager
def connect(args: argparse.Namespace) -> Iterator[livebeam.Client]:
    with new_client(args, lambda: livebeam.Client) as (client, _), client:
        yield client


@contextmanager
def connect_async(args: argparse.Namespace) -> Iterator[livebeam.AsyncClient]:
    """Gives a client to enter with `async with`.

    The wait for the server stays outside the event loop, where Ctrl-C could not end it.
    """
    with new_client(args, lambda: livebeam.AsyncClient) as (client, _):
        yield client


@contextmanager
def new_client(
    args: argparse.Namespace, load_class: Callable[[], Callable[..., _Client]]
) -> Iterator[tuple[_Client, PrivateServer | None]]:
    """Also gives the private server, if there is one."""
    settings: dict[str, Any] = {"timeout": args.timeout}
    if args.retries is not None:
        settings["retries"] = args.retries
    if args.server is not None:
        for flag in ("precision", "device", "threads", "firefox-catalog"):
            if getattr(args, flag.replace("-", "_"), None) is not None:
                raise InvalidRequestError(
                    f"--{flag} is for a private server: leave out either it or --server"
                )
        settings["allow_unencrypted_token"] = args.allow_unencrypted_token
        yield load_class()(args.server, tls=_tls(args), token=_token(args), **settings), None
        return
    if _tls(args) or args.token_file:
        raise InvalidRequestError("--token-file and the --tls flags need --server")
    with _private_server(args) as server:
        client_class = load_class()  # imports gRPC while the server loads
        yield client_class(server.address, **settings), server


def _tls(args: argparse.Namespace) -> livebeam.TLS | bool:
    names = (flag.removeprefix("--tls-").replace("-", "_") for flag in _TLS_FLAGS)
    given = {name: value for name in names if (value := getattr(args, f"tls_{name}")) is not None}
    return livebeam.TLS(**given) if given else bool(args.tls)


def _token(args: argparse.Namespace) -> str | None:
    """The first of a file's, so that a server's own file will do."""
    if args.token_file is None:
        lines = os.environ.get("LIVEBEAM_TOKEN", "").splitlines()
    else:
        lines = read_lines(args.token_file)
    token = next((line for line in lines if line.strip()), None)
    if token is None and args.token_file is not None:
        raise FileError(f"{display_name(args.token_file)} holds no token")
    return token


def _private_server(args: argparse.Namespace) -> PrivateServer:
    if not args.needs_model:
        return PrivateServer([])
    models = args.models if "models" in args else None if args.model is None else [args.model]
    if args.firefox_catalog:
        os.environ["LIVEBEAM_FIREFOX_CATALOG"] = args.firefox_catalog
    settings = {"precision": args.precision, "device": args.device, "threads": args.threads}
    return PrivateServer(default_translators(args) if models is None else models, **settings)


def default_translators(args: argparse.Namespace) -> list[str]:
    """t5-small for its three pairs, and Firefox's models for any other.

    The server asks for the catalogue only once it meets another pair.
    """
    source = base_language(getattr(args, "source_language", None))
    given = getattr(args, "target_languages", None) or [getattr(args, "target_language", None)]
    targets = set(map(base_language, given))
    if getattr(args, "raw", None) or getattr(args, "generate", None):
        return [TRANSLATION_MODEL]
    has_a_use = source in ("", "auto", "en", "eng") and targets & {"", *_ITS_TARGETS}
    return [TRANSLATION_MODEL, CATALOG] if has_a_use else [CATALOG]


def base_language(tag: str | None) -> str:
    return (tag or "").lower().replace("_", "-").partition("-")[0]
