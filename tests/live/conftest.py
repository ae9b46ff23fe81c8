import pytest

import livebeam
from tests.live.talking import TOYS, loaded_toy
from tests.models.tiny_whisper import save_whisper
from tests.production.operating import operated


@pytest.fixture(scope="session")
def toy_server(tmp_path_factory):
    save_whisper(whisper := tmp_path_factory.mktemp("whisper"))
    limits = ["--max-sessions=3", "--max-tracks=2", "--max-session-backlog=5000"]
    with operated(*TOYS, f"--model=whisper={whisper}", *limits, "--default=beam_width=1") as server:
        yield server


@pytest.fixture
def toys(toy_server):
    with livebeam.Client(toy_server.address, timeout=120) as client:
        yield client
    toy_server.wait_until_idle()


@pytest.fixture(scope="session")
def toy():
    return loaded_toy()
