"""`translate` on files that have structure."""

import random
import re
import string
import sys
from functools import partial

import pytest

HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
WRAPPED = "The house\nis small.\n\n\nThank you.\nThe house is\nsmall.\n\nThe house is small.\n"
DOCUMENTS = {
    "a.md": ("# House\n\nThe **house**\nis small.\n\n    code\n", "Das **Haus**\nist klein.\n"),
    "a.HTML": (
        "<p>\r\nThe <b>house</b>\r\nis small.</p>\r\n",
        "Das <b>Haus</b>\r\nist klein.</p>\r\n",
    ),
    "b.html": (
        '<html lang="en">\n<img alt=House>\n<p>The <a title="The house\nis small.">house</a>\n'
        'is small.</p>\n<meta charset="latin1">\n',
        '<html lang="de">\n<img alt="Haus">\n<p>Das <a title="Das Haus\nist klein.">Haus</a>\n'
        'ist klein.</p>\n<meta charset="utf-8">\n',
    ),
    "c.html": ('<meta charset="latin1">\n\n', '<meta charset="utf-8">\n\n'),
    "a.srt": (
        "1\n00:00:01,000 --> 00:00:02,000\nThe house\n\n"
        "2\n00:00:02,000 --> 00:00:03,000\nis small.\n",
        "Das Haus\n\n2\n00:00:02,000 --> 00:00:03,000\nist klein.\n",
    ),
}


