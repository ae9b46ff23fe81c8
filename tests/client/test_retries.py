"""Retries and replays, through a relay that fails where the test says."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import livebeam
from livebeam.sdk import retrying as _retrying
from livebeam.v1 import decoding_pb2, service_pb2_grpc
from tests.client.scripted import PATIENCE

OPTIONS = {"target_language": "de", "beam_width": 2, "max_tokens": 6}
TEXT = "  The house is small. Thank you.\n\nIt is old. \n"
QUOTED = 'He said: "Go. Now." She left (at last. Why?). "No. Stay," I said. End.'


class Relay(service_pb2_grpc.LivebeamServiceServicer):
    """Each call takes the next of `cuts`, and fails after that many messages."""

    def __init__(self, upstream):
        self.upstream = service_pb2_grpc.LivebeamServiceStub(upstream)
        self.cuts, self.texts, self.ids = [], [], set()
        self.first_segments = []
        self.code = grpc.StatusCode.UNAVAILABLE
        self.alter = lambda message: None  # from the second call on
        self.dead_after = None  # the text from which on every Translate call fails
        self._replies = {}

    def Decode(self, request, context):
        cut = self._record(request.text, context)
        self.first_segments.append(request.first_segment)
        key = request.SerializeToString()
        if key not in self._replies:
            self._replies[key] = [m.SerializeToString() for m in self.upstream.Decode(request)]
        for serialized in self._replies[key][:cut]:
            message = decoding_pb2.DecodeResponse.FromString(serialized)
            if len(self.texts) > 1:
                self.alter(message)
            yield message
        if cut is not None:
            context.abort(self.code, "as scripted")

    def Translate(self, request, context):
        text = request.texts[0]
        if self._record(text, context) is not None or text >= (self.dead_after or "\uffff"):
            context.abort(self.code, "as scripted")
        return decoding_pb2.TranslateResponse(translations=[{"text": text.upper()}])

    def _record(self, text, context):
        self.texts.append(text)
        self.ids.add(dict(context.invocation_metadata())["x-request-id"])
        return self.cuts.pop(0) if self.cuts else None


@pytest.fixture
def relay(server_address, monkeypatch):
    monkeypatch.setattr(_retrying, "_FIRST_DELAY", 0.001)
    with grpc.insecure_channel(server_address) as upstream:
        relay, server = Relay(upstream), grpc.server(ThreadPoolExecutor(4))
        service_pb2_grpc.add_LivebeamServiceServicer_to_server(relay, server)
        relay.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        yield relay
        server.stop(0).wait()


@pytest.fixture(params=["blocking", "asynchronous"])
def read(request, relay):
    """A stream's updates, by either client."""

    def blocking(text, cuts, retries=4, **options):
        relay.cuts, relay.texts = list(cuts), []
        with livebeam.Client(relay.address, retries=retries) as client:
            return list(client.stream(text, **OPTIONS | options))

    async def asynchronous(text, cuts, retries=4, **options):
        relay.cuts, relay.texts = list(cuts), []
        async with livebeam.AsyncClient(relay.address, retries=retries) as client:
            return [update async for update in client.stream(text, **OPTIONS | options)]

    if request.param == "blocking":
        return blocking
    return lambda *arguments, **options: asyncio.run(asynchronous(*arguments, **options))


