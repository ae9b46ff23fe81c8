"""A client in Go, which has only the proto files or the server's reflection."""

import json
import subprocess

import pytest

from tests.production.operating import PATIENCE, SERVICE
from tests.production.replicas import ROOT, program

PROTO_FILES = ["-import-path", ROOT / "protos", "-proto", "livebeam/v1/service.proto"]


@pytest.mark.parametrize("contract", [PROTO_FILES, []], ids=["proto files", "reflection"])
def test_grpcurl_streams_a_translation_and_scores_it(running, contract):
    def call(method, request):
        command = [program("grpcurl"), "-plaintext", *contract, "-d", json.dumps(request)]
        command += [running.address, f"{SERVICE[1:]}/{method}"]
        printed = subprocess.check_output(command, encoding="utf-8", timeout=PATIENCE)
        return json.loads("[" + printed.replace("\n}\n{", "},{") + "]")

    request = {"text": "The house is small.", "text_options": {"target_language": "de"}}
    updates = call("Decode", request)
    text = "".join(update.get("settled", "") for update in updates)
    assert text == "Das Haus ist klein." and len(updates) > 1

    references = [{"texts": ["Das Haus ist klein!"]}]
    (reply,) = call("Score", {"systems": [{"candidates": [text]}], "references": references})
    precisions = 4 / 5 * 3 / 4 * 2 / 3 * 1 / 2
    assert reply["systems"][0]["scores"][0]["score"] == pytest.approx(100 * precisions**0.25)
