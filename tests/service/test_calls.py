"""The server as a client with only the stubs sees it."""

import math
import subprocess

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from livebeam.v1 import decoding_pb2 as pb
from livebeam.v1 import errors_pb2, options_pb2, service_pb2, service_pb2_grpc
from livebeam_server.common.errors import Reason, WarningKind
from livebeam_server.search.options import SearchOptions, StopRule
from livebeam_server.search.reports import Fate, StopReason
from livebeam_server.service.cores import usable_cores
from tests.servers import running_server, wait_until

GERMAN = {"target_language": "de"}
ENDLESS = {"min_tokens": 1000, "max_tokens": 1000, "beam_width": 2}
INVALID = grpc.StatusCode.INVALID_ARGUMENT


@pytest.fixture
async def stub(server_address):
    async with grpc.aio.insecure_channel(server_address) as channel:
        yield service_pb2_grpc.LivebeamServiceStub(channel)


def request(text="The house is small.", text_options=GERMAN, **fields):
    return pb.DecodeRequest(text=text, text_options=text_options, **fields)


def wait_until_free(client):
    def activity():
        return client.describe().models[0].activity

    wait_until(lambda: not ((now := activity()).queued_segments or now.reserved_cache_bytes))
    return activity().steps


@pytest.mark.parametrize(
    ("bad", "code", "field", "says"),
    [
        (request(text_options={}), INVALID, "target_language", "de, fr, ro"),
        (request(text_options={"target_language": "xx"}), INVALID, "target_language", "de, fr, ro"),
        (request(text_options={"source_language": "de"}), INVALID, "source_language", "en"),
        (
            request(text_options={"model": "x" * 99_999}),
            grpc.StatusCode.NOT_FOUND,
            "model",
            "t5-small",
        ),
        (request(search={"beam_width": 0}), INVALID, "beam_width", "from 1 to 64"),
        (request(search={"beam_width": 65}), INVALID, "beam_width", "from 1 to 64"),
        (request(search={"beam_width": 2, "n_best": 3}), INVALID, "n_best", "from 1 to 2"),
        (request(search={"length_penalty": math.nan}), INVALID, "length_penalty", "from -10 to 10"),
        (request(search={"margin": math.inf}), INVALID, "margin", "-1 for off"),
        (request(search={"min_tokens": 300}), INVALID, "min_tokens", "from 0 to 256"),
        (request(search={"max_tokens": 2**31 - 1}), INVALID, "max_tokens", "from 1 to 1024"),
        (request(search={"stop_rule": 9}), INVALID, "stop_rule", "from 1 to 3"),
        (request(search={"preset": "fast"}), INVALID, "preset", "live"),
        (request(detail=7), INVALID, "detail", "from 0 to 3"),
        (request(steering={"required_phrases": [" "]}), INVALID, "required_phrases", "blank"),
        (request(steering={"required_phrases": ["집"]}), INVALID, "required_phrases", "'집'"),
        (request("a" * 2_000_001), INVALID, "text", "from 0 to 2000000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_request_names_its_field_and_harms_no_other(stub, bad, code, field, says):
    neighbour = stub.Decode(request())
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await stub.Decode(bad).read()
    assert raised.value.code() == code
    assert field in raised.value.details()
    assert says in raised.value.details()
    status = status_pb2.Status.FromString(
        raised.value.trailing_metadata()["grpc-status-details-bin"]
    )
    info = error_details_pb2.ErrorInfo.FromString(status.details[0].value)
    assert (info.domain, info.metadata["field"]) == ("livebeam", field)
    assert "".join([update.settled async for update in neighbour]) == "Das Haus ist klein."


async def test_each_item_has_its_own_result_or_error(stub):
    unsplit = GERMAN | {"split": False}
    texts = ["Thank you.", "word " * 600, ""]
    response = await stub.Translate(pb.TranslateRequest(texts=texts, text_options=unsplit))
    outcomes = [(one.text, one.error.reason) for one in response.translations]
    assert outcomes == [("Vielen Dank.", ""), ("", "TOO_LARGE"), ("", "")]

    ids = ([644, 1], [32128], [-1], [1, 644])
    pairs = [pb.LikelihoodPair(source="The", token_ids=tokens) for tokens in ids]
    response = await stub.Likelihood(pb.LikelihoodRequest(pairs=pairs, text_options=GERMAN))
    assert [one.error.field for one in response.likelihoods] == ["", *["token_ids"] * 3]


@pytest.mark.parametrize("updates", [0, 1, 5])
@pytest.mark.parametrize("text", ["Hello.", "Hello there. " * 300], ids=["running", "queued"])
async def test_cancelling_frees_the_place(stub, client, text, updates):
    before = wait_until_free(client)
    calls = [stub.Decode(request(text, search=ENDLESS)) for _ in range(3)]
    await stub.Describe(service_pb2.DescribeRequest())  # by now the calls have reached the server
    for _ in range(updates):
        await calls[0].read()
    for call in calls:
        call.cancel()
    assert wait_until_free(client) - before < 500


async def test_a_deadline_or_a_disconnection_frees_the_place(stub, client, server_address):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await stub.Translate(
            pb.TranslateRequest(texts=["Hello."] * 200, text_options=GERMAN, search=ENDLESS),
            timeout=0.3,
        )
    assert raised.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    before = wait_until_free(client)
    async with grpc.aio.insecure_channel(server_address) as channel:
        await service_pb2_grpc.LivebeamServiceStub(channel).Decode(request(search=ENDLESS)).read()
    assert wait_until_free(client) - before < 500


def test_health_and_reflection(server_address):
    with grpc.insecure_channel(server_address) as channel:
        for service in ("", "livebeam.v1.LivebeamService"):
            answer = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=service)
            )
            assert answer.status == answer.SERVING
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert "livebeam.v1.LivebeamService" in reflected.get_services()
        assert (
            reflected.FindFileContainingSymbol("livebeam.v1.DecodeRequest").package == "livebeam.v1"
        )


def test_without_the_extension_it_runs_and_says_so(tmp_path, monkeypatch):
    hide = "import sys\nsys.modules['livebeam_server.native._kernels'] = None\n"
    (tmp_path / "sitecustomize.py").write_text(hide)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        running_server(stderr=subprocess.PIPE) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        updates = service_pb2_grpc.LivebeamServiceStub(channel).Decode(request("Thank you."))
        assert list(updates)[-1].result.precision == "float32"
        warning = server.process.stderr.readline()
    assert "slow path" in warning
    assert "C compiler" in warning


@pytest.mark.parametrize(
    ("ours", "theirs", "prefix"),
    [
        (StopRule, options_pb2.StopRule, "STOP_RULE_"),
        (StopReason, pb.StopReason, "STOP_REASON_"),
        (Fate, pb.Fate, "FATE_"),
        (WarningKind, pb.WarningKind, "WARNING_KIND_"),
        (Reason, errors_pb2.ErrorReason, "ERROR_REASON_"),
    ],
)
def test_the_servers_enums_mirror_the_contract(ours, theirs, prefix):
    assert [(prefix + one.name, one.value) for one in ours] == theirs.items()[1:]


def test_the_servers_options_mirror_the_contract():
    assert set(SearchOptions.__slots__) == set(options_pb2.SearchOptions.DESCRIPTOR.fields_by_name)


def test_threads_follow_a_containers_quota(tmp_path):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_cores(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert usable_cores(tmp_path) == 1


@pytest.mark.parametrize("limited", ["a.slice", "a.slice/b.service"])
@pytest.mark.parametrize("version", [1, 2])
def test_threads_follow_a_quota_on_any_group_above(tmp_path, monkeypatch, version, limited):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    membership, root = tmp_path / "membership", tmp_path / ("cpu" if version == 1 else "")
    line = "4:cpu,cpuacct" if version == 1 else "0:"
    membership.write_text(f"5:memory:/other\n{line}:/a.slice/b.service\n")
    for group in ("a.slice", "a.slice/b.service", "other"):
        quota = {limited: 250_000, "other": 100_000}.get(group, 800_000)
        (root / group).mkdir(parents=True)
        files = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 100_000}
        for name, text in (files if version == 1 else {"cpu.max": f"{quota} 100000"}).items():
            (root / group / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path, membership) == 3
