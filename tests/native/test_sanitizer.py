import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.native.building import KERNELS, build, build_exercise

RUN_TESTS = """
import importlib.util, sys, pytest, livebeam_server.native as native
spec = importlib.util.spec_from_file_location("livebeam_server.native._kernels", sys.argv[1])
sys.modules[spec.name] = native._kernels = importlib.util.module_from_spec(spec)
sys.exit(pytest.main(["-q", "-x", "-s", "--noconftest", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


def test_the_kernels_under_the_address_and_undefined_behaviour_sanitizers(tmp_path):
    flags = ["-O0", "-fPIC", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags.append(f"-I{sysconfig.get_path('include')}")
    sources = KERNELS.glob("*.c")
    library = build(tmp_path / "_kernels.so", sources, ["cc"], *flags, linking=["-shared"])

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
        "PYTEST_ADDOPTS": "",  # the outer run's may need the conftest
    }
    names = "test_kernels.py", "test_tokens.py", "test_blocked_attention.py"
    tests = [Path(__file__).with_name(name) for name in names]
    subprocess.run([sys.executable, "-c", RUN_TESTS, library, *tests], env=environment, check=True)


def test_the_threads_under_the_thread_sanitizer(tmp_path):
    program = build_exercise(tmp_path / "exercise", ["cc"], "-O0", "-fsanitize=thread")
    # The sanitizer's memory layout clashes with the address randomisation of some Linux kernels.
    fixed_addresses = ["setarch", "-R"] if sys.platform == "linux" else []
    run = subprocess.run([*fixed_addresses, program], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "portable" in run.stdout
