import gzip
import json
import sys
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF, TER

REFERENCES = [
    "The cat sat on the mat.",
    "It was a warm day, and quiet.",
    "Nobody came to the café.",
]
CANDIDATES = ["the cat sat on the mat.", "It was quiet.", "Nobody came to the the café."]


@pytest.fixture
def score(command, server_address, tmp_path, monkeypatch):
    """Runs `livebeam score` in a folder that has the files ref and sys."""
    monkeypatch.chdir(tmp_path)
    save("ref", REFERENCES)
    save("sys", CANDIDATES)
    return lambda arguments: command("score", *arguments.split(" "), "--server", server_address)


def save(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def rows(text):
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("flags", "oracle"),
    [
        ("-m bleu", BLEU()),
        ("-lc -tok char -s add-k -sv 2", BLEU(True, False, "char", "add-k", 2)),
        ("-l en-zh --max-order 2", BLEU(trg_lang="zh", max_ngram_order=2)),
        ("-m chrf -cc 3 -cw 1 --chrf-beta 1 --chrf-lowercase", CHRF(3, 1, 1, True)),
        ("-m ter", TER()),
        ("-m ter --ter-case-sensitive --ter-normalized", TER(True, case_sensitive=True)),
        ("-m ter --ter-no-punct --ter-asian-support", TER(False, True, True)),
        ("-m chrF++ --chrf-whitespace --chrf-eps-smoothing", CHRF(6, 2, 2, False, True, True)),
    ],
)
def test_sacrebleus_flags_give_its_numbers(score, flags, oracle):
    expected = oracle.corpus_score(CANDIDATES, [REFERENCES]).score
    assert score(f"ref -i sys -b -w 6 {flags}") == (0, f"{expected:.6f}\n", "")


def test_starts_its_own_server_and_reads_standard_input(score, command, monkeypatch):
    with Path("ref").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert command("score", "ref", "-b") == (0, "100.0\n", "")


def test_the_table_has_details_and_signatures(score):
    out = score("ref -i ref -m bleu prf accuracy").out
    assert "precisions 100.0/100.0/100.0/100.0, brevity penalty 1.000, length 22 against 22" in out
    assert "22 of 22 positions" in out
    assert "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|livebeam:" in out


@pytest.mark.parametrize("pair", ["en-zh", "en-zh_TW", "en-US-zh-Hans", "zh", "zh-CN", "EN-ZH"])
def test_the_target_language_is_found_in_a_pair(score, pair):
    assert "tok:zh" in score(f"ref -i sys -l {pair}").out
    assert "tok:13a" in score("ref -i sys -l zh-en").out


def test_several_systems(score):
    table = rows(score("ref -i sys sys ref").out)
    assert [row[0] for row in table[:4]] == ["system", "sys", "sys", "ref"]
    assert table[2][-1] == "p=1"
    first, second = json.loads(score("ref -i sys ref --json").out)["systems"]
    assert (first["name"], "pValue" in first["scores"][0]) == ("sys", False)
    assert second["scores"][0]["interval"] == {"low": 100, "high": 100, "mean": 100}
    assert "[95% interval]" in score("ref -i sys --confidence").out


def test_segment_scores(score):
    oracle = BLEU(effective_order=True)
    pairs = zip(CANDIDATES, REFERENCES, strict=True)
    expected = [[f"{oracle.sentence_score(c, [r]).score:.1f}", "100.0"] for c, r in pairs]
    assert rows(score("ref -i sys ref -sl -b").out) == expected


def test_worst_and_explain(score):
    listed = rows(score("ref -i sys --worst 2").out)
    assert [listed[1][0], listed[2][0], listed[3]] == ["2", "3", []]

    out = score("ref -i sys --explain 3").out
    assert ["clipped", "the"] in rows(out)
    assert ["bleu", "chrf", "chrf++", "accuracy", "prf", "precision", "recall"] in rows(out)
    assert "7 against 6: no brevity penalty" in out
    out = score("ref -i sys --worst 1 --explain").out
    assert out.startswith("segment 2\n") and "segment 3" not in out
    assert "4 against 9: a brevity penalty of 0.287 cost" in out


def test_text_cannot_control_the_terminal(score):
    save("sys", ["\x1b[2J[bold]a\rb \x9b", "", "x"])
    for flag in ("-sl", "--explain", "--explain --json"):
        out = score(f"ref -i sys {flag}").out
        assert "[bold]" in out and not set(out) & set("\x1b\x9b\r")


def test_files_as_people_save_them(score):
    Path("saved").write_bytes(gzip.compress("\r\n".join([*CANDIDATES, "", ""]).encode("utf-16")))
    assert score("ref -i saved") == score("ref -i sys")
    Path("saved").write_bytes("\n".join(CANDIDATES).encode("cp1252"))
    assert "saved, line 3" in score("ref -i saved").err
    Path("ref").write_bytes(Path("ref").read_text("utf-8").encode("utf-8-sig"))
    expected = score("ref -i sys")
    assert score("ref -i saved --encoding cp1252") == expected


