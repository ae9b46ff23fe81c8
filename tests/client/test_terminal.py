"""The live display, the prompt and the progress bar, as a terminal shows them."""

import re
import signal
from functools import partial

import pytest

CTRL_C, CTRL_D = "\x03", "\x04"


@pytest.fixture
def show(terminal, scripted):
    return partial(terminal, "translate", "--server", scripted.address)


def test_the_beam_is_redrawn_in_place_and_only_the_text_remains(show, scripted):
    screen = show("x")
    scripted.send("Das", " Haus ist", " Gebäude ist", " Haus war")
    screen.wait_until(
        lambda lines: lines == ["Das Haus ist", " -0.500   Gebäude ist", " -0.750   Haus war"]
    )
    assert b"Das\x1b[2m Haus ist\x1b[0m" in screen.raw
    assert screen.screen.buffer[1][2].fg == "cyan"
    scripted.send(" Haus ist", " klein", " winzig")
    screen.wait_until(lambda lines: lines == ["Das Haus ist klein", " -0.500   winzig"])
    scripted.finish(" klein.")
    assert screen.wait_for_exit() == 0
    assert screen.lines == ["Das Haus ist klein."]
    assert (screen.screen.cursor.y, screen.screen.cursor.hidden) == (1, False)


@pytest.mark.parametrize(("word", "columns"), [("Wort{} ", 30), ("言葉{}", 11), ("말{} ", 13)])
def test_a_long_text_in_a_small_window_loses_and_repeats_nothing(show, scripted, word, columns):
    screen = show("x", columns=columns, rows=5)
    words = [word.format(number) for number in range(60)]
    words[30] += "\n\n"
    for settled in words:
        scripted.send(settled, "lang " * 30 + "§", *["anders 違う " * 9] * 9)
    screen.wait_until(lambda lines: "§" in "".join(lines) and "…" in lines[-1])
    scripted.finish("Ende")
    assert screen.wait_for_exit() == 0
    assert "".join("".join(screen.lines).split()) == "".join("".join(words).split()) + "Ende"
    assert screen.lines.count("") == 1
    if word.endswith(" "):
        assert " ".join(screen.lines).split() == [*"".join(words).split(), "Ende"]


def test_escapes_and_markup_are_shown_as_text(show, scripted):
    screen = show("x", env={"NO_COLOR": "1"})
    hostile, shown = "[red]a[/] :cat: \x1b[2J\x9b\r", r"[red]a[/] :cat: \x1b[2J\x9b"
    scripted.send(hostile, hostile, hostile)
    screen.wait_until(lambda lines: lines == [rf"{shown}\x0d{shown}\x0d", f" -0.500   {shown}"])
    scripted.finish()
    screen.wait_for_exit()
    assert screen.lines == [rf"{shown}\x0d"]
    assert set(re.findall(rb"\x1b\[([\d;]*)m", screen.raw)) == {b"0", b"2"}  # dim is no colour


@pytest.mark.parametrize("code", [130, 143])
def test_an_interruption_cancels_and_restores_the_screen(show, scripted, code):
    screen = show("x")
    scripted.send("Das", " Haus", " Gebäude")
    screen.wait_for("Gebäude")
    assert screen.screen.cursor.hidden and not screen.echoes
    if code == 130:
        screen.type("stray keys\n" + CTRL_C)
    else:
        screen.process.send_signal(signal.SIGTERM)
    assert screen.wait_for_exit() == code
    assert screen.lines == ["Das"] and screen.echoes and not screen.screen.cursor.hidden
    scripted.wait_for_end("x")


def test_a_server_that_goes_away_leaves_the_text_and_one_message(show, scripted):
    screen = show("x", columns=200)
    scripted.send("Das", " Haus", " Gebäude")
    screen.wait_for("Gebäude")
    scripted.stop()
    assert screen.wait_for_exit() == 3
    text, message = screen.lines
    assert text == "Das" and message.startswith("livebeam: error: ")


def test_a_dumb_terminal_gets_plain_text(show, scripted):
    screen = show("x", env={"TERM": "dumb"})
    scripted.finish("Das \x1b[1m")
    assert screen.wait_for_exit() == 0
    assert screen.raw == b"Das \\x1b[1m\r\n"


def test_ctrl_c_at_the_prompt_cancels_one_request_and_goes_on(show, scripted):
    screen = show()
    screen.wait_for(">")
    screen.type("first\n")
    scripted.send("Erst", "ens", "mals")
    screen.wait_for("mals")
    screen.type(CTRL_C)
    scripted.wait_for_end("first")
    screen.wait_until(lambda lines: lines[-1] == ">")
    screen.type("second\n")
    scripted.finish("Zweitens")
    screen.wait_until(lambda lines: lines[-2:] == ["Zweitens", ">"])
    screen.type(CTRL_D)
    assert screen.wait_for_exit() == 0
    assert [line for line in screen.lines[1:] if line][:3] == ["> first", "Erst", "> second"]


def test_the_prompts_own_server_survives_ctrl_c_and_a_refusal(terminal):
    screen = terminal("translate", "--to", "de", "--n-best", 2, "--no-split", columns=200)
    screen.wait_until(lambda lines: lines[-1] == ">")
    screen.type("unfinished")
    screen.wait_for("unfinished")
    screen.wait_until_idle()
    screen.type(CTRL_C)
    screen.wait_until(lambda lines: lines[-1] == ">")
    screen.type("a " * 900 + "\n")
    screen.wait_until(lambda lines: lines[-1] == ">" and "error" in "".join(lines))
    screen.type("The house is small.\n")
    screen.wait_until(lambda lines: lines[-1] == ">" and lines[-2].startswith(" 2 "))
    assert screen.lines[-5] == "Das Haus ist klein."
    assert re.fullmatch(r" 1 +-0\.\d+  Das Haus ist klein\.", screen.lines[-3])
    screen.type(CTRL_D)
    assert screen.wait_for_exit() == 0


@pytest.mark.parametrize("to_file", [True, False])
def test_a_file_has_a_progress_bar_that_leaves_no_trace(show, scripted, tmp_path, to_file):
    (tmp_path / "in").write_text("[b]a[/b] 1\nhold b\nc\n")
    with (tmp_path / "out").open("w") as out:
        screen = show("-i", tmp_path / "in", stdout=out if to_file else None)
        screen.wait_for("1/3 lines")
        scripted.release.set()
        assert screen.wait_for_exit() == 0
    expected = ["[B]A[/B] 1", "HOLD B", "C"]
    assert (tmp_path / "out").read_text().splitlines() == (expected if to_file else [])
    assert screen.lines == ([""] if to_file else expected)
