"""The commands, with their output going to a pipe."""

import json
import shlex
import subprocess
import sys
from functools import partial

import pytest
from google.protobuf import json_format

import livebeam
from livebeam.cli import COMMANDS
from livebeam.commands.reporting import flag_for, with_flags
from livebeam.v1 import decoding_pb2
from tests.client.scripted import PATIENCE

HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
LIVEBEAM = (sys.executable, "-m", "livebeam")
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.fixture
def translate(command, server_address):
    return partial(command, "translate", "--server", server_address, "--to", "de")


@pytest.fixture
def likelihood(command, server_address):
    return partial(command, "likelihood", "--server", server_address, "--to", "de")


@pytest.fixture
def file(tmp_path):
    def write(content: str, name: str = "in.txt", encoding: str = "utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


def test_a_text_is_printed_plain(translate):
    assert translate(HOUSE) == (0, f"{HAUS}\n", "")


def test_a_file_gets_one_line_for_each_line(translate, file):
    path = file(f"\ufeff{HOUSE} {HOUSE}\r\n\r\n{HOUSE}\r\n\r\n")
    assert translate("-i", path) == (0, f"{HAUS} {HAUS}\n\n{HAUS}\n\n", "")


def test_a_failed_line_keeps_its_place_and_the_rest_go_on(translate, file):
    ran = translate("--no-split", "-i", file(f"{HOUSE}\n{'word ' * 5000}\n{HOUSE}"))
    assert (ran.code, ran.out) == (1, f"{HAUS}\n\n{HAUS}\n")
    assert ran.err.startswith("livebeam: line 2: error: ") and "1 of 3 lines failed" in ran.err


def test_warnings_name_their_line_and_flag(translate, file):
    ran = translate("--max-tokens", 3, "-i", file(f"\n{HOUSE}\n"))
    assert ran.code == 0 and ran.out.count("\n") == 2
    assert ran.err.startswith("livebeam: line 2: warning: ") and "--max-tokens" in ran.err


def test_strict_fails_after_a_warning_and_still_writes_everything(translate, file):
    for source in ([HOUSE], ["-i", file(f"{HOUSE}\n{HOUSE}\n")]):
        lenient, strict = (translate("--max-tokens", 3, *source, *f) for f in ([], ["--strict"]))
        assert (lenient.code, strict.code, strict.out) == (0, 1, lenient.out)
        assert translate("--strict", *source).code == 0


@pytest.mark.parametrize("steering", [("--require", "Gebäude"), ("--prefix", "Das Gebäude")])
def test_a_steered_files_blank_lines_stay_blank(translate, command, server_address, file, steering):
    path = file(f"{HOUSE}\n\n \n{HOUSE}\n")
    first, *blank, last = (ran := translate("-i", path, *steering)).out.splitlines()
    assert (ran.code, blank, last) == (0, ["", " "], first) and "Gebäude" in first
    assert translate("-i", path, "--json", *steering).code == 0
    shared = "-i", path, "--server", server_address, "--to", "de", *steering
    assert command("evaluate", file(ran.out, "de"), *shared).code == 0
    assert command("load", "--requests", 1, *shared).code == 0


def test_n_best_is_a_table(translate, file):
    ran = translate("--n-best", 2, "-i", file(f"{HOUSE}\n{HOUSE} Thank you.\n"))
    rows = [line.split("\t") for line in ran.out.splitlines()]
    assert ["".join(row[:3]) for row in rows] == ["111", "112", "211", "212", "221", "222"]
    assert rows[0][4] == HAUS != rows[1][4] and float(rows[0][3]) > float(rows[1][3])
    assert translate("--n-best", 2, HOUSE).out.splitlines() == ran.out.splitlines()[:2]


def test_json_is_one_update_a_line(translate, file):
    for source, expected in (([HOUSE], HAUS), (["-i", file(f"{HOUSE}\n{HOUSE}\n")], HAUS * 2)):
        lines = translate("--json", "--detail", "trace", *source).out.splitlines()
        updates = [json_format.Parse(line, decoding_pb2.DecodeResponse()) for line in lines]
        assert "".join(update.settled for update in updates) == expected
        assert updates[0].trace


def test_a_glossary_file_steers_the_output(translate, file):
    glossary = file("English;German\r\nhouse;Gebäude\r\n", "terms.csv", "cp1252")
    assert "Gebäude" in translate(HOUSE, "--glossary", glossary, "--encoding", "cp1252").out


def test_exhaustive_search_says_whether_its_result_is_proven(translate):
    exhaustive = partial(translate, "Yes.", "--exhaustive", "--length-penalty", "off")
    assert "livebeam: proven best" in exhaustive().err
    assert (
        "not proven best: --exhaustive-budget"
        in translate(HOUSE, "--exhaustive", "--exhaustive-budget", 20).err
    )


def test_every_option_has_a_flag(command):
    # The command's own name stands for `generate`.
    elsewhere = dict.fromkeys(("system", "messages", "thinking", "template_variables"), "generate")
    elsewhere |= {"likely_words": "caption", "generate": None}
    assert elsewhere.keys() <= livebeam.StreamOptions.__optional_keys__
    for name in livebeam.StreamOptions.__optional_keys__:
        if owner := elsewhere.get(name, "translate"):
            assert flag_for(name) in command(owner, "--help").out.replace(",", " ").split()


def test_only_the_flags_given_are_sent(command, scripted):
    scripted.finish()
    flags = "--json --model m --from en --no-split --max-lag off --ban a --ban b --no-exhaustive"
    command("translate", "x", "--server", scripted.address, *flags.split())
    assert scripted.requests == [
        decoding_pb2.DecodeRequest(
            text="x",
            text_options={"model": "m", "source_language": "en", "split": False},
            search={"max_lag": -1, "exhaustive": False},
            steering={"banned_phrases": ["a", "b"]},
        )
    ]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--beam-width", "0"], "--beam-width"),
        (["--beam-width", "2", "--n-best", "3"], "--n-best"),
        (["--beam-width", "9" * 20], "--beam-width"),
        (["--margin", "nan"], "--margin"),
        (["--max-lag", "none"], "whole number or off"),
        (["--beam=4"], "unrecognized arguments: --beam"),
        (["--precision", "int8"], "--precision is for a private server"),
        (["--n-best-format", "moses", "--json"], "--n-best-format cannot be combined with --json"),
        (
            ["--temperature", "1", "--exhaustive"],
            "--temperature cannot be combined with --exhaustive",
        ),
        (["--beam-groups", "4", "--beam-width", "6"], "--beam-groups 4 must divide --beam-width"),
        (["--concurrency", "0"], "--concurrency"),
        (["--glossary", "absent.csv"], "absent.csv"),
    ],
)
def test_a_bad_option_is_one_line_that_names_its_flag(translate, file, arguments, named):
    ran = translate("-i", file(f"{HOUSE}\n{HOUSE}\n"), *arguments)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert named in ran.err and "_" not in ran.err


