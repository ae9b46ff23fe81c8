"""What the operator of a bridge chooses."""

import argparse
import re
from dataclasses import dataclass

ANY = "*"
_HOST = r"[\w.-]+|\[[0-9a-f:.]+\]"


@dataclass(frozen=True)
class Settings:
    hosts: frozenset[str]  # names to answer to, besides localhost and IP addresses
    origins: frozenset[str]  # other pages that may call the bridge
    max_body_bytes: int
    model: str | None  # for requests that name none
    checks_tokens: bool = False  # each caller brings a token of the server's
    anonymous: bool = False  # callers may be strangers to each other, with no token to tell them by
    flag_prefix: str = "--"  # for the messages that name a flag


def parse_address(text: str) -> tuple[str, int]:
    found = re.fullmatch(rf"({_HOST}):(\d{{1,5}})", text.lower(), re.ASCII)
    if not found or int(found[2]) > 65535:
        raise argparse.ArgumentTypeError(f"must be HOST:PORT, as in 127.0.0.1:8050, not {text!r}")
    return found[1].strip("[]"), int(found[2])


def parse_host_name(text: str) -> str:
    if not re.fullmatch(r"\*|[\w.-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"must be a name with no scheme or port, not {text!r}")
    return text.lower()


def parse_origin(text: str) -> str:
    """As a browser writes it: in lower case, with no final slash and no default port."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(rf"\*|[a-z][a-z0-9+.-]*://({_HOST})(:\d+)?", origin, re.ASCII):
        raise argparse.ArgumentTypeError(
            f"must be SCHEME://HOST[:PORT], as in http://localhost:5173, not {text!r}"
        )
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.split(":")[0], ""))


def parse_size(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
