"""When a write may take a connection that was kept."""

import asyncio
from contextlib import asynccontextmanager, suppress

from hermes_testkit.conformance.clients.transport import Transport


@asynccontextmanager
async def server_that_drops(after):
    """Answers the status in the path. After `after`, it drops the connection's next request unannounced."""
    connections = []

    async def serve(reader, writer):
        connections.append(answered := [])
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
            while (head := await reader.readuntil(b"\r\n\r\n")) and after not in answered:
                answered.append(status := int(head.split()[1][1:]))
                writer.write(f"HTTP/1.1 {status} X\r\nContent-Length: 2\r\n\r\n{{}}".encode())
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        transport, url = Transport(20), f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

        async def send(method, status):
            assert (await transport.send(method, f"{url}/{status}", {}, None, 20))[0].status == status

        try:
            yield send, connections
        finally:
            await transport.aclose()


async def test_writes_share_a_connection_until_a_server_error():
    async with server_that_drops(after=500) as (send, connections):
        for status in (201, 422, 500, 201):
            await send("POST", status)
    assert connections == [[201, 422, 500], [201]]


async def test_a_server_that_has_dropped_a_kept_connection_gets_each_write_on_a_new_one():
    async with server_that_drops(after=200) as (send, connections):
        for method in ("GET", "GET", "POST", "POST"):
            await send(method, 200)
    assert connections == [[200]] * 4