def test_without_a_target_the_languages_are_listed(command, server_address):
    ran = command("translate", HOUSE, "--server", server_address)
    assert ran.code == 2 and all(word in ran.err for word in ("--to", "de", "fr", "ro"))


def test_flags_replace_option_names_but_not_a_users_words():
    message = "margin needs max_lag; the model's margin can't spell 'max_lag' in /a/n_best"
    assert with_flags(message, "search.margin") == (
        "--margin needs --max-lag; the model's margin can't spell 'max_lag' in /a/n_best"
    )


def test_an_absent_server_is_exit_code_3(command, tmp_path):
    ran = command("translate", HOUSE, "--server", f"unix:{tmp_path}/s", "--retries=0")
    assert (ran.code, ran.out, ran.err.count("\n")) == (3, "", 1)


def test_a_server_that_goes_away_stops_the_file(command, scripted, file):
    path = file("a\nfail UNAVAILABLE\nc\n")
    ran = command("translate", "-i", path, "--server", scripted.address)
    assert (ran.code, ran.out) == (3, "A\n") and "line 2" in ran.err


def test_a_pipe_is_answered_line_by_line_and_a_closed_one_ends_quietly(scripted):
    with subprocess.Popen([*LIVEBEAM, "translate", "--server", scripted.address], **PIPES) as child:
        for line in ("one\n", "\n", "zwölf\x1b\n"):
            child.stdin.write(line.encode())
            child.stdin.flush()
            assert child.stdout.readline().decode() == line.upper()
        child.stdout.close()
        child.stdin.write(b"unread\n")
        child.stdin.flush()
        assert child.wait(PATIENCE) == 141 and child.stderr.read() == b""


