"""What the operator of a bridge chooses."""

from dataclasses import dataclass

ANY = "*"


@dataclass(frozen=True)
class Settings:
    hosts: frozenset[str]  # names to answer to, besides localhost and IP addresses
    origins: frozenset[str]  # other pages that may call the bridge
    max_body_bytes: int
    model: str | None  # for requests that name none
