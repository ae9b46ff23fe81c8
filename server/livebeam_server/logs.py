"""The log's format, for each of the server's processes."""

import logging


def configure_logging(*, quiet: bool) -> None:
    logging.basicConfig(format="livebeam: %(message)s", level=logging.WARNING)
    logging.getLogger("livebeam_server").setLevel(logging.WARNING if quiet else logging.INFO)
