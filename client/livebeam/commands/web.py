"""`livebeam web`: the search in a browser, and an HTTP bridge to the gRPC server."""

from __future__ import annotations

import argparse
import ipaddress

import livebeam
from livebeam.commands.connection import add_connection_arguments, new_client
from livebeam.commands.reporting import ExitCode
from livebeam.gateway.settings import Settings, add_flags, parse_address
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
    add_flags(group, "--")
    add_connection_arguments(parser, several_models=True)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    packages = ("babel", "budoux", "python_multipart", "starlette", "uvicorn", "websockets")
    require_extra("web", "web", *packages)
    from livebeam.gateway.connections import listen
    from livebeam.gateway.serving import Gateway

    # Without --server, --model says what the private server loads, which has only those.
    model = args.models[-1] if args.server and args.models else None
    settings = Settings.from_flags(args, "--", model=model, shares_cache=args.share_prompt_cache)
    # The port comes first, so that a taken one is reported before a model is downloaded.
    with listen(settings.listen, "--listen") as listener:
        is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        if not (is_loopback or args.allow_unauthenticated):
            raise InvalidRequestError(
                f"anybody who can reach {settings.host} could use the server through the bridge, "
                "with its token: keep --listen on loopback, or give --allow-unauthenticated"
            )
        with new_client(args, lambda: livebeam.RelayClient) as (client, server):
            Gateway(settings, client, lambda url: print(url, flush=True), server).run([listener])
    return ExitCode.OK
