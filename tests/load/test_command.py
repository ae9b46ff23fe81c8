import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from livebeam.load_testing.workload import Rate
from tests.client.scripted import PATIENCE
from tests.servers import running_server, wait_until


@pytest.fixture
def load(command, echo, sources):
    """Runs `livebeam load` on these lines, against the echo server unless flags name another."""

    def run(lines, flags):
        return command("load", "--server", echo.address, "-i", sources(*lines), *flags.split())

    return run


@pytest.fixture
def measure(load):
    """The JSON of a single run that passes."""

    def run(lines, flags):
        ran = load(lines, f"{flags} --json")
        assert ran.code == 0, ran.err
        (figures,) = json.loads(ran.out)["runs"]
        return figures

    return run


def samples(run):
    names = ("first_update", "first_settled", "between_updates", "end")
    return [run[f"{name}_ms"]["count"] for name in names]


def test_counts_and_rates(measure, echo):
    run = measure(["a b", " ", "c d e"], "--requests 5")
    assert echo.texts == ["a b", "c d e", "a b", "c d e", "a b"]
    assert (run["sent"], run["completed"], run["failed"]) == (5, 5, 0)
    for unit, count in {"requests": 5, "segments": 5, "tokens": 12, "updates": 22}.items():
        assert run[f"{unit}_per_second"] * run["seconds"] == pytest.approx(count)
    assert samples(run) == [5, 5, 17, 5]


def test_the_latencies_of_a_request_add_up(measure):
    run = measure(["a b"], "--requests 1")
    first, end = run["first_update_ms"]["p50"], run["end_ms"]["p50"]
    assert 0 < first < run["first_settled_ms"]["p50"] < end <= 1000 * run["seconds"]
    assert first + 3 * run["between_updates_ms"]["mean"] == pytest.approx(end)


@pytest.mark.parametrize("flags", ["--concurrency 4", "--rate 1000"])
def test_requests_are_open_side_by_side(measure, echo, flags):
    echo.barrier = threading.Barrier(4)
    assert measure(["meet"], f"{flags} --requests 8")["completed"] == 8


def test_a_closed_loop_opens_no_more_than_its_streams(measure):
    run = measure(["hold"] * 3 + ["a"], "--concurrency 3 --requests 4 --timeout 1")
    # The fourth had to wait for one of the first three to time out.
    assert run["errors"] == {"DEADLINE_EXCEEDED": 3}
    assert run["seconds"] >= 0.99 + run["end_ms"]["max"] / 1000


def test_latency_counts_from_the_scheduled_time(load, monkeypatch):
    monkeypatch.setattr(Rate, "arrivals", lambda *_: iter([-100.0] * 3))
    ran = load(["a"], "--rate 1 --requests 3 --json")
    (run,) = json.loads(ran.out)["runs"]
    assert min(run["first_update_ms"]["p50"], run["end_ms"]["p50"]) > 100_000
    assert run["generator_limited"]
    assert "the load generator may be the bottleneck" in ran.err


def test_a_duration_ends_the_arrivals(measure, monkeypatch):
    monkeypatch.setattr(Rate, "arrivals", lambda *_: iter([0.0, 0.1, 0.21, 0.22]))
    run = measure(["a"], "--rate 1 --duration 0.2")
    assert run["completed"] == 2
    assert run["seconds"] >= 0.2


def test_a_duration_ends_the_streams_and_lets_their_requests_finish(measure, echo):
    run = measure(["a"], "--concurrency 2 --duration 0.2 --requests 100000")
    assert run["sent"] == run["completed"] == len(echo.requests) < 100_000
    assert run["seconds"] >= 0.2


def test_the_warmup_is_sent_and_not_counted(measure, echo):
    run = measure(["a", "b", "c", "d", "busy"], "--requests 2 --warmup-requests 3")
    assert echo.texts == ["busy", "d", "c", "a", "b"]
    assert (run["sent"], run["failed"], samples(run)) == (2, 0, [2, 2, 4, 2])


def test_options_and_mixed_widths_reach_the_server(load, echo):
    ran = load(["a"], "--requests 6 --beam-width 1 4 4 --to de --update-interval-ms 7 --json")
    assert Counter(request.search.beam_width for request in echo.requests) == {1: 2, 4: 4}
    assert {(r.text_options.target_language, r.update_interval_ms) for r in echo.requests} == {
        ("de", 7)
    }
    workload = json.loads(ran.out)["workload"]
    assert workload["options"] == {"target_language": "de", "update_interval_ms": 7}
    assert (workload["sources"], workload["beam_widths"]) == (1, [1, 4, 4])


def test_cancelling_clients_leave_the_server(measure, echo):
    run = measure(["hold on", "a"], "--requests 4 --cancel-share 0.5 --cancel-after-updates 3")
    assert (run["completed"], run["cancelled"], run["failed"]) == (2, 2, 0)
    assert samples(run) == [4, 4, 8, 2]
    assert [gone.wait(PATIENCE / 3) for gone in echo.held] == [True, True]


def test_slow_readers_pause_and_stay_out_of_the_latencies(measure):
    run = measure(["a b"], "--requests 2 --slow-share 0.5 --slow-pause-ms 50")
    assert (run["completed"], samples(run)) == (2, [1, 1, 3, 1])
    assert run["seconds"] >= 4 * 0.049