def test_a_warning_names_the_flag_that_mends_it(score):
    save("nfd", [line.replace("é", "e\u0301") for line in REFERENCES])
    code, out, err = score("ref -i nfd -b")
    assert (code, float(out) < 100) == (0, True)
    assert "segment 3" in err and "--normalize nfc" in err
    assert score("ref -i nfd -b -q").err == ""
    assert score("ref -i nfd -b --normalize nfc") == (0, "100.0\n", "")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("ref -i short", "short has 1 line, but ref has 3"),
        ("empty -i empty", "nothing to score"),
        ("missing -i sys", "cannot read missing"),
        ("ref -i sys -m meteor", "--metrics must be among bleu"),
        ("ref -i sys -tok moses", "--tokenize must be among 13a"),
        ("ref -i sys -tok flores200", "--sentencepiece-model is needed"),
        ("ref -i sys --sentencepiece-model ref", "is not a SentencePiece model"),
        ("ref -i sys --sentencepiece-model empty", "empty is empty"),
        ("ref -i sys --sentencepiece-model ref -tok zh", "does not go with the tokenizer zh"),
        ("ref -i sys --max-order 0", "--max-order must be from 1 to 100"),
        ("ref -i sys --seed 99999999999999999999999", "--seed"),
        ("ref -i sys -w 99", "from 0 to 17"),
        ("ref -i sys -l german", "such as en-de"),
        ("ref -i sys --explain 4", "the last line is 3"),
        ("ref -i sys --worst 1 -b", "leave out"),
    ],
)
def test_bad_input_gets_one_line(score, arguments, says):
    save("short", ["a"])
    save("empty", [])
    code, out, err = score(arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert says in err


def test_a_short_flag_is_not_taken_for_a_longer_one(score):
    assert "unrecognized arguments: -t wmt22" in score("ref -i sys -t wmt22").err
    assert score("ref -i sys -b -w2").out == score("ref -i sys -b -w 2").out != ""


def test_columns_in_one_file_get_a_warning(score):
    save("both", [f"{line}\t{line}" for line in CANDIDATES])
    assert "Every candidate has a tab" in score("ref -i both").err
    assert "tab" not in score("ref -i sys").err


def test_sacrebleus_flags_for_intervals(score, monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    theirs = BLEU().corpus_score(CANDIDATES, [REFERENCES], n_bootstrap=1000)
    assert score("ref -i sys -b -ci").out == theirs.format(1, score_only=True) + "\n"
    assert "|bs:50|" in score("ref -i sys ref -pbs -pbsn 50").out
    assert "|bs:1000|" in score("ref -i sys -pbs").out


@pytest.mark.parametrize(("name", "oracle"), [("bleu", BLEU()), ("chrf", CHRF()), ("ter", TER())])
def test_short_signatures_are_sacrebleus(score, name, oracle):
    oracle.corpus_score(CANDIDATES, [REFERENCES])
    expected = oracle.get_signature().format(short=True).partition("|v:")[0]
    assert f"  {expected}|livebeam:" in score(f"ref -i sys -m {name} -sh --explain 1").out


def test_error_rates(score):
    save("ref", ["The cat sat down.", "a b c d"])
    save("sys", ["the cat sat down", "a b d c"])
    out = score("ref -i sys -m wer ter").out
    assert "50.0   4 edits for 8 words" in out and "25.0   2 edits for 8 words" in out
    assert score("ref -i sys -m wer --wer-normalized -b").out == "25.0\n"
    assert rows(score("ref -i sys -m wer --wer-normalized --worst 1").out)[1][:2] == ["2", "50.0"]


@pytest.mark.parametrize(
    ("candidate", "flags", "smoothing", "mean"),
    [
        (
            "the the cat sat",
            "",
            "exp counts the 4-grams' 0/1 as 50.0",
            "(75.0 × 66.7 × 50.0 × 50.0)^(1/4) = 59.5",
        ),
        ("the the cat sat", " -s none", "is off", "(75.0 × 66.7 × 50.0 × 0.0)^(1/4) = 0.0"),
        (
            "the cat",
            "",
            "exp changes nothing here",
            "(100.0 × 100.0)^(1/2) = 100.0; too short for 3-grams",
        ),
        (
            "the dog",
            " -s add-k --max-order 2",
            "add-k[1.00] counts the 2-grams' 0/1 as 50.0",
            "(50.0 × 50.0)^(1/2) = 50.0",
        ),
        (
            "dog",
            "",
            "does not apply, since no word matches",
            "(0.0)^(1/1) = 0.0; too short for 2-grams",
        ),
    ],
)
def test_explain_goes_from_the_counts_to_the_score(score, candidate, flags, smoothing, mean):
    save("ref", ["the cat sat on a mat"])
    save("sys", [candidate])
    lines = [" ".join(row) for row in rows(score(f"ref -i sys --explain{flags}").out)]
    assert f"smoothing {smoothing}" in lines and f"geometric mean {mean}" in lines
    _, factor, _, penalty, _, product = next(
        line.split() for line in lines if "bleu" in line and "×" in line
    )
    assert float(factor) * float(penalty) == pytest.approx(float(product), abs=0.11)
    assert any(line.startswith("The corpus's BLEU is not the mean") for line in lines)
