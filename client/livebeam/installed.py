"""Says what to install, where livebeam-client is asked for more than it brings."""

from importlib.util import find_spec

from livebeam.sdk.errors import MissingExtraError


def require_server(purpose: str, alternative: str = "") -> None:
    if find_spec("livebeam_server") is None:
        raise MissingExtraError(
            f"{purpose} needs the full livebeam package, and only livebeam-client is installed"
            + alternative,
            reason="MISSING_EXTRA",
        )


def require_extra(purpose: str, extra: str, *packages: str) -> None:
    """Each package is imported by its own name."""
    if missing := [name for name in packages if find_spec(name) is None]:
        raise MissingExtraError(
            f"{purpose} needs the extra {extra!r}: run `pip install {' '.join(missing)}`",
            reason="MISSING_EXTRA",
        )
