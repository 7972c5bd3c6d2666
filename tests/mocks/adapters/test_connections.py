"""The server's side of HTTP/1.1 and of a WebSocket, byte by byte."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hermes_testkit.mocks.adapters import http_connection, websocket_connection
from hermes_testkit.mocks.adapters.server import bind, listening
from hermes_testkit.mocks.core.clock import settle
from hermes_testkit.mocks.core.messages import Dropped, Response, event_stream

HANDSHAKE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


class Echo:
    """Answers with a request's target and body, unless its path names something else."""

    def __init__(self):
        self.requests, self.sent = [], 0
        self.go_on, self.ended = asyncio.Event(), asyncio.Event()

    async def handle(self, request):
        self.requests.append(request)
        if request.path.startswith("/slow"):
            await self.go_on.wait()
        match request.path.removeprefix("/slow"):
            case "/drop":
                raise Dropped
            case "/broken" | "/cancelled":
                raise RuntimeError if request.path == "/broken" else asyncio.CancelledError
            case "/stream" | "/flood":
                return event_stream(self.chunks(request.path))
            case "/header":
                return Response(200, "ok", headers=request.query)
            case "/empty":
                return Response(204, "unsent")
        self.ended.set()
        return Response(200, raw=f"<{request.path}|{request.query_string}|{request.body.decode()}>".encode())

    async def chunks(self, path):
        try:
            while path == "/flood":
                self.sent += 1
                yield b"x" * 2**20
            yield b"one"
            yield b""
            await (self.go_on if path == "/stream" else asyncio.Event()).wait()
            yield b"two"
        finally:
            self.ended.set()

    async def open_socket(self, request, socket):
        if request.path == "/broken":
            raise RuntimeError("a fault of what is served")
        await socket.accept()
        while (message := await socket.receive()) is not None:
            await (socket.close(4321) if message == "close" else socket.send(repr(message)))
        self.ended.set()


@asynccontextmanager
async def echoing():
    echo, writers = Echo(), []

    async def send(text):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writers.append(writer)
        writer.write(text.encode("latin-1"))
        return reader, writer

    with bind("127.0.0.1", 0) as listener:
        echo.send, echo.url = send, f"ws://127.0.0.1:{listener.getsockname()[1]}"
        async with asyncio.timeout(30), listening(echo, listener):
            yield echo
    for writer in writers:
        writer.close()


def head(target, more="", method="GET"):
    return f"{method} {target} HTTP/1.1\r\nHost: here\r\n{more}\r\n"


def last(target, method="GET"):
    return head(target, "Connection: close\r\n", method)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


async def test_pipelined_requests_are_answered_in_order():
    async with echoing() as echo:
        chunked = head("/b", "Transfer-Encoding: chunked\r\n", "PUT") + "2\r\nhi\r\n0\r\nTrailer: 1\r\n\r\n"
        reader, writer = await echo.send(head("/slow") + chunked + head("/c", method="HEAD") + head("/empty"))
        await until(lambda: echo.requests)
        writer.write(last("http://here/d?e=%20").encode())
        echo.go_on.set()
        replies = (await reader.read()).split(b"HTTP/1.1 ")[1:]
    bodies = [reply.partition(b"\r\n\r\n")[2] for reply in replies]
    assert bodies == [b"</slow||>", b"</b||hi>", b"", b"", b"</d|e=%20|>"]
    assert not any("trailer" in request.headers for request in echo.requests)


async def test_a_request_may_come_a_byte_at_a_time():
    async with echoing() as echo:
        reader, writer = await echo.send("")
        for byte in (head("/a?b", "X-Name: é \r\nContent-Length: 2\r\n", "PUT") + "hi").encode("latin-1"):
            writer.write(bytes([byte]))
            await settle()
        await reader.readuntil(b"</a|b|hi>")
    assert echo.requests[0].headers["x-name"] == "é"


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ("nonsense\r\n\r\n", 400),
        ("GET / HTTP/1.1\r\n\r\n", 400),
        (head("/", "Host: again\r\n"), 400),
        (head("/é"), 400),
        (head("/", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"), 400),
        (head("/", "Connection: Upgrade\r\nUpgrade: websocket\r\n"), 400),
        (head("/", HANDSHAKE + "Content-Length: 2\r\n") + "hi", 400),
        (head("/broken"), 500),
        (head("/cancelled"), 500),
        ("GET / HTTP/1.0\r\n\r\n", 200),
        ("GET / HTTP/1.0\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", 200),
        (head("/", method="CONNECT") + "tunnel", 200),
        (last("/") + "more", 200),
        (head("/header?Connection=close"), 200),
    ],
)
async def test_these_get_one_reply_and_the_end_of_the_connection(sent, status):
    async with echoing() as echo:
        reader, _ = await echo.send(sent)
        reply = (await reader.read()).lower()
    assert reply.startswith(b"http/1.1 %d " % status)
    assert (reply.count(b"http/1.1 "), reply.count(b"\r\nconnection: close\r\n")) == (1, 1)


async def test_a_client_that_asks_is_told_to_send_its_body():
    async with echoing() as echo:
        reader, writer = await echo.send(head("/", "Expect: 100-Continue\r\nContent-Length: 2\r\n", "PUT"))
        assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        writer.write(b"hi")
        await reader.readuntil(b"</||hi>")


