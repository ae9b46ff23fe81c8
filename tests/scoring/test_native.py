import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from livebeam_server.native import _ngrams
from tests.scoring import native_cases

SOURCES = Path(__file__).parents[2] / "server/livebeam_server/native/ngrams"


def test_the_extension_equals_its_python_twin():
    native_cases.check(_ngrams)


def test_under_the_address_sanitizer(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    if not Path(runtime).is_absolute():
        pytest.skip("gcc has no address sanitizer")
    library = tmp_path / "_ngrams.so"
    flags = ["-O1", "-g", "-shared", "-fPIC", "-std=gnu11", "-Wall", "-Wextra", "-Werror"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    include = f"-I{sysconfig.get_path('include')}"
    subprocess.run(["gcc", *flags, include, *SOURCES.glob("*.c"), "-o", library], check=True)
    # Python's own allocator would hide overruns within its pools.
    sanitized = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    command = [sys.executable, "-P", native_cases.__file__, library]
    subprocess.run(command, env=os.environ | sanitized, check=True)


def test_scoring_works_without_the_extension():
    script = """
import sys
sys.modules["livebeam_server.native._ngrams"] = None
from livebeam_server.scoring.request import ScoringRequest
from livebeam_server.scoring.scorer import score
print(score(ScoringRequest([["a, b."]], [["a , b ."]]))[0].scores[0].figures["score"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "100.0\n"
