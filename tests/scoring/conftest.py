import pytest

from livebeam_server.scoring import ngrams, shifts, tokenizers


@pytest.fixture(params=["native", "python"])
def either_path(request, monkeypatch):
    """Runs a test on the C extension, and again on the Python that stands in for it."""
    if request.param == "python":
        monkeypatch.setattr(ngrams, "count", ngrams.count_in_python)
        monkeypatch.setattr(shifts, "count_edits", shifts.count_edits_in_python)
        monkeypatch.setattr(tokenizers, "space_out", tokenizers.space_out_in_python)
    else:
        assert ngrams.count is not ngrams.count_in_python, "the extension is not built"
