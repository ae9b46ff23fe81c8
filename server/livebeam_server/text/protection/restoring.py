"""Moved to placeholders.py."""

from livebeam_server.text.protection.placeholders import Restorer

__all__ = ["Restorer"]
