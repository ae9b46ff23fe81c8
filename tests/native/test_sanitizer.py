import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import livebeam_server.native

SOURCES = sorted((Path(livebeam_server.native.__file__).parent / "kernels").glob("*.c"))
RUN_TESTS = """
import importlib.util, sys, pytest, livebeam_server.native as native
spec = importlib.util.spec_from_file_location("livebeam_server.native._kernels", sys.argv[1])
sys.modules[spec.name] = native._kernels = importlib.util.module_from_spec(spec)
sys.exit(pytest.main(["-q", "-x", "-s", "--noconftest", "-p", "no:cacheprovider", sys.argv[2]]))
"""


def test_the_kernels_under_the_address_sanitizer(tmp_path):
    library = tmp_path / "_kernels.so"
    flags = ["-O1", "-shared", "-fPIC", "-std=gnu11", "-ffp-contract=off", "-Wall", "-Werror"]
    flags += ["-fsanitize=address", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["cc", *flags, *SOURCES, "-o", library, "-lm", "-lpthread"], check=True)

    is_mac = sys.platform == "darwin"
    names = ["libclang_rt.asan_osx_dynamic.dylib" if is_mac else "libasan.so", "libstdc++.so"]
    paths = [
        subprocess.check_output(["cc", f"-print-file-name={n}"], text=True).strip() for n in names
    ]
    preload = ":".join(path for path in paths if Path(path).is_absolute())
    environment = os.environ | {
        "DYLD_INSERT_LIBRARIES" if is_mac else "LD_PRELOAD": preload,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",  # Python's own pools would hide overruns
    }
    tests = Path(__file__).with_name("test_kernels.py")
    subprocess.run([sys.executable, "-c", RUN_TESTS, library, tests], env=environment, check=True)
