"""Hub ids, with a folder standing in for the hub."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest

from livebeam_server.common.errors import StartupError
from livebeam_server.models.checkpoint.hub import find_checkpoint
from tests.models import tiny
from tests.models.tiny_language import save_llama

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


@pytest.fixture
def fetched(marian, tmp_path, monkeypatch):
    """The names of the files that have been downloaded."""
    names = []
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))

    def download(hub_id, name, *, revision):
        repository = tmp_path / "cache" / f"models--{hub_id.replace('/', '--')}"
        snapshot = repository / "snapshots" / COMMITS.get(revision, revision)
        for folder in (snapshot, repository / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        if revision in COMMITS:
            (repository / "refs" / revision).write_text(snapshot.name)
        if not (marian / name).exists():  # as from a mirror, which gives no error code
            cause = OSError()
            cause.response = SimpleNamespace(status_code=404)
            raise FileNotFoundError from cause
        if not (snapshot / name).exists():
            shutil.copy(marian / name, snapshot)
            names.append(name)
        return str(snapshot / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return names


def test_each_revision_is_fetched_once(fetched, monkeypatch):
    assert find_checkpoint("some/model").revision == COMMITS["main"]
    assert find_checkpoint("some/model@v1").revision == COMMITS["v1"]
    assert fetched.count("model.safetensors") == 2
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert find_checkpoint(f"some/model@{COMMITS['v1']}").revision == COMMITS["v1"]


def test_only_what_is_needed_is_fetched(fetched, marian):
    for name in ("pytorch_model.bin", "tf_model.h5", "modeling.py"):
        (marian / name).write_text("unwanted")
    find_checkpoint("some/model")
    assert fetched[-1] == "model.safetensors"
    assert all(name.endswith((".json", ".spm")) for name in fetched[:-1])


def test_an_unsupported_model_costs_no_weights(fetched, marian):
    tiny.edit_json(marian / "config.json", model_type="mamba")
    with pytest.raises(StartupError, match="'mamba' model"):
        find_checkpoint("some/model")
    assert "model.safetensors" not in fetched


@pytest.mark.parametrize("name", ["model.safetensors", "target.spm"])
def test_a_half_filled_cache_is_completed(fetched, name):
    path = find_checkpoint("some/model").folder / name
    path.unlink()
    find_checkpoint("some/model")
    assert path.exists()


def test_a_cached_model_without_its_languages_gets_them(fetched, marian, monkeypatch, caplog):
    def unreachable(*_, **__):
        raise OSError("no route")

    path = find_checkpoint("some/model").folder / "tokenizer_config.json"
    path.unlink()
    with monkeypatch.context() as offline:
        offline.setattr(huggingface_hub, "hf_hub_download", unreachable)
        assert not find_checkpoint("some/model").tokenizer_config
    assert "cached without tokenizer_config.json" in caplog.text and "no route" in caplog.text
    assert find_checkpoint("some/model").tokenizer_config["target_lang"] == "de"


@pytest.mark.parametrize(
    "name", ["chat_template.jinja", "special_tokens_map.json", "added_tokens.json"]
)
def test_a_cached_language_model_gets_what_its_prompts_need(fetched, marian, name):
    shutil.rmtree(marian)
    (save_llama(marian) / name).write_text("{}")
    path = find_checkpoint("some/model").folder / name
    path.unlink()
    find_checkpoint("some/model")
    assert path.exists()


def test_a_file_that_the_hub_lacks_is_not_asked_for_again(fetched, marian, monkeypatch, caplog):
    (marian / "generation_config.json").unlink()
    find_checkpoint("some/model")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)  # a call would log a warning
    find_checkpoint("some/model")
    assert not caplog.text


def test_a_name_without_a_config_is_no_model(fetched, marian):
    (marian / "config.json").unlink()
    with pytest.raises(StartupError, match="the hub has no such model"):
        find_checkpoint("some/model")


def run_python(*arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
    environment |= {name: str(value) for name, value in variables.items()}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"])
def test_the_cache_is_where_the_hubs_client_keeps_it(variable):
    script = (
        "import sys, livebeam_server.engine.loading, livebeam_server.models.checkpoint.hub as hub;"
        "assert not {'huggingface_hub', 'torch'} & set(sys.modules);"
        "from huggingface_hub.constants import HF_HUB_CACHE;"
        "assert str(hub.cache_folder()) == HF_HUB_CACHE"
    )
    assert run_python("-c", script, **{variable: "~/elsewhere"}).stderr == ""


def test_offline_with_nothing_cached(tmp_path):
    arguments = ("-m", "livebeam_server", "--listen=127.0.0.1:0", "--model=some/model")
    ended = run_python(*arguments, HF_HOME=tmp_path, HF_HUB_OFFLINE=1)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1 and "neither cached nor within reach" in line