@pytest.fixture
def translate(command, server_address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return partial(command, "translate", "--server", server_address, "--to", "de")


def assert_resumes_from_any_cut(translate, tmp_path, whole, *arguments):
    for cut in range(0, len(whole) + 1, max(len(whole) // 4, 1)):
        (tmp_path / "out").write_bytes(whole.encode()[:cut])
        assert translate(*arguments, "-o", "out", "--resume").code == 0
        assert (tmp_path / "out").read_bytes() == whole.encode()


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_extension_gives_the_format_and_lines_still_match(translate, tmp_path, name):
    text, expected = DOCUMENTS[name]
    (tmp_path / name).write_bytes(text.encode())
    ran = translate("-i", name)
    assert (ran.code, ran.err) == (0, "") and expected in ran.out
    assert ran.out.count("\n") == text.count("\n")
    assert_resumes_from_any_cut(translate, tmp_path, ran.out, "-i", name)


@pytest.mark.parametrize("flag", ["--no-protect", "--no-split"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.md", "    {0}\n\n{1}\n"), ("a.html", "<pre>{0}</pre>\n<p>{1}</p>\n")]
)
def test_only_its_own_flag_turns_a_format_off(translate, tmp_path, flag, name, text):
    (tmp_path / name).write_text(text.format(HOUSE, HOUSE))
    assert translate("-i", name, flag) == (0, text.format(HOUSE, HAUS), "")
    assert HOUSE not in translate("-i", name, flag, "--input-format", "text").out


def test_resuming_a_document_keeps_the_lines_that_are_there(translate, tmp_path):
    (tmp_path / "a.md").write_text(f"{HOUSE}\n\n{HOUSE}")
    (tmp_path / "out").write_text("Edited.\n\nDas H")
    assert translate("-i", "a.md", "-o", "out", "--resume").code == 0
    assert (tmp_path / "out").read_text() == f"Edited.\n\n{HAUS}\n"
    assert translate("-i", "a.md", "-o", "out", "--beam-width", 0).code == 2
    assert (tmp_path / "out").read_text() == f"Edited.\n\n{HAUS}\n"


def test_a_document_that_has_changed_is_not_resumed(translate, tmp_path):
    (tmp_path / "a.md").write_text("The house\nis small.\n")
    translate("-i", "a.md", "-o", "out")
    (tmp_path / "out").write_text("Das Haus\n")
    (tmp_path / "a.md").write_text("The house\nwife is here.\n")
    ran = translate("-i", "a.md", "-o", "out", "--resume")
    assert ran.code == 2 and "the input is not as it was" in ran.err


def test_a_pipe_takes_its_format_from_the_flag(translate, tmp_path, monkeypatch):
    text, expected = DOCUMENTS["a.md"]
    (tmp_path / "in").write_text(text)
    with (tmp_path / "in").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert expected in translate("-", "--input-format", "markdown").out


def test_a_documents_warnings_name_their_lines(translate, tmp_path):
    (tmp_path / "a.md").write_text(f"```\n```\n\n{HOUSE}\n")
    ran = translate("-i", "a.md", "--max-tokens", 2, "--strict")
    assert ran.code == 1 and ran.out.count("\n") == 4 and "line 4: warning" in ran.err


def test_a_paragraph_becomes_one_line(translate, tmp_path):
    (tmp_path / "a.txt").write_text(WRAPPED)
    ran = translate("-i", "a.txt", "--paragraphs")
    first, *blank, second, _, last = ran.out.splitlines()
    assert (first, blank, last) == (HAUS, ["", ""], HAUS) and second.endswith(f". {HAUS}")
    assert_resumes_from_any_cut(translate, tmp_path, ran.out, "-i", "a.txt", "--paragraphs")


def test_cells_are_translated_apart(translate, tmp_path):
    (tmp_path / "a.tsv").write_text(f"{HOUSE}\t\t{HOUSE}\n")
    assert translate("-i", "a.tsv") == (0, f"{HAUS}\t\t{HAUS}\n", "")


@pytest.mark.parametrize("name", ["de.yaml", "a.CSV", "a.rst"])
def test_a_format_that_cannot_be_read_is_refused(translate, tmp_path, name):
    (tmp_path / name).write_text(f"{HOUSE}\n")
    ran = translate("-i", name, "-o", "out")
    assert ran.code == 2 and "--input-format text" in ran.err and not (tmp_path / "out").exists()
    assert translate("-i", name, "--strict", "--input-format", "text") == (0, f"{HAUS}\n", "")


@pytest.mark.parametrize("length", [800, 50_000])
@pytest.mark.parametrize("shape", ["<p>{}</p>", "<p>Thank you for {} today.</p>", '<img alt="{}">'])
def test_a_long_run_is_copied_with_a_warning_that_has_its_line(translate, tmp_path, shape, length):
    run = "".join(random.Random(0).choices(string.ascii_letters, k=length))
    (tmp_path / "a.html").write_text(f"<p>{HOUSE}</p>\n\n{shape.format(run)}\n<p>{HOUSE}</p>\n")
    ran = translate("-i", "a.html")
    first, _, middle, last = ran.out.splitlines()
    assert (ran.code, first, last) == (0, f"<p>{HAUS}</p>", f"<p>{HAUS}</p>")
    assert run in middle and "Thank" not in middle
    assert run[:10] in ran.err
    assert all("line 3: warning" in line and "copied" in line for line in ran.err.splitlines())


def test_text_that_is_left_is_named_with_its_line(translate, tmp_path):
    text = f"<p>{HOUSE}</p>\n<p>The <i lang=fr>maison</i> is small.</p>\n\n<p lang=fr>Merci</p>\n"
    (tmp_path / "a.html").write_text(text)
    ran = translate("-i", "a.html", "--strict")
    assert ran.code == 1 and "<i lang=fr>maison</i> ist klein" in ran.out
    assert re.findall(r"line (\d): warning: '(\w+)'", ran.err) == [("2", "maison"), ("4", "Merci")]


def test_alignments_are_a_table(translate, tmp_path):
    (tmp_path / "a.md").write_text(f"\n> {HOUSE}\n")
    assert "2\t1\t1\tHaus\thouse\t6\t11\n" in translate("-i", "a.md", "--alignments").out
    assert "1\t1\t1\tHaus\thouse\t4\t9\n" in translate(HOUSE, "--alignments").out
