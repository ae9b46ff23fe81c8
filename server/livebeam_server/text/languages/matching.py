"""Moved to tags.py."""

from livebeam_server.text.languages.tags import (
    MAX_TAG_LENGTH,
    fallbacks,
    is_same_language,
    matching,
)

__all__ = ["MAX_TAG_LENGTH", "fallbacks", "is_same_language", "matching"]
