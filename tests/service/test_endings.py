"""A call that fails while it writes still gives its client the reason."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.service.calls import Calls
from tests.production.operating import PATIENCE, SMALL_WINDOW

STOPPING = RequestError(Reason.UNAVAILABLE, "the server is stopping")
SMALL, LARGE = 10, 1 << 20  # bytes. The large one waits for its reader


@asynccontextmanager
async def stream_from(handler):
    behavior = Calls(lambda: 0, lambda _: None, log_text=False).behavior("Decode", handler)
    methods = {"Decode": grpc.unary_stream_rpc_method_handler(behavior)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("test", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", SMALL_WINDOW) as channel:
            yield channel.unary_stream("/test/Decode")(b"", timeout=PATIENCE)
    finally:
        await server.stop(0)


async def interrupted(call, update):
    asyncio.get_running_loop().call_soon(call.interrupt, STOPPING)
    await call.write(update)


async def failing_in_another_task(call, update):
    writing = asyncio.create_task(call.write(update))
    await asyncio.sleep(0)
    writing.cancel()
    raise STOPPING


@pytest.mark.parametrize("ending", [interrupted, failing_in_another_task])
@pytest.mark.parametrize("sizes", [[SMALL], [LARGE], [SMALL, SMALL], [SMALL, LARGE]], ids=repr)
async def test_the_status_follows_a_write_that_was_cut_off(ending, sizes):
    ended = asyncio.Event()

    async def handler(request, call):
        try:
            for size in sizes[:-1]:
                await call.write(bytes(size))
            await ending(call, bytes(sizes[-1]))
        finally:
            ended.set()

    async with stream_from(handler) as stream:
        await asyncio.wait_for(ended.wait(), PATIENCE)  # it lets go before its client reads
        with pytest.raises(grpc.RpcError) as raised:
            async for _ in stream:
                pass
    assert raised.value.code() is grpc.StatusCode.UNAVAILABLE
    assert raised.value.details() == STOPPING.message
