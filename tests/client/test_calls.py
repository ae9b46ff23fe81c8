"""Ordering, cancelling, deadlines and errors, against a server that the test holds still."""

import asyncio
import itertools
import pickle
import threading

import pytest

import livebeam


@pytest.fixture
def blocking(scripted):
    with livebeam.Client(scripted.address) as client:
        yield client


@pytest.fixture
async def asynchronous(scripted):
    async with livebeam.AsyncClient(scripted.address, retries=0) as client:
        yield client


@pytest.fixture(params=["blocking", "asynchronous"])
def collect(request, scripted):
    """Runs either client's translate_many, putting its outcomes in `into`."""

    def blocking(texts, into, limit=None, **settings):
        with livebeam.Client(scripted.address) as client:
            into.extend(itertools.islice(client.translate_many(texts, **settings), limit))

    async def asynchronous(texts, into, limit=None, **settings):
        async with livebeam.AsyncClient(scripted.address) as client:
            outcomes = client.translate_many(texts, **settings)
            async for outcome in outcomes:
                into.append(outcome)
                if len(into) == limit:
                    await outcomes.aclose()

    if request.param == "blocking":
        return blocking
    return lambda *arguments, **settings: asyncio.run(asynchronous(*arguments, **settings))


def test_many_keeps_order_and_works_on_behind_a_slow_text(collect, scripted):
    def release_after_the_last():
        try:
            scripted.wait_for_end("e")
            order.append("the last ended")
        finally:
            scripted.release.set()

    order, outcomes = [], []
    threading.Thread(target=release_after_the_last).start()
    collect(iter(["hold a", "b", "c", "d", "e"]), outcomes, concurrency=2)
    assert [outcome.text for outcome in outcomes] == ["HOLD A", "B", "C", "D", "E"]
    assert order == ["the last ended"]


def test_many_reads_an_endless_input_only_a_little_ahead(collect):
    numbers, outcomes = itertools.count(), []
    collect(map(str, numbers), outcomes, limit=3, concurrency=2)
    assert [outcome.text for outcome in outcomes] == ["0", "1", "2"]
    assert next(numbers) < 20


def test_many_has_no_more_calls_open_than_its_concurrency(collect, scripted):
    def texts():
        for number in range(9):
            # A client may read one text ahead, to have it ready for the next free place.
            if number > 3:
                assert scripted.release.is_set()
            yield f"hold {number}"

    def release_when_full():
        for number in range(3):
            scripted.wait_for_call(f"hold {number}")
        scripted.release.set()

    outcomes = []
    threading.Thread(target=release_when_full).start()
    collect(texts(), outcomes, concurrency=3)
    assert len(outcomes) == 9


