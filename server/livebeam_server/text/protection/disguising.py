"""Moved to placeholders.py and gaps.py."""

from livebeam_server.text.protection.gaps import with_gaps
from livebeam_server.text.protection.placeholders import as_output

__all__ = ["as_output", "with_gaps"]
