"""Finds a checkpoint: in a folder, in the hub's local cache, or on the hub."""

import logging
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import first_line
from livebeam_server.models.checkpoint.catalog import fetch_pair, pair_in
from livebeam_server.models.checkpoint.firefox import FirefoxFolder, is_firefox_folder
from livebeam_server.models.checkpoint.folder import SMALL_FILES, ModelFolder
from livebeam_server.models.checkpoint.weights import (
    PICKLED,
    SAFETENSORS,
    index_of,
    require_unpickler,
    weight_files,
)
from livebeam_server.models.families import architecture_of, check_runnable, gpt2, llama

log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(\w[\w./-]*))?", re.ASCII)


def find_checkpoint(location: str, catalog: str = "") -> ModelFolder:
    """A folder, a hub id with an optional @revision, or a pair in the catalogue at this URL.

    A cached model needs no network.
    """
    if pair := pair_in(location):
        location = str(fetch_pair(pair, catalog))
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (Path's raises for an unknown user)
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises for a name that is too long)
        return FirefoxFolder(path) if is_firefox_folder(path) else ModelFolder(path)
    if os.path.isfile(path):  # noqa: PTH113
        raise StartupError(f"{location} is a file: name the model's folder")
    if not (named := _HUB_ID.fullmatch(location)):
        raise StartupError(f"{location} is neither a folder nor a hub id")
    hub_id, revision = named[1], named[2] or "main"
    folder = _cached(hub_id, revision) or _download(hub_id, revision)
    _complete(hub_id, folder)
    return ModelFolder(folder, folder.name)


def cache_folder() -> Path:
    """As huggingface_hub finds it. Importing that would slow every start."""
    variable = os.environ.get
    home = variable("HF_HOME", f"{variable('XDG_CACHE_HOME', '~/.cache')}/huggingface")
    folder = variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", f"{home}/hub"))
    return Path(os.path.expandvars(folder)).expanduser()


def _cached(hub_id: str, revision: str) -> Path | None:
    repository = cache_folder() / f"models--{hub_id.replace('/', '--')}"
    try:
        reference = repository / "refs" / revision
        commit = reference.read_text().strip() if reference.is_file() else revision
        folder = repository / "snapshots" / commit
        check_runnable(ModelFolder(folder))
        weights = weight_files(folder, SAFETENSORS) or weight_files(folder, PICKLED)
    except (OSError, StartupError):
        return None
    return folder if weights and all(path.exists() for path in weights) else None


def _download(hub_id: str, revision: str) -> Path:
    """Files are asked for by name, as transformers does, since not every mirror can list them.

    The weights come last: they are wasted on a model that cannot run, and once they are there,
    the cached folder is known to be whole.
    """
    with _no_progress_bars():
        if not (config := _fetch(hub_id, revision, "config.json")):
            raise StartupError(f"{hub_id} is not a folder, and the hub has no such model")
        folder = config.parent
        fetch = partial(_fetch, hub_id, folder.name)  # all from one commit
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(fetch, [*SMALL_FILES, index_of(SAFETENSORS), index_of(PICKLED)]))
    check_runnable(ModelFolder(folder))
    for name in (SAFETENSORS, PICKLED):
        if name == PICKLED:
            require_unpickler(hub_id)
        for shard in [path.name for path in weight_files(folder, name)] or [name]:
            fetch(shard)
        if weight_files(folder, name):
            break
    return folder


def _optional_files(checkpoint: ModelFolder) -> list[str]:
    """Those that a model would load without, and then go wrong."""
    names = ["generation_config.json", "tokenizer_config.json"]
    if architecture_of(checkpoint) in (gpt2, llama):
        names += ["chat_template.jinja", "special_tokens_map.json", "tokenizer.json"]
    if checkpoint.tokenizer_kind() != "json":
        names.append("added_tokens.json")
    return names


def _complete(hub_id: str, folder: Path) -> None:
    """Another program, or a broken download, may have cached only some of a model's files."""
    absent = folder.parents[1] / ".no_exist" / folder.name  # the hub's client notes those it lacks
    names = _optional_files(ModelFolder(folder))
    names = [name for name in names if not ((folder / name).exists() or (absent / name).exists())]
    for at, name in enumerate(names):
        try:
            with _no_progress_bars():
                found = _fetch(hub_id, folder.name, name)
        except StartupError as error:
            lacking, cause = ", ".join(names[at:]), first_line(error.__cause__ or error)
            log.warning(
                "%s is cached without %s, and the hub cannot be asked: %s", hub_id, lacking, cause
            )
            return
        if not found:
            with suppress(OSError):  # the client does not note a mirror's 404
                absent.mkdir(parents=True, exist_ok=True)
                (absent / name).touch()


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    from huggingface_hub.utils.tqdm import disable_progress_bars, enable_progress_bars

    ours_to_choose = "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ
    if ours_to_choose:
        disable_progress_bars()
    try:
        yield
    finally:
        if ours_to_choose:
            enable_progress_bars()


def _fetch(hub_id: str, revision: str, name: str) -> Path | None:
    """None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(hub_id, name, revision=revision))
    except errors.RevisionNotFoundError:
        raise StartupError(f"{hub_id} has no revision {revision}") from None
    except Exception as error:  # the hub's client raises errors of many unrelated kinds
        cause = error if hasattr(error, "response") else error.__cause__ or error
        if isinstance(error, errors.RepositoryNotFoundError):
            problem = "the hub has no such model, or it is private or gated (set HF_TOKEN)"
        elif getattr(getattr(cause, "response", None), "status_code", 0) == 404:
            return None
        elif isinstance(error, errors.LocalEntryNotFoundError):
            problem = f"is neither cached nor within reach: {first_line(cause)}"
        else:
            problem = f"it cannot be fetched: {first_line(cause)}"
        raise StartupError(f"{hub_id} is not a folder, and {problem}") from cause
