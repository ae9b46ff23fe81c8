"""The Arm kernels, under emulation, against this machine's, which are checked against NumPy."""

import subprocess

import numpy as np
import pytest

from tests.native.building import build_exercise


def results(*command):
    lines = map(str.split, subprocess.check_output(command, text=True).splitlines())
    return {name: np.array(values, float) for name, *values in lines}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    host = build_exercise(tmp_path_factory.mktemp("host") / "exercise", ["cc"], "-O1")
    return results(host)["portable"]


@pytest.mark.parametrize(
    "compiler",
    [["aarch64-linux-gnu-gcc"], ["clang", "--target=aarch64-linux-gnu"]],
    ids=["gcc", "clang"],
)
def test_arm_agrees_with_and_without_the_dot_product(tmp_path, expected, compiler):
    program = build_exercise(tmp_path / "exercise", compiler, "-O3", linking=["-static"])
    for processor, kernels in (
        ("neoverse-n1", ["arm-dot", "portable"]),
        ("cortex-a53", ["portable"]),
    ):
        found = results("qemu-aarch64", "-cpu", processor, program)
        assert list(found) == kernels
        for values in found.values():
            np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-5)