def test_a_failed_text_need_not_lose_the_others(collect):
    outcomes = []
    collect(["a", "fail TOO_LARGE", "\udc80", "d"], outcomes, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [
        livebeam.Translation,
        livebeam.TooLargeError,
        livebeam.InvalidRequestError,
        livebeam.Translation,
    ]


def test_a_failed_text_raises_in_its_turn(collect):
    outcomes = []
    with pytest.raises(livebeam.BusyError):
        collect(["a", "fail BUSY", "c"], outcomes)
    assert [outcome.text for outcome in outcomes] == ["A"]


def test_an_input_that_breaks_loses_nothing_before_it(collect):
    def texts():
        yield from "ab"
        raise OSError("disk")

    outcomes = []
    with pytest.raises(OSError, match="disk"):
        collect(texts(), outcomes)
    assert [outcome.text for outcome in outcomes] == ["A", "B"]


def test_many_refuses_one_string_and_no_concurrency(collect):
    with pytest.raises(TypeError, match="texts must be a list"):
        collect("The house.", [])
    with pytest.raises(livebeam.InvalidRequestError, match="concurrency"):
        collect(["a"], [], concurrency=0)


def test_closing_many_cancels_its_calls(blocking, scripted):
    def texts():
        yield from ("hold a", "hold b")
        scripted.wait_for_call("hold b")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        next(blocking.translate_many(texts()))
    scripted.wait_for_end("hold b")


async def test_closing_many_cancels_its_calls_in_asyncio(asynchronous, scripted):
    outcomes = asynchronous.translate_many(["a", "hold b"])
    await anext(outcomes)
    await asyncio.to_thread(scripted.wait_for_call, "hold b")
    await outcomes.aclose()
    await asyncio.to_thread(scripted.wait_for_end, "hold b")


def test_an_update_keeps_the_text_of_its_own_moment(blocking, scripted):
    scripted.send("", "Das", "Die")
    scripted.send("Das", " Haus")
    scripted.finish(" Haus")
    with blocking.stream("x") as stream:
        updates = list(stream)
    assert [update.text for update in reversed(updates)] == ["Das Haus", "Das", ""]
    assert [hypothesis.tail for hypothesis in updates[0].hypotheses] == ["Das", "Die"]
    assert [update.result is None for update in updates] == [True, True, False]
    assert stream.text == "Das Haus"


def test_leaving_a_stream_cancels_it(blocking, scripted):
    scripted.send("Das")
    with blocking.stream("x") as stream:
        next(stream)
    scripted.wait_for_end("x")
    assert list(stream) == []


async def test_leaving_a_stream_cancels_it_in_asyncio(asynchronous, scripted):
    scripted.send("Das")
    async with asynchronous.stream("x") as stream:
        await anext(stream)
    await asyncio.to_thread(scripted.wait_for_end, "x")
    assert [update async for update in stream] == []


async def test_cancel_ends_a_waiting_reader_quietly_but_a_task_still_cancels(
    asynchronous, scripted
):
    async def read(stream):
        async with stream:
            return [update async for update in stream]

    for text in ("by the stream", "by the task"):
        stream = asynchronous.stream(text)
        reader = asyncio.create_task(read(stream))
        await asyncio.to_thread(scripted.wait_for_call, text)
        (stream if text == "by the stream" else reader).cancel()
        await asyncio.wait([reader])
        assert reader.cancelled() if text == "by the task" else reader.result() == []
        await asyncio.to_thread(scripted.wait_for_end, text)


async def test_a_stream_that_breaks_raises_and_keeps_its_text(asynchronous, scripted):
    scripted.send("Das")
    async with asynchronous.stream("x") as stream:
        await anext(stream)
        scripted.stop()
        with pytest.raises(livebeam.UnavailableError):
            await anext(stream)
    assert stream.text == "Das"


def test_timeouts_come_from_the_call_or_else_the_client(scripted):
    with livebeam.Client(scripted.address, timeout=0) as client:
        with pytest.raises(livebeam.DeadlineExceededError):
            client.translate("hold a")
        with pytest.raises(livebeam.DeadlineExceededError), client.stream("x") as stream:
            next(stream)
        assert client.translate("a", timeout=float("inf")).text == "A"


async def test_a_calls_metadata_overrides_the_clients(scripted):
    async with livebeam.AsyncClient(scripted.address, metadata={"Team": "a", "job": "1"}) as client:
        await client.translate("x", metadata={"job": "2"})
        assert (scripted.metadata["team"], scripted.metadata["job"]) == ("a", "2")
        with pytest.raises(livebeam.InvalidRequestError, match="'token'") as raised:
            await client.translate("x", metadata={"token": "secret\n"})
    assert "secret" not in str(raised.value)


def test_an_async_client_can_be_made_before_its_loop(scripted):
    client = livebeam.AsyncClient(scripted.address)

    async def use():
        async with client:
            return await client.translate("a")

    assert asyncio.run(use()).text == "A"


def test_an_absent_server_is_named_with_the_remedy(tmp_path):
    address = f"unix:{tmp_path}/s"
    client = livebeam.Client(address, retries=0)
    with client, pytest.raises(livebeam.UnavailableError) as raised:
        client.describe()
    assert address in str(raised.value) and "livebeam serve" in str(raised.value)


@pytest.mark.parametrize("address", ["", "localhost", "http://localhost:50051", ":50051"])
def test_a_malformed_address_is_refused_at_once(address):
    with pytest.raises(livebeam.InvalidRequestError, match="HOST:PORT"):
        livebeam.Client(address)


def test_every_reason_has_its_own_exception_which_survives_pickling(blocking):
    from livebeam.v1.errors_pb2 import ErrorReason

    reasons = [name.removeprefix("ERROR_REASON_") for name in ErrorReason.keys()[1:]]
    errors = list(blocking.translate_many([f"fail {r}" for r in reasons], return_exceptions=True))
    assert len({type(error) for error in errors} - {livebeam.LivebeamError}) == len(reasons)
    assert [error.reason for error in pickle.loads(pickle.dumps(errors))] == reasons
