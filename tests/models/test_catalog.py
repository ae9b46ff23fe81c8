"""Fetching Firefox's pairs from a catalogue on loopback."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from livebeam.cli import main
from livebeam_server.common.errors import StartupError
from livebeam_server.models.checkpoint import catalog
from livebeam_server.models.checkpoint.catalog import fetch_pair, pairs_on_disk, read_catalog
from livebeam_server.planning.registry import _PAIR_CARD
from tests.models.tiny import loaded_from
from tests.models.tiny_firefox import save_firefox

QUICK = ["--threads=1", "--max-tokens=4"]


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


@pytest.mark.parametrize("split", [False, True])
def test_a_pair_is_fetched_once_and_loads(mirror, tmp_path, split):
    mirror.publish("en-zh_hant", save_firefox(tmp_path / "pair", split=split))
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(fetch_pair, ["en-zh_hant"] * 3, [""] * 3))
    assert sum(path.endswith(".bin.gz") for path in mirror.asked) == 1
    mirror.asked.clear()
    assert fetch_pair("en-zh_hant", "") == folder and not mirror.asked
    card = loaded_from(folder).card
    assert list(card.prompts) == [("en", "zh-Hant")]
    own = ("start_token", "raw_prompt", "prompts", "banned_sequences", "comfortable_source_tokens")
    assert replace(_PAIR_CARD, **{name: getattr(card, name) for name in own}) == card


def test_only_released_models_are_listed_and_the_best_of_each_pair(mirror, seeded_pair):
    for status, size in [("Nightly", 9), ("Release", 2), ("Release Desktop", 3), (None, 9)]:
        mirror.publish("en-de", seeded_pair, status)["files"]["model"]["uncompressedSize"] = size
    mirror.publish("en-de", seeded_pair, "Release Android")
    mirror.publish("en-fi", seeded_pair, "Nightly")
    assert [(one.pair, one.size) for one in read_catalog("")] == [("en-de", 3)]
    with pytest.raises(StartupError, match="no released model for en-fi"):
        fetch_pair("en-fi", "")


def test_a_plain_copy_of_the_catalogue_stands_for_files_beside_it(mirror, seeded_pair):
    mirror.publish("en-de", seeded_pair)
    own = mirror.catalog["baseUrl"]
    mirror.catalog["baseUrl"] = catalog._MOZILLA
    (release,) = read_catalog("")
    assert all(url.startswith(f"{own}/models/en-de/") for _, url in release.urls)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("cut", "broke off|IncompleteRead"),
        ("missing", "404"),
        ("a web page", "Not a gzipped file"),
        ("flipped", "CRC check failed"),
        ("other content", "SHA-256"),
        ("shorter", "the catalogue says"),
        ("endless", "more than"),
        ("cut vocabulary", "broke off"),
    ],
)
def test_a_bad_download_leaves_nothing_and_can_be_tried_again(
    mirror, seeded_pair, tmp_path, fault, said
):
    files = mirror.publish("en-de", seeded_pair)["files"]
    path = files["vocab" if "vocabulary" in fault else "model"]["path"]
    good = mirror.files.pop(path)
    data = gzip.decompress(good)
    bad = {
        "cut": good,
        "a web page": b"<html>Please log in</html>",
        "flipped": good[:999] + bytes([good[999] ^ 1]) + good[1000:],
        "other content": gzip.compress(data[::-1]),
        "shorter": gzip.compress(data[:-1]),
        "endless": gzip.compress(data * 9),
        "cut vocabulary": good[:-20],
    }
    mirror.cuts = fault == "cut"
    mirror.files |= {path: bad[fault]} if fault in bad else {}
    with pytest.raises(StartupError, match=said):
        fetch_pair("en-de", "")
    assert not files_under(tmp_path) and not pairs_on_disk()
    mirror.cuts, mirror.files[path] = False, good
    assert len(files_under(fetch_pair("en-de", ""))) == 3


def test_a_pair_that_was_damaged_on_disk_is_fetched_again(mirror, seeded_pair):
    mirror.publish("en-de", seeded_pair)
    (model,) = fetch_pair("en-de", "").glob("*.bin")
    good = model.read_bytes()
    model.write_bytes(good[:-1] + b"x")
    fetch_pair("en-de", "")
    assert model.read_bytes() == good


@pytest.mark.parametrize(
    "change",
    [
        lambda entry: entry.update(sourceLanguage="../../x"),
        lambda entry: entry["files"]["vocab"].update(path="../../vocab.spm.gz"),
        lambda entry: entry["files"]["vocab"].update(path="/vocab.spm.gz"),
        lambda entry: entry["files"]["model"].pop("uncompressedHash"),
        lambda entry: entry.update(files=None),
    ],
)
def test_a_bad_entry_is_left_out_alone(mirror, seeded_pair, change, caplog):
    change(mirror.publish("en-de", seeded_pair))
    mirror.publish("de-en", seeded_pair)
    assert [one.pair for one in read_catalog("")] == ["de-en"] and "left out" in caplog.text


@pytest.mark.parametrize("body", [[], {"models": {}}, {"baseUrl": "x", "models": []}])
def test_another_file_is_no_catalogue(mirror, body):
    mirror.catalog = body
    with pytest.raises(StartupError, match="is not a catalogue"):
        read_catalog("")


def test_a_command_takes_other_pairs_from_the_catalogue_and_then_needs_no_network(
    mirror, seeded_pair, capfd
):
    for pair in ("de-en", "en-es", "en-fi"):
        mirror.publish(pair, seeded_pair)
    command = ["translate", "--to=es", *QUICK, "Das Haus ist klein und sehr alt."]
    assert main(command) == 0
    out, err = capfd.readouterr()
    assert "fetching firefox/de-en" in err and "detected de" in err
    assert "firefox/de-en, then firefox/en-es" in err
    assert [one.pair for one in pairs_on_disk()] == ["de-en", "en-es"]
    mirror.asked.clear()
    assert (main(command), capfd.readouterr().out, mirror.asked) == (0, out, [])

    mirror.catalog = None
    assert main(["translate", "--to=fi", *QUICK, "Hello."]) != 0
    assert "catalogue is out of reach" in capfd.readouterr().err


def test_a_command_keeps_t5_small_for_its_own_pairs(mirror, seeded_pair, monkeypatch, capfd):
    for pair in ("en-de", "fr-en"):
        mirror.publish(pair, seeded_pair)
    command = ["translate", "--to=de", "--threads=1", "--precision=float32"]
    assert main([*command, "The house is small."]) == 0
    assert (capfd.readouterr().out, mirror.asked) == ("Das Haus ist klein.\n", [])
    assert main([*command, "--max-tokens=4", "Je voudrais un café, s'il vous plaît."]) == 0
    assert "firefox/fr-en, then google-t5/t5-small" in capfd.readouterr().err


def test_the_models_command_fetches_ahead_and_lists_the_catalogue(mirror, seeded_pair, capfd):
    for pair in ("de-en", "fi-en", "en-de", "en-fi"):
        mirror.publish(pair, seeded_pair)
    assert main(["models", "--model=firefox/en-fi", "--threads=1"]) == 0
    assert main(["models", "--model=firefox", "--threads=1"]) == 0
    listed = " ".join(capfd.readouterr().out.split())
    assert "de fi -> en languages en -> de fi on disk firefox/en-fi loaded none" in listed
