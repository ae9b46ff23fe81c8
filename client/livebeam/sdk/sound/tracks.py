"""Chooses one of a container's sound tracks."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.stream import Stream


def find_track(container: InputContainer, wanted: str) -> Stream | None:
    """By its number, from 1, or by its language. Among several, FFmpeg's own choice comes first."""
    tracks = container.streams.audio
    if wanted.isdecimal():
        return next((one for at, one in enumerate(tracks, 1) if str(at) == wanted), None)
    matching = [one for one in tracks if _is_same_language(one.language or "und", wanted)]
    default = default_track(container)
    return default if default in matching else next(iter(matching), None)


def default_track(container: InputContainer) -> Stream:
    return container.streams.best("audio") or container.streams.audio[0]


def list_tracks(container: InputContainer) -> str:
    """Such as "2 sound tracks: 1 (ger), 2 (eng, Commentary)"."""
    names = [name_track(container, track) for track in container.streams.audio]
    return f"{len(names)} sound track{'s' * (len(names) > 1)}: {', '.join(names)}"


def name_track(container: InputContainer, track: Stream) -> str:
    number = [one.index for one in container.streams.audio].index(track.index) + 1
    labels = [one for one in (track.language, track.metadata.get("title")) if one and one != "und"]
    return f"{number} ({', '.join(labels)})" if labels else str(number)


def _is_same_language(first: str, second: str) -> bool:
    """Containers have codes of three letters, and two of those for some languages: ger and deu."""
    import langcodes

    try:
        one, other = (langcodes.get(tag).language for tag in (first, second))
    except ValueError:
        return first.casefold() == second.casefold()
    # Such a distance is that between two names of a language, as "no" and "nb" are.
    return bool(one and other and langcodes.tag_distance(one, other) <= 1)
