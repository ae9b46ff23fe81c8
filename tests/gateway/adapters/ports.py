"""A server with an HTTP port and a token, and the clients that reach it."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import openai

import livebeam
from tests.gateway.bridges import PATIENCE, Bridge
from tests.production.operating import Operated, operated
from tests.servers import wait_until

TOKEN = "tok-3f9a/1c+77=="
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Port(Bridge):
    server: Operated
    grpc: livebeam.Client
    openai: openai.OpenAI

    def logged_warnings(self, request_id):
        message = f"request {request_id} has warnings"
        lines = wait_until(
            lambda: [one for one in self.server.log_path.read_text().split("\n") if message in one]
        )
        return json.loads(lines[0])["kinds"]


def openai_at(url, key=TOKEN):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{url}v1", api_key=key, max_retries=0, timeout=PATIENCE, http_client=direct
    )


@contextmanager
def served(folder, *flags, threads=1):
    (folder / "tokens").write_text(TOKEN)
    own = ["--http-listen=127.0.0.1:0", f"--token-file={folder / 'tokens'}"]
    own += [f"--threads={threads}"] * bool(threads)
    with operated(*own, *flags) as server:
        url = wait_until(lambda: server.events("http listening"))[0]["address"]
        assert urlsplit(url).hostname == "127.0.0.1"
        with livebeam.Client(server.address, token=TOKEN) as grpc, openai_at(url) as client:
            yield Port(url, server.process, server, grpc, client)


def checked(answer):
    """The client builds its objects without a look at their fields, so this has it look."""
    return type(answer).model_validate(answer.to_dict())
