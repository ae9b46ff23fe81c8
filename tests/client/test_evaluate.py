import json
from pathlib import Path

import pytest

SOURCES = ["The house is small.", "", "I would like a cup of coffee, please."]
REFERENCES = ["Das Haus ist klein.", "", "Ich hätte gern eine Tasse Kaffee, bitte."]


@pytest.fixture
def evaluate(command, server_address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").write_text("\n".join(SOURCES), encoding="utf-8")
    Path("ref").write_text("\n".join(REFERENCES), encoding="utf-8")
    fixed = ("evaluate", "ref", "-i", "src", "--to", "de", "--server", server_address)
    return lambda flags: command(*fixed, *flags.split())


def test_scores_each_width_and_keeps_its_translations(evaluate, client):
    code, out, _ = evaluate("--beam-width 1 4 -m bleu chrf --keep out/de --json")
    systems = json.loads(out)["systems"]
    assert (code, [system["beamWidth"] for system in systems]) == (0, [1, 4])
    for system in systems:
        width = system["beamWidth"]
        kept = Path(f"out/de/width-{width}.txt").read_text(encoding="utf-8").splitlines()
        alone = [client.translate(text, target_language="de", beam_width=width) for text in SOURCES]
        assert kept == [translation.text for translation in alone]
        expected = client.score(kept, [[text] for text in REFERENCES], metrics=["bleu", "chrf"])
        assert [each["score"] for each in system["scores"]] == [s.score for s in expected.values()]
        tokens = sum(result.output_token_count for one in alone for result in one.results)
        assert system["tokensPerSecond"] * system["seconds"] == pytest.approx(tokens)
    assert "pValue" in systems[1]["scores"][0]


def test_the_table_has_speed_beside_quality_at_the_servers_width(evaluate, client):
    code, out, err = evaluate("--max-tokens 3")
    heading, row, *_ = (line.split() for line in out.splitlines())
    assert (code, heading) == (0, ["width", "seconds", "lines/s", "tokens/s", "bleu"])
    assert int(row[0]) == client.describe().models[0].defaults.beam_width
    assert "2 of 3 lines were cut at --max-tokens" in err


def test_a_line_that_fails_is_reported_and_scored_as_empty(evaluate):
    Path("src").write_text("\n".join([*SOURCES[:2], "word " * 5000]), encoding="utf-8")
    code, out, err = evaluate("--no-split --json")
    assert (code, json.loads(out)["systems"][0]["failedLines"]) == (1, 1)
    assert "line 3: error" in err and "The candidate is empty in segment 3" in err


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--beam-width 1 9999", "--beam-width"),
        ("--sweep top-p=0.5,2", "--top-p must be from 0 to 1"),
        ("--sweep margin=1,wide", "margin must be a number or off"),
        ("--sweep prefix=a,b", "'prefix' is not a search option"),
        ("-m meteor", "--metrics must be among"),
        ("--keep ref", "cannot write in ref"),
    ],
)
def test_a_bad_option_stops_it_before_the_work(evaluate, flags, says):
    code, out, err = evaluate(f"--keep out {flags}")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert says in err
    assert not list(Path().glob("out/*"))


def test_a_sweep_runs_every_combination(evaluate, client):
    code, out, _ = evaluate(
        "--beam-width 2 --sweep max-tokens=2,4 --sweep ban_unknown=off,on --keep out --json -q"
    )
    swept = [tuple(system["swept"].values()) for system in json.loads(out)["systems"]]
    assert (code, swept) == (0, [(2, False), (2, True), (4, False), (4, True)])
    kept = Path("out/width-2_max-tokens-2_ban-unknown-on.txt").read_text(encoding="utf-8")
    options = {"target_language": "de", "beam_width": 2, "max_tokens": 2}
    assert kept.splitlines()[0] == client.translate(SOURCES[0], **options).text


def test_the_oracle_finds_a_reference_among_the_runners_up(evaluate, client):
    results = [client.translate(one, target_language="de", n_best=3).results[0] for one in SOURCES]
    Path("ref").write_text("\n".join(one.hypotheses[-1].text for one in results), encoding="utf-8")
    heading, row, *_ = evaluate("--n-best 3 -m bleu ter").out.splitlines()
    assert heading.split()[-6:] == ["bleu", "ter", "oracle", "bleu", "oracle", "ter"]
    bleu, ter, *oracles = map(float, row.split()[-4:])
    assert bleu < 100 and ter > 0 and oracles == [100, 0]
