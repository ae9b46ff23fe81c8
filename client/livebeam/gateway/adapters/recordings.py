"""Decodes uploads, each in a process of its own, so that FFmpeg's time and memory have bounds."""

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from starlette.datastructures import UploadFile

from livebeam import BusyError, MissingExtraError, TooLargeError
from livebeam.gateway.body import Body, invalid_field
from livebeam.gateway.settings import Settings

BYTES_PER_SECOND = 32_000

_DECODER = Path(__file__).with_name("decoder.py")
_DECODERS_AT_ONCE = 4
_LEAST_DECODING_SECONDS = 60  # beyond that, it has a second for each minute that is allowed
# Samples may take as much of the disk as so many of the longest recordings. Short ones always fit.
_LONGEST_AT_ONCE, _SHORT_SECONDS = 4, 30


class Recording(NamedTuple):
    samples: IO[bytes]  # as a session takes them
    seconds: float
    damage: str


class Recordings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._most_seconds = 60 * settings.max_upload_minutes
        self._decoders = asyncio.Semaphore(_DECODERS_AT_ONCE)
        self._held_seconds = 0.0

    @asynccontextmanager
    async def decoded(self, upload: UploadFile, language: str) -> AsyncIterator[Recording]:
        """All of it is decoded first, so that one which is too long costs the model nothing."""
        with TemporaryFile() as samples:
            async with self._decoders:
                damage = self._checked(await self._decode(upload, language, samples))
            seconds = samples.seek(0, os.SEEK_END) / BYTES_PER_SECOND
            room = _LONGEST_AT_ONCE * self._most_seconds - self._held_seconds
            if seconds > max(room, _SHORT_SECONDS):
                message = "there is no room for more long recordings; try again shortly"
                raise BusyError(message, reason="BUSY")
            self._held_seconds += seconds
            try:
                yield Recording(samples, seconds, damage)
            finally:
                self._held_seconds -= seconds

    async def _decode(self, upload: UploadFile, language: str, samples: IO[bytes]) -> Body:
        """Gives the decoder's report, which is empty if it was stopped."""
        patience = max(_LEAST_DECODING_SECONDS, self._settings.max_upload_minutes)
        # FFmpeg knows some formats by their extension alone. It sees nothing else of the name.
        extension = re.search(r"\.\w{1,8}\Z", upload.filename or "", re.ASCII)
        job = [extension[0] if extension else "", language[:64], self._most_seconds, patience]
        source = await asyncio.to_thread(upload.file.fileno)  # which moves a small one to the disk
        await asyncio.to_thread(upload.file.flush)
        decoder = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _DECODER, json.dumps(job)),
            stdin=source,
            stdout=samples,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            async with asyncio.timeout(patience):
                _, said = await decoder.communicate()
        except TimeoutError:
            return {}
        finally:
            with suppress(ProcessLookupError):
                decoder.kill()
            await decoder.wait()
        report: Body = {} if decoder.returncode else json.loads(said.splitlines()[-1])
        return report

    def _checked(self, report: Body) -> str:
        """Gives what was wrong with the sound, if it can be used all the same."""
        match report:
            case {"damage": str(damage)}:
                return damage
            case {"missing": message}:
                raise MissingExtraError(message, reason="MISSING_EXTRA")
            case {"unusable": message}:
                raise invalid_field(message, "file")
            case {"is_too_long": True}:
                minutes = self._settings.max_upload_minutes
                remedy = self._settings.raising("max-upload-minutes")
                message = f"the audio lasts over {minutes} minutes: divide it, or {remedy}"
                raise TooLargeError(message, reason="TOO_LARGE", field="file")
        message = "the audio cannot be decoded in the time and the memory that it may take"
        raise invalid_field(message, "file")
