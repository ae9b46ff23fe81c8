"""--resume knows what it continues. The scripted server answers in capitals."""

from pathlib import Path

import pytest

STOP = "fail UNAVAILABLE"


@pytest.fixture
def translate(command, scripted, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(lines, flags=""):
        scripted.requests.clear()
        Path("in").write_text("".join(f"{line}\n" for line in lines))
        server = "--server", scripted.address, "--retries=0"
        return command("translate", "-i", "in", "-o", "out", *server, *flags.split())

    return run


def output():
    return Path("out").read_text().split("\n")[:-1]


@pytest.mark.parametrize("last", [STOP, "c"], ids=["stopped", "finished"])
def test_it_goes_on_where_the_lines_that_are_done_are_the_same(translate, scripted, last):
    translate(["a", "b", last], "--to de")
    assert translate(["a", "b", "c", "d"], "--to de --resume --concurrency 1") == (0, "", "")
    assert output() == ["A", "B", "C", "D"]
    assert not {"a", "b"} & {request.texts[0] for request in scripted.requests}
    assert {path.name for path in Path().iterdir()} == {"in", "out"}


@pytest.mark.parametrize("last", [STOP, "c"], ids=["stopped", "finished"])
@pytest.mark.parametrize(
    ("lines", "flags", "cause"),
    [
        ("new a b c", "--to de", "changed at line 1"),
        ("a c d e", "--to de", "changed at line 2"),
        ("a", "--to de", "more lines than the input"),
        ("a b c d", "--to fr", "--to is not as it was"),
        ("a b c d", "", "--to is not as it was"),
        ("a b c d", "--to de --model other", "--model is not as it was"),
        ("a b c d", "--to de --paragraphs", "--paragraphs is not as it was"),
        ("a b c d", "--to de --input-format html", "is not as it was"),
    ],
)
def test_it_refuses_another_input_or_other_options(translate, last, lines, flags, cause):
    translate(["a", "b", last], "--to de")
    before = output()
    ran = translate(lines.split(), f"{flags} --resume")
    assert (ran.code, output()) == (2, before) and cause in ran.err


def test_the_record_travels_with_an_unfinished_output(translate, tmp_path):
    translate(["a", "b", STOP], "--to de")
    (tmp_path / "work").rename(tmp_path / "moved")
    assert translate(["a", "b", "c"], "--to fr --resume").code == 2


def test_a_replacement_is_resumed_beside_the_file_that_it_will_replace(translate):
    translate(["x", "y", "z"], "--to fr")
    for lines, flags in ((["a", STOP], ""), (["a", "b", STOP], "--resume")):
        assert "out.partial; out is as it was" in translate(lines, f"--to de {flags}").err
        assert output() == ["X", "Y", "Z"]
    assert translate(["a", "b", "c"], "--to de --resume").code == 0
    assert output() == ["A", "B", "C"]
    assert {path.name for path in Path().iterdir()} == {"in", "out"}


def test_a_failed_line_keeps_the_earlier_file_and_is_named_again(translate):
    Path("out").write_text("earlier\n")
    lines = ["a", "fail TOO_LARGE", "c"]
    assert (translate(lines).code, output()) == (1, ["earlier"])
    assert "line 2: warning: an earlier run left it" in translate(lines, "--resume --strict").err
    assert output() == ["earlier"]


@pytest.mark.parametrize("record", [None, b"", b"[]\n", b'{"version": 0, "output": "out"}\n'])
def test_an_output_without_a_sound_record_is_resumed_by_its_lines(translate, record):
    Path("out").write_text("Edited\n\nCut sh")
    if record is not None:
        Path(".out.resume").write_bytes(record)
    assert "text for line 1, which is blank" in translate(["", "a", "", "b"], "--resume").err
    assert translate(["a", "", STOP], "--resume").code == 3
    assert Path("out").read_text() == "Edited\n\nCut sh"
    assert translate(["a", "", "b"], "--resume").code == 0
    assert output() == ["Edited", "", "B"]
