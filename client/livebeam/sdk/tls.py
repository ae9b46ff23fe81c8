"""What a client needs for TLS."""

import os
from dataclasses import dataclass
from pathlib import Path

from livebeam.sdk.errors import InvalidRequestError

_File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class TLS:
    """Paths of PEM files. With no `ca`, the server's certificate must be from a public authority.

    `cert` and `key` are for a server that asks its clients for certificates. `server_name` is the
    name in the server's certificate, where that is not the host in its address.
    """

    ca: _File | None = None
    cert: _File | None = None
    key: _File | None = None
    server_name: str | None = None


def read_files(tls: TLS) -> list[bytes | None]:
    """The authorities, key and certificate. Of a bad one, gRPC would only say it cannot connect."""
    import ssl

    if (tls.cert is None) != (tls.key is None):
        raise _invalid("a client certificate and its key must be given together")
    try:
        files = [
            None if path is None else Path(path).read_bytes()
            for path in (tls.ca, tls.key, tls.cert)
        ]
    except OSError as error:
        raise _invalid(f"cannot read {error.filename!r}: {error.strerror}") from None
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca is not None:
            trial.load_verify_locations(tls.ca)
    except OSError:
        raise _invalid(f"{str(tls.ca)!r} holds no PEM certificate") from None
    try:
        if tls.cert is not None:
            trial.load_cert_chain(tls.cert, tls.key, password=b"")
    except OSError:
        raise _invalid(
            f"{str(tls.cert)!r} and {str(tls.key)!r} must be a PEM certificate and its "
            "unencrypted key"
        ) from None
    return files


def _invalid(problem: str) -> InvalidRequestError:
    return InvalidRequestError(f"TLS: {problem}", field="tls")
