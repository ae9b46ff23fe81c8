"""The int8 back end's operations one at a time, as programs that start and end in arrays."""

import numpy as np
import pytest

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.program import (
    ATTENDED,
    ENTERED,
    STREAM,
    Instruction,
    Kind,
    Program,
    Recorder,
    pack,
)
from livebeam_server.backends.int8.screen import Output
from livebeam_server.backends.network import Activation, Heads, Linear
from livebeam_server.native import _kernels

ONE_HEAD = Heads(1, 1, 1)


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.standard_normal(shape, np.float32)


@pytest.fixture(params=_kernels.instruction_sets())
def native(request):
    NativeBackend(3, request.param)
    return request.param


def ints(values):
    return np.array(values, np.int32)


def run(instruction, x, width, heads=ONE_HEAD, **arrays):
    load = Instruction(Kind.LOAD, writes=instruction.reads, width=x.shape[1])
    save = Instruction(Kind.SAVE, instruction.writes, width=width)
    out = np.empty((len(x), width), np.float32)
    Program(heads, [load, instruction, save]).run(len(x), loaded=x, saved=out, **arrays)
    return out


def linear(weight, bias=None, sparse=False, **settings):
    layer = pack(Linear(weight.copy, bias, **settings), sparse=sparse)
    multiply = Instruction(Kind.MULTIPLY, STREAM, ENTERED, layer=layer)
    return lambda x: run(multiply, x, len(weight))


def sparse_linear(weight, bias):
    return linear(weight, bias, sparse=True, activation=Activation.RELU)


def output_of(weight, bias=None):
    return Output(Recorder(ONE_HEAD).table(weight).halves, bias)


def predictor(output, instructions):
    program = output.alone(instructions)
    return lambda x, query: program.predict(len(x), query, loaded=x)


def output_layer(weight, bias=None):
    output = output_of(weight, bias)
    return predictor(output, output.whole())


def attend(heads, entries, queries, context, bias=None):
    """entries: [slots, 2 * key width]"""
    instruction = Instruction(Kind.ATTEND, ENTERED, ATTENDED, numbers=bias)
    cache = {"cache": entries.astype(np.float16), "slot_count": len(entries)}
    return run(instruction, queries, heads.query_width, heads, own=context, **cache)
