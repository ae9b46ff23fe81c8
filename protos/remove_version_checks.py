"""Lets the stubs under a folder load with older releases of grpcio and protobuf.

protoc makes each stub refuse any release older than its own, though the stub is only a serialized
descriptor and a few calls. The real floors are in client/pyproject.toml, where an installer sees
them, and tests/packaging runs the SDK at those floors.
"""

import re
import sys
from pathlib import Path

CHECKS = {
    "*_pb2.py": [
        r"from google\.protobuf import runtime_version as _runtime_version\n",
        r"_runtime_version\.ValidateProtobufRuntimeVersion\(\n.*?\n\)\n",
    ],
    "*_pb2_grpc.py": [
        r"import warnings\n",
        r"\nGRPC_GENERATED_VERSION = .*?raise RuntimeError\(\n.*?\n    \)\n",
    ],
}

if __name__ == "__main__":
    for names, patterns in CHECKS.items():
        for stub in Path(sys.argv[1]).glob(names):
            text = stub.read_text("utf-8")
            for pattern in patterns:
                text, found = re.subn(pattern, "", text, count=1, flags=re.DOTALL)
                if not found:
                    sys.exit(f"{stub} has nothing that matches {pattern}")
            stub.write_text(text, "utf-8")
