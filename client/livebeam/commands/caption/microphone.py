"""A microphone, through PortAudio."""

import math
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from livebeam.commands.reporting import report, table_row, write
from livebeam.sdk.errors import InvalidRequestError, LivebeamError, MissingExtraError
from livebeam.sdk.sound import Resampler, require_extra

_BLOCK_SECONDS = 0.05


def list_microphones() -> None:
    portaudio = _portaudio()
    if not (inputs := [one for one in portaudio.query_devices() if one["max_input_channels"]]):
        raise InvalidRequestError("there is no microphone: connect one")
    for device in inputs:
        system = portaudio.query_hostapis(device["hostapi"])["name"]
        marks = ["default"] * (device["index"] == portaudio.default.device[0])
        write(table_row(device["index"], device["name"], system, *marks))


def _portaudio() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise MissingExtraError(
            "--microphone needs the extra `microphone`: run `pip install sounddevice`"
        ) from None
    except OSError:
        raise MissingExtraError(
            "--microphone needs the PortAudio library; on Debian or Ubuntu, run "
            "`sudo apt install libportaudio2`"
        ) from None
    return sounddevice


class Microphone:
    """It is checked when it is made, and listens only while its chunks are read."""

    name = "the microphone's sound"
    seconds: float | None = None
    is_endless = True

    def __init__(self, choice: str, realtime: bool | None) -> None:
        """choice: its number, some words of its name, or empty for the default."""
        self.realtime = realtime is not False
        require_extra()
        self._portaudio = portaudio = _portaudio()
        try:
            asked = int(choice) if choice.isdecimal() else choice or None
            self._device = portaudio.query_devices(asked, kind="input")
        except (portaudio.PortAudioError, ValueError, OverflowError):
            raise InvalidRequestError(
                f"--microphone {choice!r:.80} does not name one input; --list-microphones has them"
                if choice
                else "there is no microphone: connect one, and make it the system's default input"
            ) from None
        # It is given each block's peak, in decibels below full scale.
        self.on_level: Callable[[float], None] = lambda _: None
        self._overflowed = False
        self._heard_sound = False

    def chunks(self, stop: threading.Event) -> Iterator[bytes]:
        # At the device's own rate, since many refuse 16 kHz.
        rate, resampler = round(self._device["default_samplerate"]), Resampler()
        blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def hear(samples: Any, _count: int, _time: object, status: Any) -> None:
            self._overflowed |= bool(status.input_overflow)
            blocks.put(bytes(samples))

        try:
            with self._portaudio.RawInputStream(
                rate,
                round(rate * _BLOCK_SECONDS),
                device=self._device["index"],
                channels=1,
                dtype="int16",
                callback=hear,
            ) as stream:
                if sys.stderr.isatty():
                    report(f"listening to {self._device['name']}; Ctrl-C ends the captions")
                while stream.active and not stop.is_set():
                    with suppress(queue.Empty):
                        yield self._converted(blocks.get(timeout=_BLOCK_SECONDS), rate, resampler)
        except self._portaudio.PortAudioError as error:
            raise LivebeamError(f"cannot listen to {self._device['name']}: {error}") from None
        while not blocks.empty():
            yield self._converted(blocks.get(), rate, resampler)
        yield resampler.flush()
        if not stop.is_set():
            raise LivebeamError(f"{self._device['name']} has stopped; was it disconnected?")

    def damage(self) -> tuple[str, bool]:
        if not self._heard_sound:
            return (
                "the microphone gave only silence: is it muted, or barred to this terminal?",
                True,
            )
        return "some sound was lost, since this computer was too busy" * self._overflowed, True

    def _converted(self, block: bytes, rate: int, resampler: Resampler) -> bytes:
        peak = max(map(abs, memoryview(block).cast("h")), default=0)
        self._heard_sound |= peak > 0
        self.on_level(20 * math.log10(max(peak, 1) / 2**15))
        return resampler.convert_mono(block, rate)
