"""Imports run one way: see docs/architecture.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import livebeam

ROOT = Path(__file__).resolve().parents[1]
_BELOW_PIPELINES = {"engine", "search", "text", "speech", "tokenizers", "models"}
LAYERS = {
    "service": {"planning", "pipelines", "scoring", *_BELOW_PIPELINES},
    "planning": {"pipelines", *_BELOW_PIPELINES},
    "pipelines": _BELOW_PIPELINES,
    "engine": {"search", "text", "speech", "tokenizers", "models", "backends"},
    "models": {"backends", "text", "tokenizers"},
    "backends": {"native"},
    "scoring": {"native"},
    "search": {"text", "tokenizers"},
    "speech": {"text"},
    "text": {"tokenizers"},
    "tokenizers": set(),
    "native": set(),
    "common": set(),
}


def imports_under(folder):
    """Each file's imports, as dotted names."""
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    for path in files:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                package = [*node.module.split(".")] if isinstance(node, ast.ImportFrom) else []
                yield from ((path, [*package, *alias.name.split(".")]) for alias in node.names)


def names_from_the_client(folder):
    """The X of each livebeam.X that is imported, or reached as an attribute."""
    imported = (names[1:2] for _, names in imports_under(folder) if names[0] == "livebeam")
    reached = {
        node.attr
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "livebeam"
    }
    return reached.union(*imported)


@pytest.mark.parametrize("layer", LAYERS)
def test_the_servers_layers(layer):
    forbidden = {*LAYERS} - LAYERS[layer] - {layer, "common"}
    for path, (package, *names) in imports_under(f"server/livebeam_server/{layer}"):
        assert not (package == "livebeam_server" and names[0] in forbidden), (path, names)
        assert layer == "service" or not package.startswith("grpc"), path
        assert layer == "service" or package != "livebeam", path
        assert layer in ("service", "planning", "pipelines") or package != "asyncio", path


def test_every_module_is_in_a_layer():
    root = ROOT / "server/livebeam_server"
    homes = {path.relative_to(root).parts[0] for path in root.rglob("*.py")}
    assert homes == {*LAYERS, "__init__.py", "__main__.py"}


def test_the_server_takes_only_the_contract_the_gateway_and_the_public_sdk():
    assert names_from_the_client("server") <= {"v1", "gateway", *livebeam.__all__}


def test_the_gateway_stands_on_the_public_sdk_alone():
    public = {"v1", "subtitles", *livebeam.__all__}
    assert names_from_the_client("client/livebeam/gateway") <= {"gateway", *public}
    for path, (package, *_) in imports_under("client/livebeam/gateway"):
        assert not package.startswith("grpc"), path
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) in ("self", "one"), (path, node.attr)


def test_the_sdk_knows_nothing_of_what_stands_on_it():
    assert names_from_the_client("client/livebeam/sdk") <= {"sdk", "v1", "installed"}


def test_the_client_takes_nothing_from_the_server():
    for path, (package, *_) in imports_under("client"):
        assert package != "livebeam_server", path


def test_the_servers_process_needs_no_numpy():
    code = "import sys, livebeam_server.service.server; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
