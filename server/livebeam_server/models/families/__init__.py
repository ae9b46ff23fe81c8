"""The architectures that can be served. To add one, write its file and list it here."""

from collections.abc import Mapping
from typing import Protocol

from livebeam_server.backends.network import Network, Transducer
from livebeam_server.common.errors import StartupError
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.firefox import FirefoxFolder
from livebeam_server.models.checkpoint.folder import ModelFolder, check_config
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families import (
    bart,
    firefox,
    gpt2,
    llama,
    m2m100,
    marian,
    parakeet,
    t5,
    whisper,
)


class Architecture(Protocol):
    def describe(self, checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
        """controls: the tokenizer's control tokens by name, language codes among them."""

    def network(self, checkpoint: ModelFolder) -> Network | Transducer: ...


# By config.json's model_type.
_ARCHITECTURES: dict[str, Architecture] = {
    "bart": bart,
    "gpt2": gpt2,
    "llama": llama,
    "m2m_100": m2m100,
    "marian": marian,
    "mistral": llama,
    "mt5": t5,
    "parakeet_tdt": parakeet,
    "qwen2": llama,
    "qwen3": llama,
    "t5": t5,
    "whisper": whisper,
}


def architecture_of(checkpoint: ModelFolder) -> Architecture:
    if isinstance(checkpoint, FirefoxFolder):
        return firefox
    kind = str(checkpoint.config["model_type"])
    if kind not in _ARCHITECTURES:
        known = ", ".join(_ARCHITECTURES)
        raise StartupError(f"{checkpoint.folder} is a {kind!r} model, and livebeam runs {known}")
    check_config(checkpoint.config)
    return _ARCHITECTURES[kind]


def check_runnable(checkpoint: ModelFolder) -> None:
    architecture_of(checkpoint)
    checkpoint.tokenizer_kind()


def network_of(checkpoint: ModelFolder) -> Network | Transducer:
    if isinstance(network := architecture_of(checkpoint).network(checkpoint), Transducer):
        return network
    return Generation(checkpoint, start=0, end=0).renormalized(network)