async def test_a_body_is_handed_on_once_it_passes_the_limit_and_its_rest_is_skipped(monkeypatch):
    monkeypatch.setattr(http_connection, "MAX_BODY_BYTES", 3)
    async with echoing() as echo:
        reader, writer = await echo.send(head("/", "Content-Length: 8\r\n", "PUT") + "1234")
        await reader.readuntil(b"</||1234>")
        writer.write(b"5678" + last("/next").encode())
        assert (await reader.read()).endswith(b"</next||>")
    assert len(echo.requests) == 2


async def test_a_reply_keeps_its_own_framing_and_takes_no_broken_header(caplog):
    async with echoing() as echo:
        reader, _ = await echo.send(last("/header?a=1%0A2&Content-Length=99&transfer-encoding=chunked"))
        lines = (await reader.read()).split(b"\r\n")
        assert [line for line in lines if line.startswith((b"a:", b"content-l", b"transfer"))] == [
            b"a: 1",
            b"a: 2",
            b"content-length: 4",
        ]
        for target in ("/header?a=1%0Db:2", "/header?a%20b=1", "/header?a:b=1", "/drop"):
            reader, _ = await echo.send(head(target))
            assert await reader.read() == b""
    assert caplog.text.count("cannot be sent\n") == 3


async def test_a_stream_is_chunked_and_leaves_the_connection_open():
    async with echoing() as echo:
        reader, _ = await echo.send(head("/stream") + last("/next"))
        await reader.readuntil(b"transfer-encoding: chunked\r\n\r\n3\r\none\r\n")
        echo.go_on.set()
        assert (await reader.read()).startswith(b"3\r\ntwo\r\n0\r\n\r\nHTTP/1.1 200 ")


@pytest.mark.parametrize("target", ["/slow", "/slow/stream", "/stream", "/flood"])
async def test_when_its_client_leaves_a_request_goes_on_and_a_stream_ends(target):
    async with echoing() as echo:
        _, writer = await echo.send(head(target))
        await until(lambda: echo.requests)
        writer.close()
        await writer.wait_closed()
        await settle()
        if target.startswith("/slow"):
            echo.go_on.set()
        await echo.ended.wait()
    assert echo.sent < 64  # it waited for the client, which never read


async def test_only_an_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr(http_connection, "IDLE_SECONDS", 0.02)
    async with echoing() as echo:
        (busy, _), (idle, _) = await echo.send(head("/slow")), await echo.send(head("/quick"))
        assert (await idle.read()).endswith(b"</quick||>")
        echo.go_on.set()
        assert (await busy.read()).endswith(b"</slow||>")


async def test_a_connection_past_the_limit_gets_503(monkeypatch):
    monkeypatch.setattr(http_connection, "MAX_CONNECTIONS", 1)
    async with echoing() as echo:
        first, _ = await echo.send(head("/"))
        await first.readuntil(b"</||>")
        second, _ = await echo.send(head("/"))
        assert (await second.read()).startswith(b"HTTP/1.1 503 ")


async def test_a_socket_joins_fragments_and_answers_pings():
    async with echoing() as echo:
        async with connect(echo.url, proxy=None) as socket:
            await (await socket.ping())
            for message in ("a", b"b", ["c", "é"], [b"d", b"e"], ""):
                await socket.send(message)
            assert [await socket.recv() for _ in range(5)] == ["'a'", "b'b'", "'cé'", "b'de'", "''"]
        await echo.ended.wait()


@pytest.mark.parametrize(
    ("sent", "code"), [(b"close", 4321), (b"\xff", 1007), (b"x" * 11, 1009), (b"", 1012)]
)
async def test_a_socket_closes_with_the_reason(monkeypatch, sent, code):
    monkeypatch.setattr(websocket_connection, "MAX_BODY_BYTES", 10)
    async with echoing() as echo:
        socket = await connect(echo.url, proxy=None)
        if sent:
            await socket.send(sent, text=True)
            await echo.ended.wait()
    with pytest.raises(ConnectionClosed) as closed:
        await socket.recv()
    assert closed.value.rcvd.code == code


async def test_a_connection_that_has_served_requests_can_become_a_socket():
    async with echoing() as echo:
        reader, writer = await echo.send(head("/"))
        await reader.readuntil(b"</||>")
        writer.write(head("/", HANDSHAKE).encode())
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 101 ")
        writer.write(b"\x81\x81\0\0\0\0a")
        assert await reader.readexactly(5) == b"\x81\x03'a'"


async def test_a_client_that_ignores_the_close_frame_is_cut_off(monkeypatch):
    monkeypatch.setattr(websocket_connection, "CLOSING_SECONDS", 0.01)
    async with echoing() as echo:
        reader, writer = await echo.send(head("/", HANDSHAKE))
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"\x81\x85\0\0\0\0close")
        assert await reader.read() == b"\x88\x02" + (4321).to_bytes(2)


async def test_a_fault_before_the_handshake_is_logged_and_answered_with_500(caplog):
    async with echoing() as echo:
        with pytest.raises(InvalidStatus, match="500"):
            await connect(f"{echo.url}/broken", proxy=None)
    assert "a fault of what is served" in caplog.text
