"""The benchmarks that read tokens themselves, each on one sentence."""

import pytest

from benchmarks import steadiness, steering
from benchmarks.data import MODEL, private_client
from livebeam_server.engine.loading import load
from livebeam_server.service.settings import parse_settings


def test_steadiness_scores_a_translation_without_its_unknown_tokens():
    loaded = load(parse_settings(["--threads", "1"]).models[MODEL])
    source, reference = "We live in Łódź with the children.", "Wir leben in ód mit den Kindern."
    figures = steadiness.measure(loaded, [source], [reference], "de", {"beam_width": 1})
    assert figures.bleu == pytest.approx(100)
    assert (figures.erasure, figures.lag) == (0, 0)


def test_a_growing_source_ends_as_its_whole_translation(monkeypatch):
    texts, tables = {"en": "The house is small.", "de": "Das Haus ist klein."}, []
    monkeypatch.setattr(steering, "benchmark_set", lambda _, language="en": [texts[language]])
    monkeypatch.setattr(steering, "print_table", lambda _, rows: tables.append(rows))
    with private_client() as client:
        steering.growing(client, None)
    assert [score for _, _, score, _ in tables[0]] == ["100.0", "100.0"]