def test_failures_are_counted_by_status_and_never_retried(load, echo):
    ran = load(["busy", "down", "busy again", "a"], "--requests 4 --json")
    assert echo.texts == ["busy", "down", "busy again", "a"]
    (run,) = json.loads(ran.out)["runs"]
    assert run["errors"] == {"RESOURCE_EXHAUSTED": 2, "UNAVAILABLE": 1}
    assert run["errors_by_reason"] == {"BUSY": 2, "UNAVAILABLE": 1}
    assert (ran.code, run["failed_share"], run["end_ms"]["count"]) == (0, 0.75, 1)
    assert "2 failed with RESOURCE_EXHAUSTED (BUSY), the first: as scripted" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--requests 2", "every request failed"), ("--rate 1e-9 --duration 0.01", "no request")],
)
def test_a_run_that_measures_nothing_fails(load, flags, message):
    ran = load(["busy"], flags)
    assert ran.code == 1
    assert message in ran.err


def test_thresholds_decide_the_exit_code(load):
    flags = "--requests 2 --json --fail-above failed=1 --fail-below completed="
    assert load(["a", "busy"], f"{flags}1").code == 0
    ran = load(["a", "busy"], f"{flags}2")
    assert ran.code == 1
    assert "error: at 1 stream, completed is 1, below its threshold of 2" in ran.err
    assert json.loads(ran.out)["runs"][0]["missed_thresholds"] == [
        {"figure": "completed", "fails": "below", "limit": 2, "value": 1}
    ]


def test_the_highest_rate_is_found(load, monkeypatch):
    monkeypatch.setattr(Rate, "arrivals", lambda rate, _: iter([0.0] * int(rate.per_second)))
    ran = load(["a"], "--rate 2 --find-max --fail-above sent=5 --json")
    report = json.loads(ran.out)
    assert [run["rate"] for run in report["runs"]] == [2, 4, 5.66, 6.17, 6.73, 8]
    assert (ran.code, report["max_load"]) == (0, 5.66)


def test_a_search_fails_if_no_load_passes(load):
    ran = load(["busy"], "--concurrency 2 --duration 0.01 --find-max --fail-above failed=0 --json")
    assert (ran.code, json.loads(ran.out)["max_load"]) == (1, None)
    assert "error: at 1 stream, every request failed" in ran.err


def test_a_sweep_gives_a_row_for_each_load_and_a_plot(load, echo, tmp_path):
    ran = load(["a"], f"--concurrency 1 3 --requests 3 --plot {tmp_path}/latency.svg")
    rows = [line.split() for line in ran.out.splitlines()[1:3]]
    assert [(row[0], row[3]) for row in rows] == [("1", "3"), ("3", "3")]
    assert len(echo.requests) == 6
    assert "Time to first settled text" in (tmp_path / "latency.svg").read_text()


def test_ctrl_c_reports_what_was_measured(echo, sources):
    flags = ["--server", echo.address, "-i", sources("a", "hold"), "--concurrency", "1", "2"]
    with subprocess.Popen(
        [sys.executable, "-m", "livebeam", "load", *flags, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: "hold" in echo.texts)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=PATIENCE)
    (run,) = json.loads(out)["runs"]
    assert (process.returncode, run["interrupted"]) == (130, True)
    assert (run["sent"], run["completed"]) == (2, 1)
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--concurrency 0", "--concurrency: must be a whole number from 1"),
        ("--concurrency 1,4", "lists take spaces"),
        ("--rate nan", "--rate: must be a number above 0"),
        ("--duration inf", "--duration: must be a number above 0"),
        ("--rate 1 --concurrency 1", "not allowed with"),
        ("--cancel-share 10", "from 0 to 1"),
        ("--cancel-share 0.6 --slow-share 0.6", "add up to more than 1"),
        ("--fail-above end_ms.p95", "must be FIGURE=NUMBER"),
        ("--fail-above end_ms.p90=5", "there is no figure 'end_ms.p90'"),
        ("--fail-above failed_share=5", "from 0 to 1"),
        ("--plot latency.txt", "--plot must end in .png"),
        ("--plot no/such/latency.png", "its folder does not exist"),
    ],
)
def test_bad_flags_are_refused_before_any_load(load, echo, flags, message):
    ran = load(["a"], f"--requests 1 {flags}")
    assert (ran.code, ran.out, echo.texts) == (2, "", [])
    assert message in ran.err


def test_a_plot_without_matplotlib_says_what_to_install(load, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    ran = load(["a"], f"--requests 1 --plot {tmp_path}/latency.png")
    assert ran.code == 2
    assert "pip install matplotlib" in ran.err


def test_a_blank_file_is_refused(load):
    ran = load(["", " "], "--requests 1")
    assert ran.code == 2
    assert "sources.txt has no text to send" in ran.err


def test_a_server_that_is_not_there(load, tmp_path):
    ran = load(["a"], f"--requests 1 --server unix:{tmp_path}/s")
    assert (ran.code, ran.out) == (3, "")
    assert "cannot reach a server" in ran.err


def test_a_real_server_is_measured(measure, server_address, client):
    text = "It rains. We stay in."
    results = client.translate(text, target_language="de", beam_width=2).results
    run = measure([text], f"--server {server_address} --to de --beam-width 2 --requests 2")
    assert run["segments_per_second"] * run["seconds"] == pytest.approx(4)
    tokens = 2 * sum(result.output_token_count for result in results)
    assert run["tokens_per_second"] * run["seconds"] == pytest.approx(tokens)


@pytest.mark.parametrize(
    ("flags", "message"), [("--to xx", "xx"), ("--to de --beam-width 2 9999", "--beam-width")]
)
def test_options_that_the_server_rejects_stop_the_test(load, server_address, flags, message):
    ran = load(["Hello."], f"--server {server_address} --requests 1 {flags}")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_a_full_server_refuses(measure):
    with running_server("--max-requests", 2) as server:
        run = measure(
            ["Hello."],
            f"--server {server.address} --to de --beam-width 1 --min-tokens 40 --max-tokens 40 "
            "--concurrency 5 --requests 5",
        )
    assert (run["completed"], run["errors"]) == (2, {"RESOURCE_EXHAUSTED": 3})
