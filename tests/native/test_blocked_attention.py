"""The audio encoder's attention, against NumPy."""

import numpy as np
import pytest

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.program import ATTENDED, ENTERED, Instruction, Kind
from livebeam_server.backends.network import Heads
from livebeam_server.common.model import Context
from livebeam_server.common.source import Padding
from livebeam_server.native import _kernels
from tests.backends.seeded import attend
from tests.native import operations
from tests.native.operations import ints, run

native, normal = operations.native, operations.normal


def together(heads, entries, queries, slots, links=None, kind=Kind.TOGETHER, **settings):
    """The source lies in these slots, in this order."""
    if links is None:
        links = np.zeros(len(entries), np.int32)
        links[slots[1:]] = slots[:-1]
    rows = len(queries)
    context = Context(links, ints([slots[-1]] * rows), ints([len(slots)] * rows), ints([0] * rows))
    cache = {"cache": entries.astype(np.float16), "slot_count": len(entries)}
    instruction = Instruction(kind, ENTERED, ATTENDED, **settings)
    return run(instruction, queries, heads.query_width, heads, own=context, **cache)


@pytest.mark.parametrize("heads", [Heads(3, 3, 64), Heads(4, 2, 10), Heads(1, 1, 80)])
@pytest.mark.parametrize(("rows", "length"), [(1, 1), (17, 9), (50, 33), (131, 70)])
def test_against_numpy(native, normal, heads, rows, length):
    entries = normal(90, 2 * heads.key_width).astype(np.float16).astype(float)
    queries, slots = normal(rows, heads.query_width), np.argsort(normal(90))[:length]
    expected, _ = attend(heads, queries.astype(float), entries[slots])
    np.testing.assert_allclose(together(heads, entries, queries, slots), expected, atol=1e-4)


@pytest.mark.parametrize("kind", [Kind.TOGETHER, Kind.ATTEND])
def test_padding_counts_as_often_as_the_rows_that_it_stands_for(native, normal, kind):
    heads, slots = Heads(2, 2, 64), np.arange(150)
    entries, queries = normal(150, 256).astype(np.float16).astype(float), normal(7, 128) / 4
    expected, _ = attend(heads, queries, entries.repeat([1] * 140 + [5] * 10, axis=0))
    got = together(heads, entries, queries, slots, kind=kind, padding=Padding(10, 190))
    np.testing.assert_allclose(got, expected, atol=1e-4)


def test_neither_neighbours_nor_threads_nor_x86_sets_change_a_bit(normal):
    heads, slots = Heads(2, 2, 64), np.arange(45)
    entries, queries, results = normal(45, 256), normal(70, 128) * normal(70, 1) ** 4, []
    for name in _kernels.instruction_sets():
        NativeBackend(3, name)
        whole = together(heads, entries, queries, slots)
        NativeBackend(1, name)
        parts = [together(heads, entries, part, slots) for part in np.split(queries, [1, 20])]
        np.testing.assert_array_equal(np.concatenate(parts), whole)
        results += [whole] * name.startswith("avx")
        np.testing.assert_array_equal(results, results[:1] * len(results))


def test_links_that_leave_the_cache_are_refused(normal):
    with pytest.raises(ValueError, match="out of range"):
        together(Heads(1, 1, 8), normal(4, 16), normal(2, 8), [0, 1], links=ints([9] * 4))
