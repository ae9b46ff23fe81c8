"""A checkpoint resumes its own session on any replica, and no other session."""

import grpc
import pytest

from livebeam.v1 import live_pb2 as pb
from livebeam.v1.service_pb2_grpc import LivebeamServiceStub
from tests.live.talking import TALK, TOYS
from tests.servers import running_server

TEXT = f"We left.{' ' * 1200}{TALK}"
SESSION = {"target_languages": ["it"], "realtime": False}


def talk(server, text, **start):
    start = {"session": SESSION, "search": {"beam_width": 1}} | start
    pieces = [pb.LiveRequest(text={"text": text[at : at + 700]}) for at in range(0, len(text), 700)]
    with grpc.insecure_channel(server.address) as channel:
        return list(LivebeamServiceStub(channel).Live(iter([pb.LiveRequest(start=start), *pieces])))


def settled(updates):
    return "".join(update.settled for update in updates)


@pytest.fixture(scope="module")
def updates():
    with running_server(TOYS[0], "--threads=1") as server:
        return talk(server, TEXT)


@pytest.fixture(scope="module")
def replica():
    with running_server(TOYS[0], "--threads=1") as server:
        yield server


@pytest.fixture
def checkpoint(updates):
    found = next(update.checkpoint for update in updates if update.checkpoint.position)
    return pb.Checkpoint.FromString(found.SerializeToString())


def test_another_replica_goes_on_from_each(updates, replica):
    resumable = [(n, one.checkpoint) for n, one in enumerate(updates, 1) if one.checkpoint.state]
    assert len(resumable) > 3
    for count, checkpoint in resumable:
        rest = talk(replica, TEXT[int(checkpoint.position) :], checkpoint=checkpoint)
        assert settled(updates[:count] + rest) == settled(updates)


@pytest.mark.parametrize(
    "other",
    [
        {"session": SESSION | {"realtime": True}},
        {"session": SESSION | {"source_language": "en"}},
        {"search": {"beam_width": 2}},
        {"steering": {"banned_phrases": ["city"]}},
    ],
    ids=str,
)
def test_other_options_are_refused(replica, checkpoint, other):
    with pytest.raises(grpc.RpcError, match="a session with other options"):
        talk(replica, TEXT[int(checkpoint.position) :], checkpoint=checkpoint, **other)


def test_any_damage_is_noticed(replica, checkpoint):
    state = checkpoint.state
    changes = [{"position": checkpoint.position + 1}, {"revisions": 1}]
    for at, byte in enumerate(state):
        changes += [{"state": state[:at] + bytes([byte ^ 1]) + state[at + 1 :]}]
        changes += [{"state": state[:at]}]
    for change in changes:
        fields = {"position": checkpoint.position, "state": state} | change
        with pytest.raises(grpc.RpcError, match="checkpoint is damaged"):
            talk(replica, "", checkpoint=fields)
