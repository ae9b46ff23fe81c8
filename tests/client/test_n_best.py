"""Varied hypotheses, their rows and their trace, as the commands show them."""

import json
import re
from pathlib import Path

import pytest

from livebeam.commands.n_best import moses_rows
from livebeam.v1.decoding_pb2 import Result
from tests.servers import running_server

HOUSE = "The house is small."
TRACE = """\
step  fate     p(token)   p(all)    score  hypothesis
   1  kept          0.4      0.4   -0.916  [the]
      kept         0.35     0.35   -1.050  [a]
      dropped      0.25     0.25   -1.386  [it]
   2  kept          0.6     0.21   -1.561  a [bird]
      kept          0.4     0.16   -1.833  the [cat]
"""


@pytest.fixture
def translate(command, server_address):
    return lambda *more: command("translate", "--to", "de", "--server", server_address, *more)


@pytest.fixture(scope="module")
def table():
    with running_server("--model", Path(__file__).parents[2] / "examples/next_words.csv") as server:
        yield "translate", "--server", server.address


def test_the_seed_that_the_server_chose_gives_the_same_samples_in_a_file(translate, tmp_path):
    flags = "--temperature", 1.2, "--n-best", 3, "--max-tokens", 8
    first = translate(*flags, HOUSE)
    seed = re.search(r"sampled with --seed (\d+)", first.err)[1]
    (path := tmp_path / "lines").write_text(f"{HOUSE}\nIt is old.\n")
    again = translate(*flags, "--seed", seed, "-i", path)
    assert first.out.count("\n") == 3 and again.out.startswith(first.out)
    assert "sampled with" not in again.err


@pytest.mark.parametrize("flags", ["--temperature 0.8 --seed 1", "--beam-groups 4"])
def test_varied_hypotheses_keep_numbers_links_and_tags(translate, flags):
    text = "Ms Nguyễn paid <b>1,250</b> euros at https://example.org/a."
    ran = translate(*flags.split(), "--n-best", 4, "--input-format", "html", text)
    texts = [row.split("\t")[-1] for row in ran.out.splitlines()]
    assert ran.code == 0 and len(set(texts)) > 1
    for kept in ("Nguyễn", "250", "<b>", "https://example.org/a"):
        assert all(kept in one for one in texts)


def test_long_rows_have_the_log_probability_and_the_token_count(translate, client):
    ran = translate("--n-best", 2, "--n-best-format", "long", HOUSE)
    found = client.translate(HOUSE, target_language="de", n_best=2).results[0].hypotheses
    assert ran.out.splitlines() == [
        f"1\t1\t{rank}\t{one.score:.4f}\t{one.log_probability:.4f}\t{len(one.tokens)}\t{one.text}"
        for rank, one in enumerate(found, 1)
    ]


def test_moses_rows_are_numbered_by_line_and_hold_whole_lines(translate, tmp_path):
    text = f"{HOUSE} It is old.\n\nThank you.\n"
    (path := tmp_path / "lines").write_text(text)
    flags = "--n-best", 2, "--n-best-format", "moses"
    rows = [row.split(" ||| ") for row in translate(*flags, "-i", path).out.splitlines()]
    assert [row[0] for row in rows] == ["0", "0", "1", "2", "2"]
    assert [rows[at][1] for at in (0, 2, 3)] == translate("-i", path).out.splitlines()
    assert translate(*flags, text).out.splitlines()[:2] == [" ||| ".join(r) for r in rows[:2]]


def test_a_moses_row_adds_up_its_segments_and_escapes_the_separator():
    def result(start, end, *texts):
        own = [{"text": t, "score": -1, "log_probability": -2, "tokens": [{}, {}]} for t in texts]
        return Result(segment={"start": start, "end": end}, hypotheses=own)

    assert moses_rows([result(0, 2, "好。", "a ||| b"), result(2, 4, "是。")], 3).splitlines() == [
        "2 ||| 好。是。 ||| logprob= -4.0000 tokens= 4 ||| -1.0000",
        "2 ||| a &#124;&#124;&#124; b 是。 ||| logprob= -4.0000 tokens= 4 ||| -1.0000",
    ]


def test_it_says_when_pruning_leaves_fewer(command, table, tmp_path):
    (path := tmp_path / "lines").write_text("a\n\nb\nc\n")
    ran = command(*table, "--n-best", 2, "--margin", 0.01, "--strict", "-i", path)
    first, total = ran.err.splitlines()
    assert ran.code == 0
    assert "line 1: warning: only 1 of 2 hypotheses: pruning dropped the others" in first
    assert "3 of 3 segments have fewer" in total
    assert not command(*table, "--n-best", 2, "-i", path).err


def test_a_trace_in_a_pipe_names_the_end_token(command, table, tmp_path):
    ran = command(*table, "--detail", "trace", "go")
    assert ran.out.startswith(TRACE) and ran.out.endswith("\n\na bird sings\n")
    assert "dropped       0.3    0.048   -3.037  the cat [<end>]\n" in ran.out
    assert "finished        1    0.189   -1.666  a bird sings [<end>]\n" in ran.out
    (path := tmp_path / "lines").write_text("go\non\n")
    assert command(*table, "--detail", "trace", "-i", path).out == 2 * ran.out
    first = command(*table, "--detail", "trace", "--json", "go").out.splitlines()[0]
    assert not json.loads(first)["trace"][0]["candidates"][0]["isEnd"]


def test_a_trace_on_a_narrow_terminal_has_a_row_for_each_candidate(terminal, table):
    shown = terminal(*table, "--detail", "trace", "go", columns=58)
    assert shown.wait_for_exit() == 0
    assert shown.lines[:6] == TRACE.splitlines()
    assert "   4  finished        1    0.189   -1.666  … sings [<end>]" in shown.lines
    assert shown.lines[-1] == "a bird sings"
