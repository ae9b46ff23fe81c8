"""Models come and go in a real server."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

import livebeam
from livebeam.v1.service_pb2 import ModelState
from tests.models import tiny
from tests.production.operating import PATIENCE, operated, starting
from tests.servers import wait_until

TARGETS = ["de", "es", "fi", "it"]
SHORT = {"max_tokens": 6}
ROOM_FOR_TWO = "--model-memory-mb=60"


@pytest.fixture
def serve(mirror, seeded_pair):
    for pair in (*(f"en-{target}" for target in TARGETS), "de-en"):
        mirror.publish(pair, seeded_pair)

    @contextmanager
    def serve(*arguments):
        with (
            operated("--threads=1", *arguments, environment={"PYTHONPATH": "."}) as server,
            livebeam.Client(server.address, retries=0, timeout=PATIENCE) as client,
        ):
            yield server, client
            assert "Traceback" not in server.log_path.read_text()

    return serve


def translate(client, target, text="The house is small.", source="en"):
    return client.translate(text, source_language=source, target_language=target, **SHORT).text


def loaded(client):
    models = client.describe().models
    return [one.name[-2:] for one in models if one.state == ModelState.MODEL_STATE_LOADED]


def test_the_least_recently_used_goes_and_all_share_a_process(serve, mirror):
    with serve("--model=firefox", ROOM_FOR_TWO) as (server, client):
        assert mirror.asked == ["db/models.json"] and len(client.describe().models) == 5
        text = translate(client, "de")
        assert [translate(client, target) for target in ("es", "de", "fi")] == [text] * 3
        assert loaded(client) == ["de", "fi"] and len(server.children()) == 1
        states = [ModelState.Name(one.state)[12:] for one in client.describe().models]
        assert states == ["IN_CATALOG", "LOADED", "ON_DISK", "LOADED", "IN_CATALOG"]
        assert server.metric("model_loaded") == 2
        assert server.metric("model_events_total", model="firefox/en-es", event="dropped") == 1
        long = "The house is small.\n" * 70  # which a worker has to be told the models for
        for target in ("es", "it", "de", "es"):
            assert translate(client, target, long) == f"{text}\n" * 70


def test_a_model_in_use_stays_and_a_call_waits_for_its_room(serve):
    with serve("--model=firefox", "--model-memory-mb=1") as (server, client):
        with ThreadPoolExecutor(1) as pool, client.live(target_languages=["de"], **SHORT) as talk:
            talk.write("The house is small. ")
            wait_until(lambda: loaded(client) == ["de"])
            waiting = pool.submit(translate, client, "es")
            server.wait_for_calls(2)
            talk.write("The house is old.")
            assert loaded(client) == ["de"] and not waiting.done()
            talk.finish()
            list(talk)
            assert waiting.result() and talk.texts["de"] and loaded(client) == ["es"]
        assert translate(client, "fi", source="de"), "a way through English runs alone"
        with (
            pytest.raises(livebeam.TooLargeError, match="model-memory-mb"),
            client.live(target_languages=TARGETS) as talk,
        ):
            talk.write("Hello.")
            talk.finish()
            list(talk)


def test_many_calls_share_too_little_room(serve):
    with serve("--model=firefox", ROOM_FOR_TWO) as (_, client), ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(translate, [client] * 40, TARGETS * 10))) == 1


def test_a_slow_or_broken_download_harms_only_its_own_calls(serve, mirror):
    with serve("--model=firefox") as (server, client), ThreadPoolExecutor(2) as pool:
        text = translate(client, "de")
        mirror.open.clear()
        mirror.cuts = True
        waiting = [pool.submit(translate, client, "es") for _ in range(2)]
        server.wait_for_calls(2)
        assert translate(client, "de") == text
        mirror.open.set()
        for call in waiting:
            with pytest.raises(livebeam.ModelFailedError, match=r"firefox/en-es .* cannot fetch"):
                call.result()
        assert server.metric("model_events_total", event="failed") == 1
        mirror.cuts = False
        assert translate(client, "es") == text


def test_a_foreign_file_with_the_right_hash_fails_only_its_own_calls(
    serve, mirror, seeded_pair, tmp_path
):
    foreign = shutil.copytree(seeded_pair, tmp_path / "foreign")
    next(foreign.glob("*.bin")).write_bytes(b"GGUF" * 99)
    mirror.publish("en-pl", foreign)
    with serve("--model=firefox") as (_, client):
        with pytest.raises(livebeam.ModelFailedError, match="not one of Firefox's models"):
            translate(client, "pl")
        assert translate(client, "de")


def test_a_process_that_dies_is_replaced_and_spares_the_others(serve):
    own = "--model=tests.models.copying:IntoEnglish"
    with serve(own, "--model=firefox") as (server, client):
        text = translate(client, "de")
        for module, died in (("shared_worker", 1), ("engine.worker", 2)):
            server.children(module)[0].kill()
            wait_until(lambda n=died: server.metric("model_events_total", event="died") == n)
            assert translate(client, "en", "le chat", "fr") == "the cat"
            assert translate(client, "de") == text


def test_named_models_come_and_go_too(serve, tmp_path):
    models = [f"--model={to}={tiny.save_marian(tmp_path / to, 'en', to)}" for to in TARGETS[:3]]
    own = "--model=en=tests.models.copying:IntoEnglish"
    with serve(*models, own, ROOM_FOR_TWO, "--precision=float32") as (server, client):
        assert not loaded(client) and client.describe().models[1].language_pairs
        assert len({translate(client, target) for target in TARGETS[:3]}) == 1
        assert loaded(client) == ["es", "fi"] and len(server.children()) == 1
        assert translate(client, "en", "le chat", "fr") == "the cat"
        assert loaded(client) == ["en"] and len(server.children()) == 2
        translate(client, "de")
        wait_until(lambda: len(server.children()) == 1)


def test_loads_and_drops_leave_no_file_or_thread_open(serve):
    def held():
        processes = psutil.Process(server.process.pid), *server.children()
        return processes[0].num_fds(), processes[1].num_fds(), processes[1].num_threads()

    with serve("--model=firefox", "--model-memory-mb=1") as (server, client):
        translate(client, "de")
        before = held()
        for target in TARGETS * 5:
            translate(client, target)
        assert server.metric("model_events_total", event="dropped") == 19
        wait_until(lambda: all(map(int.__le__, held(), before)))


def test_without_its_catalogue_a_server_has_the_pairs_on_disk_or_does_not_start(serve, mirror):
    whole, mirror.catalog = mirror.catalog, None
    with starting("--model=firefox") as server:
        assert server.process.wait(PATIENCE) == 1
        assert "is not a catalogue" in server.log_path.read_text()
    mirror.catalog = whole
    with serve("--model=firefox/en-fi") as (_, client):
        text = translate(client, "fi")
    with serve("--model=firefox", f"--firefox-catalog={mirror.url}.old") as (_, client):
        assert translate(client, "fi") == text
        with pytest.raises(livebeam.UnknownLanguageError, match=r"out of reach.*404"):
            translate(client, "de")
