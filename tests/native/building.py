"""Compiles the kernels' sources in other ways than the package does."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import livebeam_server.native

KERNELS = Path(livebeam_server.native.__file__).parent / "kernels"
FLAGS = ["-std=gnu11", "-ffp-contract=off", "-Wall", "-Werror", "-Wno-psabi", f"-I{KERNELS}"]


def build(target, sources, compiler, *flags, linking=()):
    def compile_one(source):
        made = target.with_name(f"{target.name}.{source.stem}.o")
        subprocess.run([*compiler, *FLAGS, *flags, "-c", source, "-o", made], check=True)
        return made

    with ThreadPoolExecutor(4) as pool:
        objects = list(pool.map(compile_one, sources))
    command = [*compiler, *flags, *linking, *objects, "-o", target, "-lm", "-lpthread"]
    subprocess.run(command, check=True)
    return target


def build_exercise(target, compiler, *flags, linking=()):
    sources = [path for path in KERNELS.glob("*.c") if not path.name.startswith(("avx", "module"))]
    exercise = Path(__file__).with_name("exercise.c")
    return build(target, [exercise, *sources], compiler, *flags, linking=linking)
