"""The Arm kernels, under emulation, against this machine's, which are checked against NumPy."""

import subprocess
from pathlib import Path

import numpy as np

import livebeam_server.native

KERNELS = Path(livebeam_server.native.__file__).parent / "kernels"
SOURCES = [
    Path(__file__).with_name("exercise.c"),
    *set(KERNELS.glob("*.c")) - {KERNELS / "module.c"},
]


def results(*command):
    lines = map(str.split, subprocess.check_output(command, text=True).splitlines())
    return {name: np.array(values, float) for name, *values in lines}


def test_arm_agrees_with_and_without_the_dot_product(tmp_path):
    flags = ["-std=gnu11", "-ffp-contract=off", f"-I{KERNELS}", *SOURCES, "-lm", "-lpthread"]
    builds = [
        subprocess.Popen(["cc", "-O1", *flags, "-o", tmp_path / "host"]),
        subprocess.Popen(
            ["aarch64-linux-gnu-gcc", "-O3", "-static", *flags, "-o", tmp_path / "arm"]
        ),
    ]
    assert [build.wait() for build in builds] == [0, 0]
    expected = results(tmp_path / "host")["portable"]
    for processor, kernels in (
        ("neoverse-n1", ["arm-dot", "portable"]),
        ("cortex-a53", ["portable"]),
    ):
        found = results("qemu-aarch64", "-cpu", processor, tmp_path / "arm")
        assert list(found) == kernels
        for values in found.values():
            np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-5)
