"""Builds the C extensions. Each is optional: without a compiler, livebeam takes a slower path."""

from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("server/livebeam_server/native")


def extension(folder: Path) -> Extension:
    """The sources in native/NAME/ become the module livebeam_server.native._NAME."""
    return Extension(
        f"livebeam_server.native._{folder.name}",
        sources=sorted(map(str, folder.glob("*.c"))),
        depends=sorted(map(str, folder.glob("*.h"))),
        # Without contraction, a row's arithmetic is the same in whichever loop handles it.
        extra_compile_args=["-O3", "-std=gnu11", "-ffp-contract=off", "-fvisibility=hidden"],
        libraries=["m", "pthread"],
        optional=True,
    )


setup(ext_modules=[extension(path.parent) for path in sorted(NATIVE.glob("*/module.c"))])
