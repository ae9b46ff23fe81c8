"""A file of next-word probabilities as a model."""

import math
from pathlib import Path

import pytest

from livebeam_server.common.errors import StartupError
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.models.custom.table import read_table
from tests.engines import run, text_with

EXAMPLE = Path(__file__).parents[2] / "examples" / "next_words.csv"
HEADER = "after,next,probability\n"


def found(path, **options):
    loaded = load(EngineSettings(str(path), "float32", 1, 1 << 24, 256))
    (result,), _ = run(loaded, [text_with("go", None, **loaded.card.defaults | options)])
    return [(one.text, round(math.exp(one.log_prob), 5)) for one in result.hypotheses]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return str(path)

    return save


def test_greedy_beam_and_exhaustive_search_differ_on_the_example():
    assert found(EXAMPLE, beam_width=1) == [("the cat sleeps", 0.112)]
    assert found(EXAMPLE) == [("a bird sings", 0.189)]
    assert found(EXAMPLE, exhaustive=True) == [("it rains", 0.225)]
    assert found(EXAMPLE, prefix="the dog") == [("the dog", 0.14)]


def test_the_longest_context_decides(saved):
    rows = "<start>,a,1\na,a,1\n<start> a a,b,1\nb,a,1\nb a,<end>,1\n"
    assert found(saved(HEADER + rows)) == [("a a b a", 1)]


def test_other_words_keep_their_share_and_are_never_chosen(saved):
    rows = "<start>,a,0.1\n<start>,<other>,0.9\n*,<end>,1\n"
    assert found(saved(HEADER + rows), n_best=2) == [("a", 0.1)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "My table;;\r\n\r\nAfter;Next;Probability\r\n<s>;ä;0,25\r\n;;\r\n<s>;</s>;75 %",
            "utf-8-sig",
        ),
        ("note\tprobability\tnext\tafter\r\t1/4\ta\u0308\t<START>\rx\t3/4\t<eos>\t<bos>", "utf-16"),
        (
            HEADER + '# a comment, with, some, commas\n<start>, "ä", .25,\n<start>,<end>,7.5E-1',
            "utf-8",
        ),
    ],
)
def test_it_is_read_as_people_save_it(saved, text, encoding):
    assert read_table(saved(text, encoding)) == {("<start>",): {"ä": 0.25, "<end>": 0.75}}


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("", "no row says what follows '<start>'"),
        ("<start>,a,1\na,b,1\n", "no row says what follows 'a b'"),
        ("<start>,a,0.9\n", "line 2: the probabilities after '<start>' add up to 0.9, not 1; give"),
        ("<start>,a,0.5\n<start>,a,0.5\n", "line 3: 'a' after '<start>' has a row already"),
        ("<start>,cat,1\nCat,<end>,1\n", "line 3: no row has 'Cat' as its next word"),
        ("<start>,a,0,5\n", "line 2: has more cells than the header"),
        ("<start>,a,nan\n", "line 2: 'nan' is not a probability"),
        ("<start>,a,40\n", "line 2: '40' is not a probability"),
        ("<start>,a b,1\n", "line 2: `next` must be one word"),
        (",a,1\n", "line 2: `after` is empty"),
        ("<end>,a,1\n", "line 2: nothing comes before <start>, or after <end>"),
        ("<start>,<other>,1\n", "line 2: only <other> can follow"),
    ],
)
def test_a_fault_is_named(saved, rows, says):
    with pytest.raises(StartupError, match=says):
        found(saved(HEADER + rows))


def test_a_file_that_is_no_table_is_refused(saved, tmp_path):
    with pytest.raises(StartupError, match="needs a header row"):
        found(saved("<start>,a,1\n"))
    with pytest.raises(StartupError, match="is not UTF-8"):
        found(saved(HEADER + "<start>,ä,1\n", "cp1252"))
    with pytest.raises(StartupError, match=r"cannot read .*absent\.csv"):
        found(tmp_path / "absent.csv")
