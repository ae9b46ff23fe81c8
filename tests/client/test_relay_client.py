"""The contract's calls one for one, and the parts of gRPC that are not public."""

import pytest

import livebeam
from livebeam.v1.live_pb2 import LiveRequest

GERMAN = {"target_language": "de"}


@pytest.fixture
async def relay(server_address):
    async with livebeam.RelayClient(server_address) as client:
        yield client


@pytest.mark.parametrize("blanks", [0, 300])
async def test_a_batch_is_one_call_with_an_outcome_for_each(relay, client, blanks):
    response = await relay.translate_batch(["Thank you.", *[""] * blanks, "Hello."], **GERMAN)
    first, last = (client.translate(text, **GERMAN).text for text in ("Thank you.", "Hello."))
    assert [item.text for item in response.translations] == [first, *[""] * blanks, last]

    response = await relay.likelihood_batch([("Yes.", "Ja."), ("Yes.", [10**9])], **GERMAN)
    assert response.likelihoods[0] == client.likelihood("Yes.", "Ja.", **GERMAN)
    assert response.likelihoods[1].error.reason == "INVALID_FIELD"


async def test_a_write_that_meets_the_calls_end_keeps_the_servers_error(relay):
    """This fails if gRPC changes the `_metadata_sent` or `_cython_call` of `write_request`."""
    for _ in range(20):
        call = relay.live_call()
        while await call.write(LiveRequest(audio=bytes(1 << 16))):
            pass
        with pytest.raises(livebeam.InvalidRequestError, match="must be its start"):
            await anext(aiter(call))