def outcome(updates):
    """All that must not depend on where a stream broke."""
    places = [(update.segment.index, bool(update.result), update.step) for update in updates]
    assert places == sorted(set(places))
    results = [(u.segment, u.result.segment, u.result.hypotheses[0]) for u in updates if u.result]
    traced = [(u.segment.index, step.step) for u in updates for step in u.trace]
    return "".join(update.settled for update in updates), updates[-1].text, results, traced


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TEXT, {}),
        (TEXT, {"prefix": "Ein", "required_phrases": ["gut"], "detail": "trace"}),
        (TEXT, {"previous": "Das Gebäude. Danke sehr. Er ist alt.", "previous_bias": 0.9}),
        ("Hi。Yes。No。", {"source_language": "en"}),
        ("Hello. " + "we walked on and on, " * 26 + "and slept. Bye.", {"max_tokens": 3}),
        (TEXT, {"split": False}),
        (QUOTED, {"max_tokens": 3}),
        (QUOTED, {"max_tokens": 3, "protect": False}),
        (TEXT, {"prefix": "Ein Haus.  Danke sehr.\n\nEr"}),
        (TEXT, {"segment_prefixes": [{"start": 34, "end": 44, "prefix": "Er"}]}),
        ("Press <b>Save</b> now. --- Then <i>go. Run</i> {n}.\t😀\n", {"max_tokens": 8}),
        (" \n", {}),
        ("<p>Go <b>now</b>. Stay.</p>\n<p>Why?</p>", {"input_format": "html"}),
        ("# Hi\n\nGo *home*\nnow. Stay.\n", {"input_format": "markdown", "prefix": "Hallo"}),
    ],
    ids=[
        "plain",
        "steered",
        "previous",
        "unspaced",
        "divided",
        "unsplit",
        "quoted",
        "unprotected",
        "long prefix",
        "prefix by span",
        "markup",
        "blank",
        "html",
        "markdown",
    ],
)
def test_a_stream_that_breaks_anywhere_reads_as_an_unbroken_one(read, text, options):
    whole = read(text, [], **options)
    for cut in range(len(whole) + 1):
        assert outcome(read(text, [cut, 1], **options)) == outcome(whole), cut


def test_a_broken_stream_goes_on_with_the_seed_that_the_server_chose(read):
    broken = read(TEXT, [3, 9], temperature=3)
    whole = read(TEXT, [], temperature=3, seed=broken[0].message.seed)
    assert outcome(broken) == outcome(whole)


def test_it_asks_again_from_the_unfinished_segment_under_the_same_id(read, relay):
    first_end = next(n for n, update in enumerate(read(TEXT, []), 1) if update.result)
    relay.ids.clear()
    read(TEXT, [first_end])
    assert relay.texts == [TEXT, TEXT] and relay.first_segments[-2:] == [0, 1]
    assert len(relay.ids) == 1


def test_the_server_streams_nothing_before_the_first_segment(server_address):
    def segments(first):
        request = decoding_pb2.DecodeRequest(
            text=TEXT, text_options={"target_language": "de"}, first_segment=first
        )
        return {
            m.segment.index for m in service_pb2_grpc.LivebeamServiceStub(channel).Decode(request)
        }

    with grpc.insecure_channel(server_address) as channel:
        assert [segments(first) for first in (1, 2, 3, 2**31 - 1)] == [{1, 2}, {2}, set(), set()]
        with pytest.raises(grpc.RpcError, match="first_segment must be at least 0"):
            segments(-1)


def test_progress_earns_a_stream_its_retries_back(read):
    assert read("The house is small.", [1, 2, 3], retries=1)[-1].result
    with pytest.raises(livebeam.UnavailableError):
        read("The house is small.", [1, 1], retries=1)


@pytest.mark.parametrize("change", [str.upper, lambda settled: ""], ids=["other", "shorter"])
def test_a_replay_that_differs_raises(read, relay, change):
    text, greedy = "The house is small.", {"beam_width": 1}
    cut = next(n for n, update in enumerate(read(text, [], **greedy), 1) if update.settled)
    relay.alter = lambda message: setattr(message, "settled", change(message.settled))
    with pytest.raises(livebeam.ReplayError):
        read(text, [cut], **greedy)


async def test_unary_calls_are_retried_up_to_the_limit(relay):
    with livebeam.Client(relay.address, retries=2) as client:
        relay.cuts = [0] * 2
        assert client.translate("a").text == "A"
        relay.cuts = [0] * 2
        assert [one.text for one in client.translate_many(["a", "b"])] == ["A", "B"]
        relay.cuts, relay.texts = [0] * 9, []
        with pytest.raises(livebeam.UnavailableError):
            next(client.translate_many(["a"]))
        assert len(relay.texts) == 3
    async with livebeam.AsyncClient(relay.address, retries=1) as client:
        relay.cuts = [0]
        assert (await client.translate("a")).text == "A"