def test_the_command_ends_while_a_pipe_is_still_being_read(scripted):
    with subprocess.Popen([*LIVEBEAM, "translate", "--server", scripted.address], **PIPES) as child:
        child.stdin.write(b"one\n")
        child.stdin.flush()
        assert child.stdout.readline() == b"ONE\n"
        child.terminate()
        assert child.wait(PATIENCE) == 143 and child.stderr.read() == b""


@pytest.mark.parametrize(
    ("ending", "code", "out", "err"),
    [
        ("-i file >&-", 1, "", "livebeam: error: standard output is closed\n"),
        ("-i - <&-", 2, "", "livebeam: error: cannot read standard input: it is closed\n"),
        ("-i /no/such/file 2>&-", 2, "", ""),
        ("-i file <&- 2>&-", 0, "ONE\n", ""),
    ],
)
def test_a_closed_standard_stream(scripted, tmp_path, monkeypatch, ending, code, out, err):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("one\n")
    line = f"exec {shlex.join([*LIVEBEAM, 'translate', '--server', scripted.address])} {ending}"
    ran = subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=PATIENCE)
    assert (ran.returncode, ran.stdout, ran.stderr) == (code, out, err)


def test_likelihood_ranks_translations(likelihood):
    ran = likelihood(HOUSE, HAUS, "Der Hund ist groß.")
    right, wrong = (line.split("\t") for line in ran.out.splitlines())
    assert right[2] == HAUS and float(wrong[0]) < float(right[0]) < float(right[1]) < 0


def test_likelihood_lists_tokens_that_add_up(likelihood):
    total, *tokens = (
        row.split("\t") for row in likelihood(HOUSE, HAUS, "--tokens").out.splitlines()
    )
    assert sum(float(token[1]) for token in tokens) == pytest.approx(float(total[0]), abs=0.001)
    record = json.loads(likelihood(HOUSE, HAUS, "--json").out)
    assert len(record["tokens"]) == len(tokens)


def test_likelihood_of_files_goes_line_for_line(likelihood, file):
    sources = file(f"{HOUSE}\n{'word ' * 5000}\n{HOUSE}\n", "en")
    ran = likelihood("-i", sources, "--translations", file(f"{HAUS}\nWort\n{HAUS}\n", "de"))
    first, failed, last = ran.out.splitlines()
    assert (ran.code, failed, last) == (1, "-inf\t-inf\tWort", first) and "line 2" in ran.err

    ran = likelihood("-i", sources, "--translations", file(f"{HAUS}\n", "de"))
    assert (ran.code, ran.out) == (2, "") and "has 1 line" in ran.err
    assert likelihood(HOUSE).code == 2


def test_models_lists_languages_and_defaults(command, server_address):
    out = command("models", "--server", server_address, "--defaults").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "t5-small" in lines[0] and "languages en -> de fr ro" in lines
    assert {"--stop-rule count", "--max-lag off", "--preset live"} <= set(lines)


def test_serve_hands_its_arguments_to_the_server():
    assert "--listen" in subprocess.check_output([*LIVEBEAM, "serve", "--help"], text=True)


def test_version_and_help(command):
    assert command("--version") == (0, f"livebeam {livebeam.__version__}\n", "")
    assert set(COMMANDS) <= set(command("--help").out.split())
    assert command().code == 2


def test_a_files_name_as_the_text_gets_a_hint(translate, file):
    assert "put -i before it" in translate(file(HOUSE)).err


def test_a_glossary_term_that_cannot_be_spelt_blames_the_glossary(translate, file):
    ran = translate(
        "--no-protect", "--glossary", file("changes,Änderungen"), f"{HOUSE} We need changes."
    )
    assert (ran.code, ran.out) == (2, f"{HAUS}\n")
    assert ran.err.startswith("livebeam: error: --glossary: ") and "Änderungen" in ran.err


@pytest.mark.parametrize("name", ["in.txt", "in.md"])
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("Gebäude,house", "columns may be swapped"),
        ("houses,Häuser", "whole words"),
        ("house,Heim", ""),
    ],
)
def test_a_glossary_that_matches_nothing_in_a_file_gets_a_warning(
    translate, file, name, entry, cause
):
    ran = translate(
        "--strict", "--glossary", file(entry, "g.csv"), "-i", file(f"{HOUSE}\nHi.", name)
    )
    assert (ran.code, ran.err.count("no term of the glossary matched")) == (bool(cause),) * 2
    assert cause in ran.err
