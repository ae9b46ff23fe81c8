import asyncio
import operator
from contextlib import ExitStack

import pytest

import livebeam
from tests.production.operating import PATIENCE
from tests.production.replicas import cluster, translate_through_mishaps
from tests.production.traffic import GERMAN, SHORT
from tests.servers import wait_until

_WIDEST_CALLS = 68  # of width 64 fill a server that has the default limits


@pytest.fixture(scope="module")
def behind_haproxy():
    with cluster() as started:
        yield started


def test_errors_ids_and_cancelling_pass_through_the_proxy(behind_haproxy):
    first, second = behind_haproxy.replicas
    with livebeam.Client(behind_haproxy.address, retries=0) as client:
        with pytest.raises(livebeam.UnknownModelError):
            client.translate("a", model="none")
        with first.frozen(), second.frozen():
            streams = [client.stream("Hi.", **GERMAN) for _ in range(4)]
            for replica in (first, second):
                replica.wait_for_calls(2)
            for stream in streams:
                stream.cancel()
            for replica in (first, second):
                replica.wait_for_calls(0)
    wait_until(lambda: {s.request_id for s in streams} <= _logged(first) | _logged(second))


async def test_busy_passes_through_the_proxy_for_texts_that_take_a_while_to_send(behind_haproxy):
    first, second = behind_haproxy.replicas
    with first.frozen(), second.frozen(), ExitStack() as held:
        for replica in (first, second):
            direct = held.enter_context(livebeam.Client(replica.address, retries=0))
            for _ in range(_WIDEST_CALLS):
                held.enter_context(direct.stream("Hi.", beam_width=64, max_tokens=4, **GERMAN))
            replica.wait_for_calls(_WIDEST_CALLS)
        proxied = livebeam.AsyncClient(behind_haproxy.address, retries=0, timeout=PATIENCE)
        async with proxied as client:
            for _ in range(20):
                firsts = (anext(client.stream("Hi. " * 60_000, **GERMAN)) for _ in range(30))
                errors = await asyncio.gather(*firsts, return_exceptions=True)
                assert set(map(type, errors)) == {livebeam.BusyError}
    for replica in (first, second):
        replica.wait_until_idle()


def _logged(replica):
    return {call["request_id"] for call in replica.events("call")}


def test_a_client_balances_by_itself_over_a_list_of_addresses(behind_haproxy):
    replicas = behind_haproxy.replicas
    with livebeam.Client("ipv4:" + ",".join(replica.address for replica in replicas)) as client:
        before = [_logged(replica) for replica in replicas]
        wait_until(
            lambda: client.describe() and all(map(operator.gt, map(_logged, replicas), before))
        )


def test_restarts_and_a_kill_lose_and_repeat_no_line(behind_haproxy):
    lines = [f"{number} days." for number in range(2, 50)]
    with livebeam.Client(behind_haproxy.address) as client:
        expected = [one.text for one in client.translate_many(lines, max_tokens=4, **GERMAN)]
    assert len(set(expected)) > 40
    assert translate_through_mishaps(behind_haproxy, lines, ["--max-tokens=4"]) == expected


def test_a_stream_goes_on_after_its_replica_is_killed(behind_haproxy):
    if behind_haproxy.replicas[0].process.poll() is not None:
        behind_haproxy.restart(0)
    with livebeam.Client(behind_haproxy.address) as client:
        sentence = client.translate(SHORT[0], **GERMAN).text
        stream = client.stream(" ".join([SHORT[0]] * 100), **GERMAN)
        next(update for update in stream if update.settled)
        (serving,) = (r for r in behind_haproxy.replicas if r.metric("requests_in_progress"))
        serving.process.kill()
        assert list(stream)[-1].text == " ".join([sentence] * 100)
