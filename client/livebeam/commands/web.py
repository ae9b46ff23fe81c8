"""`livebeam web`: the search in a browser, and an HTTP bridge to the gRPC server."""

from __future__ import annotations

import argparse
from contextlib import ExitStack

from livebeam.commands.connection import add_connection_arguments, connect_async_with_server
from livebeam.commands.reporting import ExitCode
from livebeam.gateway.settings import (
    Settings,
    parse_address,
    parse_host_name,
    parse_origin,
    parse_size,
)
from livebeam.installed import require_extra
from livebeam.sdk.errors import InvalidRequestError

_EXAMPLES = """\
examples:
  livebeam web
  livebeam web --model openai/whisper-base --model google-t5/t5-small    # with captions
  livebeam web --server localhost:50051 --listen 127.0.0.1:9000
  livebeam web --allow-origin http://localhost:5173
  curl localhost:8050/v1/translate -d '{"texts": ["Hello."], "target_language": "de"}'"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "web",
        help="watch the search in a browser",
        description="Serve a page that shows the search live, and an HTTP bridge to the server.",
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("bridge")
    group.add_argument(
        "--listen",
        type=parse_address,
        default="127.0.0.1:8050",
        metavar="HOST:PORT",
        help="port 0 takes a free one (default: %(default)s)",
    )
    group.add_argument(
        "--allow-unauthenticated",
        action="store_true",
        help="listen beyond loopback, though the bridge asks its callers for no login",
    )
    group.add_argument(
        "--share-prompt-cache",
        action="store_true",
        help="let callers share cached prompts, and so test guesses at each other's",
    )
    group.add_argument(
        "--allow-host",
        type=parse_host_name,
        action="append",
        default=[],
        metavar="NAME",
        help="also answer to this host name, or * for any (repeatable)",
    )
    group.add_argument(
        "--allow-origin",
        type=parse_origin,
        action="append",
        default=[],
        metavar="ORIGIN",
        help="let pages from this origin call the bridge, or * for any (repeatable)",
    )
    group.add_argument(
        "--max-body-mb",
        type=parse_size,
        default=8,
        metavar="N",
        help="refuse a request of more MiB (default: %(default)s)",
    )
    add_connection_arguments(parser, several_models=True)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    require_extra("web", "web", "starlette", "uvicorn", "websockets")
    from livebeam.gateway import serving

    host, port = args.listen
    # The port comes first, so that a taken one is reported before a model is downloaded.
    with serving.listen(host, port) as listener, ExitStack() as stack:
        if not (args.allow_unauthenticated or serving.is_loopback(listener)):
            raise InvalidRequestError(
                f"anybody who can reach {host} could use the server through the bridge, with its "
                "token: keep --listen on loopback, or give --allow-unauthenticated"
            )
        settings = Settings(
            hosts=frozenset([host, *args.allow_host]),
            origins=frozenset(args.allow_origin),
            max_body_bytes=args.max_body_mb << 20,
            # Without --server, --model says what the private server loads, which has only those.
            model=args.models[-1] if args.server and args.models else None,
            anonymous=not args.share_prompt_cache,
        )
        client, server = stack.enter_context(connect_async_with_server(args))
        serving.serve(
            listener, client, server, settings, lambda: print(serving.url_of(listener), flush=True)
        )
    return ExitCode.OK
