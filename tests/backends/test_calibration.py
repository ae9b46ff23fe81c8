"""A model finds its own screen, keeps it, and does without one that does not hold."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from livebeam_server.backends.int8 import backend as native
from livebeam_server.backends.int8 import calibration_cache
from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.calibration_cache import screens_folder
from livebeam_server.backends.network import (
    NO_CALIBRATION,
    Calibration,
    CalibrationPrompt,
    Embedding,
    Heads,
    Linear,
    Network,
    Stack,
)
from livebeam_server.common.model_files import ModelFiles
from tests.backends.driving import CACHE_BYTES
from tests.backends.seeded import seeded_network


def network_of(directions, seed=0):
    """Its states are its embeddings, which span so many of 128 directions."""
    random = np.random.default_rng(seed)
    basis = np.linalg.qr(random.normal(size=(128, 128))).Q[:directions]
    table = random.normal(size=(8192, directions)) @ basis
    table, output = (
        (table * (128 / directions) ** 0.5).astype("f"),
        random.normal(size=(8192, 128)) / 2,
    )
    small = seeded_network(False, Heads(1, 1, 8)).decoder.layers[0]

    def idle(block):
        enter = np.zeros((len(block.enter.weight()), 128), "f")
        leave = np.zeros((128, block.leave.weight().shape[1]), "f")
        return block._replace(enter=Linear(enter.copy), leave=Linear(leave.copy))

    layer = small._replace(attention=idle(small.attention), feed_forward=idle(small.feed_forward))
    decoder = Stack(Embedding(table.copy), [layer])
    return Network(None, decoder, Linear(output.astype("f").copy), Heads(1, 1, 8))


def calibration_for(folder, calibration=NO_CALIBRATION):
    """A file stands for the model's."""
    if not (path := Path(folder, "weights")).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text("1")
    return calibration._replace(files=ModelFiles([path]))


def rank_of(network, calibration=NO_CALIBRATION, screens=True, kernels=""):
    calibration = calibration_for(os.environ["XDG_CACHE_HOME"], calibration)
    return NativeBackend(1, kernels, screens).compile(network, CACHE_BYTES, calibration).screen_rank


@pytest.fixture(autouse=True)
def calibrations(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    calls, find = [], native.find_screen
    monkeypatch.setattr(native, "find_screen", lambda *given: calls.append(1) or find(*given))
    monkeypatch.setattr(native, "_SAMPLED", (1, 32, 20))
    return calls


@pytest.mark.parametrize(("directions", "rank"), [(30, 64), (128, None)])
def test_a_screen_is_used_where_it_holds_and_the_verdict_is_kept(calibrations, directions, rank):
    assert [rank_of(network_of(directions)) for _ in range(2)] == [rank, rank]
    assert len(calibrations) == 1


def test_other_prompts_or_arithmetic_are_calibrated_afresh(calibrations):
    rank_of(network_of(30))
    rank_of(network_of(30), Calibration(lambda: [CalibrationPrompt(output_start=(5,))]))
    assert len(calibrations) == 2
    sets = native._kernels.instruction_sets()
    for name in sets:
        rank_of(network_of(30), kernels=name)
    assert len(calibrations) == 1 + len({name[:3] for name in sets})


def test_a_file_is_read_again_only_if_it_was_written(calibrations, tmp_path, monkeypatch):
    reads, digests = [], ModelFiles.digests
    monkeypatch.setattr(ModelFiles, "digests", lambda self: reads.append(1) or digests(self))
    monkeypatch.setattr(calibration_cache, "_CLOCK_TICK_NS", -1)
    for _ in range(2):
        rank_of(network_of(30))
    assert (len(reads), len(calibrations)) == (1, 1)
    before = (path := tmp_path / "weights").stat()
    for content, counts in (("1", (2, 1)), ("2", (3, 2))):
        changed = path.stat().st_ctime_ns
        while path.stat().st_ctime_ns == changed:
            path.write_text(content)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        rank_of(network_of(30))
        assert (len(reads), len(calibrations)) == counts


def test_nothing_is_kept_of_a_model_that_is_saved_over_meanwhile(tmp_path):
    def encode(_):
        (tmp_path / "weights").write_text("longer")
        return [4]

    assert (
        rank_of(network_of(30), Calibration(lambda: [CalibrationPrompt(text="do it")], encode))
        == 64
    )
    assert not list(screens_folder().glob("*screen*"))


def test_a_prompt_is_tokenized_only_to_calibrate():
    texts = []
    for _ in range(2):
        rank_of(
            network_of(30),
            Calibration(
                lambda: [CalibrationPrompt(text="do it")], lambda t: texts.append(t) or [4]
            ),
        )
    assert texts == ["do it"]


def test_an_operator_can_turn_it_off(calibrations):
    assert rank_of(network_of(30), screens=False) is None
    assert not calibrations


@pytest.mark.parametrize("damage", ["emptied", "cut", "flipped"])
def test_a_damaged_file_is_made_again(damage):
    rank_of(network_of(30))
    (path,) = screens_folder().glob("*screen*")
    whole = path.read_bytes()
    flipped = whole[:90_000] + bytes([whole[90_000] ^ 1]) + whole[90_001:]
    path.write_bytes({"emptied": b"", "cut": whole[:-100], "flipped": flipped}[damage])
    assert rank_of(network_of(30)) == 64
    assert path.read_bytes() == whole


def test_a_disk_that_cannot_be_written_only_costs_time(tmp_path, caplog):
    (tmp_path / "livebeam").write_text("a file, where a folder is needed")
    assert rank_of(network_of(30)) == 64
    assert "XDG_CACHE_HOME" in caplog.text


def test_replicas_on_other_processors_find_the_same_screen(tmp_path):
    script = (
        "import sys; from tests.backends.test_calibration import *; native._SAMPLED = 1, 32, 20\n"
        "given = calibration_for(os.environ['XDG_CACHE_HOME'])\n"
        "NativeBackend(int(sys.argv[1]), sys.argv[2]).compile(network_of(30), CACHE_BYTES, given)"
    )
    sets = [name for name in native._kernels.instruction_sets() if name != "portable"] or [""]
    for threads, name, blas in (("1", sets[0], ""), ("3", sets[-1], "Nehalem")):
        variables = {"XDG_CACHE_HOME": str(tmp_path / threads), "OPENBLAS_NUM_THREADS": threads}
        variables |= {"OPENBLAS_CORETYPE": blas} if blas else {}
        command = [sys.executable, "-c", script, threads, name]
        subprocess.run(command, env=os.environ | variables, check=True)
    first, second = (np.load(path) for path in tmp_path.rglob("*-screen-*.npz"))
    assert len(first) == 5
    for name in first:
        np.testing.assert_array_equal(first[name], second[name])
