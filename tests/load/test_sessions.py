"""Sessions at speaking pace, their delays, and the search for the highest load."""

import json
from itertools import pairwise

import pytest

from livebeam.commands.load.runs import MAX_SIZE, next_size
from livebeam.load_testing.delays import (
    Reached,
    TimedUpdate,
    TimedWord,
    progress_delays,
    transcript_delays,
)
from livebeam.load_testing.workload import Talk, words_of
from tests.caption.sounds import save, tone


def test_a_word_is_shown_when_the_display_first_has_it_at_its_place():
    updates = [
        TimedUpdate(1, [], " we sold"),
        TimedUpdate(2, [], " We cars fifteen"),
        TimedUpdate(3, [TimedWord("We", 0.5)], " sold fifty cars,"),
        TimedUpdate(5, [TimedWord("sold", 1), TimedWord("—", 1), TimedWord("fifty", 2)], " carts"),
        TimedUpdate(6, [TimedWord("cars.", 2.5), TimedWord("Bye", 4)]),
    ]
    assert list(transcript_delays(updates)) == [
        ("We", 0.5, 2.5),
        ("sold", 0, 4),
        ("fifty", 1, 3),
        ("cars.", 0.5, 3.5),
        ("Bye", 2, 2),
    ]


def test_words_without_spaces_have_their_places_too():
    updates = [
        TimedUpdate(1, [], "今天下"),
        TimedUpdate(2, [], "今天下雨"),
        TimedUpdate(4, [TimedWord("今天", 0.5), TimedWord("下雨。", 1)]),
    ]
    assert [word.shown for word in transcript_delays(updates)] == [0.5, 1]


def test_a_translation_is_judged_by_the_positions_that_it_states():
    words = [Reached(1, 2), Reached(2, 7), Reached(3, 13), Reached(4, 20)]
    progress = [Reached(1.5, 2), Reached(2.5, 6), Reached(5, 13), Reached(9, 19)]
    assert list(progress_delays(words, progress)) == [0.5, 3, 2, 5]


def test_speakers_start_apart_in_time_and_place():
    talk = Talk(words_of(["a  b", "c 今天下雨。"]), {}, duration=4, words_per_minute=60)
    assert list(talk.part(1, 2)) == [(1, " c"), (2, " 今天"), (3, "下雨。"), (4, " a")]
    assert all(0 < one < two < 2 for one, two in pairwise(talk.starts(5)))


def search(start, capacity, whole):
    passed, failed, size = [], [], start
    while size is not None:
        (passed if size <= capacity else failed).append(size)
        size = next_size(passed, failed, whole=whole)
    return max(passed, default=None), len(passed + failed)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("start", [1, 3, 20])
def test_the_search_comes_within_a_tenth_in_few_trials(start, whole):
    for capacity in range(1, 100):
        best, trials = search(start, capacity, whole)
        assert capacity / 1.1 <= best <= capacity
        assert trials <= 11
    assert search(start, 0, whole)[0] is None
    assert search(start, 1e9, whole)[0] == MAX_SIZE


@pytest.fixture
def load(command, listener, sources):
    def run(flags, path=None):
        path = path or sources("a b.", "c d.")
        return command("load", "--server", listener.address, "-i", path, *flags.split())

    return run


def test_text_sessions(load, listener, tmp_path):
    flags = "--sessions 2 --to de --to fr --caution 1 --duration 0.3 --words-per-minute 600"
    ran = load(f"{flags} --beam-width 2 --json --plot {tmp_path}/delays.svg")
    (run,) = json.loads(ran.out)["runs"]
    assert sorted(listener.inputs[1:]) == [[" a", " b.", " c"], [" c", " d.", " a"]]
    start = listener.starts[-1]
    assert (start.session.target_languages, start.session.caution) == (["de", "fr"], 1)
    assert (ran.code, start.search.beam_width, run["completed"], run["words"]) == (0, 2, 2, 6)
    shown, settled = run["translation_shown_ms"], run["translation_settled_ms"]
    assert (shown["count"], settled["count"], run["transcript_shown_ms"]["count"]) == (12, 12, 0)
    assert settled["mean"] >= 66  # two words in three wait 100 ms for the next
    assert 0 < shown["mean"] < settled["mean"]
    assert "Time to settled translation" in (tmp_path / "delays.svg").read_text()


def test_audio_sessions(load, listener, tmp_path):
    path = save(tmp_path / "talk.wav", tone(0.3))
    ran = load("--sessions 1 --audio --to de --duration 1 --json", path)
    (run,) = json.loads(ran.out)["runs"]
    assert listener.heard == tone(1)
    for track in ("transcript", "translation"):
        assert run[f"{track}_settled_ms"]["count"] == run["words"] == 2
        assert run[f"{track}_settled_ms"]["max"] >= 500
        assert 0 < run[f"{track}_shown_ms"]["mean"] < run[f"{track}_settled_ms"]["mean"]


def test_silence_measures_nothing(load, tmp_path):
    ran = load("--sessions 1 --audio --duration 0.1", save(tmp_path / "a.wav", bytes(100)))
    assert ran.code == 1
    assert "no speech was found" in ran.err


def test_the_search_counts_a_refusal_as_too_much(load, listener):
    listener.max_sessions = 1
    flags = "--to de --duration 0.5 --words-per-minute 600 --sessions 2 --find-max"
    ran = load(f"{flags} --fail-above translation_shown_ms.p95=1e5")
    assert ran.code == 0
    assert ran.out.endswith("highest load within the thresholds: 1 session\n")
    assert ["BUSY", "2", "sessions", "1"] in map(str.split, ran.out.splitlines())
    assert "too few samples: translation_shown_ms has 5, and p95 needs 100;" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sessions 1", "needs --to for a text, or --audio"),
        ("--sessions 1 --audio", "sources.txt"),
        ("--sessions 1 --to de --requests 5", "--requests is for requests"),
        ("--sessions 1 --to de --prefix Das", "--prefix is for requests"),
        ("--sessions 1 --to de --beam-width 1 4", "only one --beam-width"),
        ("--sessions 1 --to de --fail-above end_ms.p95=1", "transcript_shown_ms"),
        ("--caution 0", "--caution needs --sessions"),
        ("--find-max", "--find-max needs limits"),
        ("--find-max --fail-below completed=1", "--find-max needs limits"),
        ("--find-max --fail-above failed=0 --rate 1 2", "from one load"),
        ("--find-max --fail-above failed=0 --requests 9", "takes --duration"),
    ],
)
def test_flags_that_do_not_go_together(load, listener, flags, message):
    ran = load(flags)
    assert (ran.code, listener.starts) == (2, [])
    assert message in ran.err