@pytest.mark.parametrize(
    ("retries", "code"),
    [(0, "UNAVAILABLE"), (4, "INVALID_ARGUMENT"), (4, "INTERNAL"), (4, "UNAUTHENTICATED")],
)
def test_nothing_is_retried_in_vain_or_when_retries_are_off(relay, retries, code):
    relay.cuts, relay.code = [0], grpc.StatusCode[code]
    with (
        livebeam.Client(relay.address, retries=retries) as client,
        pytest.raises(livebeam.LivebeamError) as raised,
    ):
        client.translate("a")
    assert (raised.value.code, len(relay.texts)) == (code, 1)


def test_no_wait_outlasts_the_timeout_a_cancel_or_the_client(relay, monkeypatch):
    monkeypatch.setattr(_retrying, "_FIRST_DELAY", 10_000)
    monkeypatch.setattr(_retrying, "_MAX_DELAY", 10_000)
    waiting, delay_after = threading.Semaphore(0), _retrying.Attempts.delay_after

    def announced(attempts, failure):
        delay = delay_after(attempts, failure)
        waiting.release()
        return delay

    monkeypatch.setattr(_retrying.Attempts, "delay_after", announced)
    relay.cuts = [0] * 3
    with ThreadPoolExecutor(1) as side, livebeam.Client(relay.address) as client:
        with pytest.raises(livebeam.UnavailableError):
            client.translate("a", timeout=PATIENCE)
        stream = client.stream("", **OPTIONS)
        reading = side.submit(list, stream)
        assert waiting.acquire(timeout=PATIENCE)
        stream.cancel()
        assert reading.result(PATIENCE) == []
        calling = side.submit(client.translate, "a")
        assert waiting.acquire(timeout=PATIENCE)
    with pytest.raises(livebeam.LivebeamError, match="closed"):
        calling.result()


def test_it_closes_after_ctrl_c_in_the_middle_of_a_calls_start(scripted, monkeypatch):
    def interrupt(state):
        raise KeyboardInterrupt

    monkeypatch.setattr("grpc._channel._run_channel_spin_thread", interrupt)
    monkeypatch.setattr("livebeam.sdk.client._CLOSING_SECONDS", 0.1)
    with pytest.raises(KeyboardInterrupt), livebeam.Client(scripted.address) as client:
        list(client.translate_many(["a"]))


def test_a_file_keeps_its_finished_lines_and_goes_on_from_them(relay, command, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    source.write_text("a\n\nb\nc\nd\n")
    arguments = ["translate", "-i", source, "-o", output, "--resume", "--server", relay.address]
    relay.dead_after = "c"
    ran = command(*arguments)
    assert (ran.code, output.read_text()) == (3, "A\n\nB\n") and "line 4" in ran.err

    output.write_text("A\n\nB\nhalf a li")
    relay.dead_after, relay.texts = None, []
    assert command(*arguments) == (0, "", "")
    assert output.read_text() == "A\n\nB\nC\nD\n" and set(relay.texts) == {"", "c", "d"}


def test_an_output_file_is_not_harmed_by_a_mistake(relay, command, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    source.write_text("a\n")
    output.write_text("1\n2\n")
    for flags, words in (
        (["-o", output, "--resume"], "more lines than the input, which has 1"),
        (["-o", output, "--resume", "--json"], "--resume needs"),
        (["--resume"], "--resume needs"),
        (["-o", source], "both the input and the output"),
        (["-o", output, "--concurrency=0"], "--concurrency"),
        (["-o", tmp_path / "no" / "out"], "cannot write"),
    ):
        ran = command("translate", "-i", source, "--server", relay.address, *flags)
        assert ran.code == 2 and words in ran.err
    assert (source.read_text(), output.read_text()) == ("a\n", "1\n2\n")
    assert command("translate", "-i", source, "-o", output, "--server", relay.address).code == 0
    assert output.read_text() == "A\n"
