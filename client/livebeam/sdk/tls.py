"""The files of one end of a TLS connection."""

import os
import ssl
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

    def read(self) -> list[bytes | None]:
        """The authorities, key and certificate. Of a bad one, gRPC would say only that it fails."""
        try:
            paths = self.ca, self.key, self.cert
            files = [None if path is None else Path(path).read_bytes() for path in paths]
        except OSError as error:
            raise _invalid(f"cannot read {error.filename!r}: {error.strerror}") from None
        self.server_context()
        return files

    def server_context(self) -> ssl.SSLContext:
        """For a port that serves with `cert`. With `ca`, its callers need certificates too."""
        if (self.cert is None) != (self.key is None):
            raise _invalid("a certificate and its key must be given together")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            if self.ca is not None:
                context.load_verify_locations(self.ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except OSError:
            raise _invalid(f"{str(self.ca)!r} holds no PEM certificate") from None
        try:
            if self.cert is not None:
                context.load_cert_chain(self.cert, self.key, password=b"")
        except OSError:
            files = f"{str(self.cert)!r} and {str(self.key)!r}"
            raise _invalid(f"{files} must be a PEM certificate and its unencrypted key") from None
        return context


def _invalid(problem: str) -> InvalidRequestError:
    return InvalidRequestError(f"TLS: {problem}", field="tls")
