"""Runs the audio encoder's stages on the int8 back end: each is recorded as a program."""

from typing import Any

import numpy as np

from livebeam_server.backends.audio_encoder import Band, Stage
from livebeam_server.backends.int8.program import (
    POSITIONS,
    SHARED,
    STREAM,
    TOKENS,
    Instruction,
    Kind,
    Program,
    Recorder,
)
from livebeam_server.common.model import Context, Floats
from livebeam_server.common.source import Padding
from livebeam_server.native import _kernels

_ROWS_A_THREAD = 96  # two tiles of the blocked attention


class NativeStaging:
    def __init__(self, recorder: Recorder, padding: Padding) -> None:
        self._recorder, self._shared = recorder, recorder.context(SHARED, padding=padding)
        self.band_rows = _ROWS_A_THREAD * max(_kernels.threads(), 2)
        self.cache: dict[str, Any] = {}  # as Program.run takes it

    def stage(self, stage: Stage, inputs: int, outputs: int) -> Stage:
        result = stage(STREAM, Band(TOKENS, POSITIONS, self._shared))
        instructions = [Instruction(Kind.LOAD, width=inputs), *self._recorder.take()]
        if result is not None:
            instructions.append(Instruction(Kind.SAVE, result, result, outputs))
        program = Program(self._recorder.heads, instructions)

        def run(x: Floats, band: Band) -> Floats | None:
            out, own = np.empty((len(x), outputs), np.float32) if outputs else None, band.context
            if not outputs:  # or its rows would count as one prefill, and stay in one lane
                own = own._replace(positions=np.zeros_like(own.positions))
            places = {"tokens": band.positions, "slots": band.slots, "own": own, **self.cache}
            program.run(len(x), loaded=x, saved=out, **places)
            return out

        return run

    def tensor(self, values: Floats) -> Floats:
        return values

    def context(self, context: Context, padding: Padding) -> Context:
        return context
