"""The manual's two caption clients run as they stand."""

import os
import subprocess
import sys

import pyte
import pytest

from tests.caption.conftest import listener  # noqa: F401
from tests.caption.sounds import tone
from tests.client.scripted import PATIENCE
from tests.docs.test_examples import blocks
from tests.gateway.bridges import running_bridge


@pytest.mark.parametrize(
    ("kind", "program"), [("python", [sys.executable, "-c"]), ("js", ["node", "-e"])]
)
def test_a_caption_client(kind, program, listener):  # noqa: F811
    codes = [code for page, _, code in blocks(kind) if page == "live.md"]
    (code,) = [code for code in codes if "localhost" in code]
    with running_bridge(listener.address) as bridge:
        code = code.replace("localhost:50051", listener.address)
        done = subprocess.run(
            [*program, code.replace("localhost:8050", bridge.address)],
            env={"NODE_PATH": "/usr/share/nodejs", **os.environ},  # Debian's node-ws
            input=tone(2.5),
            capture_output=True,
            timeout=PATIENCE,
        )
    assert done.returncode == 0, done.stderr.decode()
    screen = pyte.Screen(80, 3)
    pyte.ByteStream(screen).feed(done.stdout)
    assert [row.strip() for row in screen.display] == ["GOOD MORNING.", "IT IS RAINING.", ""]
    assert b"[K IT IS\r" in done.stdout  # with a tail
