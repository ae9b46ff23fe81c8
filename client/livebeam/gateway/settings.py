"""What the operator of a gateway chooses, with the flags of `livebeam web` or `livebeam serve`."""

import argparse
import re
import secrets
from dataclasses import dataclass, field
from typing import Any, Self

import livebeam

ANY = "*"
# Bodies, and likewise frames, may take as much memory as so many of the largest. Small ones are
# never refused, as the limit on connections bounds those.
BODIES_AT_ONCE, SMALL_BYTES = 16, 64 << 10
_HOST = r"[\w.-]+|\[[0-9a-f:.]+\]"


@dataclass(frozen=True)
class Settings:
    flag_prefix: str  # of the next six
    listen: str
    allow_host: list[str]
    allow_origin: list[str]
    max_body_mb: int
    max_upload_mb: int
    max_upload_minutes: int
    shares_cache: bool  # the server decides who shares cached prompts; otherwise nobody does
    model: str | None = None  # for requests that name none
    checks_tokens: bool = False  # each caller brings a token of the server's
    tls: "livebeam.TLS | None" = None
    # A server that checks tokens takes this one too, for what the gateway asks on its own behalf.
    own_token: str = field(default_factory=secrets.token_urlsafe, repr=False, compare=False)

    @classmethod
    def from_flags(cls, args: argparse.Namespace, prefix: str, **others: Any) -> Self:
        names = ["listen", "allow_host", "allow_origin"]
        names += ["max_body_mb", "max_upload_mb", "max_upload_minutes"]
        stem = prefix.lstrip("-").replace("-", "_")
        return cls(prefix, **{name: getattr(args, stem + name) for name in names}, **others)

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb << 20

    def raising(self, flag: str) -> str:
        """The remedy for a request that is past this flag's limit."""
        return f"raise {self.flag_prefix}{flag}"


def add_flags(group: argparse._ArgumentGroup, prefix: str) -> None:
    """All but the flag to listen, whose default and meaning differ."""
    for flag, parse, metavar, meaning in (
        ("host", _host_name, "NAME", "answer to this host name, besides localhost and addresses"),
        ("origin", _origin, "ORIGIN", "let web pages from this origin call it"),
    ):
        group.add_argument(
            f"{prefix}allow-{flag}",
            type=parse,
            action="append",
            default=[],
            metavar=metavar,
            help=f"{meaning}, or * for any; may be repeated",
        )
    for flag, default, meaning in (
        ("body-mb", 8, "a body or a WebSocket frame of more MiB"),
        ("upload-mb", 25, "an upload of sound of more MiB"),
        ("upload-minutes", 180, "an upload whose sound lasts longer"),
    ):
        group.add_argument(
            f"{prefix}max-{flag}",
            type=_size,
            default=default,
            metavar="N",
            help=f"refuse {meaning} (default: %(default)s)",
        )


def parse_address(text: str) -> str:
    found = re.fullmatch(rf"(?!unix:)({_HOST}):(\d{{1,5}})", text.lower(), re.ASCII)
    if not found or int(found[2]) > 65535:
        raise argparse.ArgumentTypeError(f"must be HOST:PORT, as in 127.0.0.1:8050, not {text!r}")
    return found[0]


def _host_name(text: str) -> str:
    if not re.fullmatch(r"\*|[\w.-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"must be a name with no scheme or port, not {text!r}")
    return text.lower()


def _origin(text: str) -> str:
    """As a browser writes it: in lower case, with no final slash and no default port."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(rf"\*|[a-z][a-z0-9+.-]*://({_HOST})(:\d+)?", origin, re.ASCII):
        raise argparse.ArgumentTypeError(
            f"must be SCHEME://HOST[:PORT], as in http://localhost:5173, not {text!r}"
        )
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.split(":")[0], ""))


def _size(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
