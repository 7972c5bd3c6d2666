"""What goes in at one side of the proxy comes out at the other."""

import gc
import gzip
import random
import socket
import ssl
import subprocess
import threading
import tracemalloc
from contextlib import suppress

import httpx
import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from benchmarks.proxy import flood
from hermes_testkit.conformance.proxy.addresses import TargetOrigin
from hermes_testkit.conformance.proxy.http_stream import Head
from hermes_testkit.conformance.proxy.judge import Judge
from hermes_testkit.contracts import InputError
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.proxy.helpers import proxied, raw_server, read

POOLS = b'{"items":[],"nextCursor":null}'
JSON_OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
# Pipelined on one connection: each request after its Host line, and the response to it.
DIALOGUE = [
    (b"GET /v1/pools", b"X-Odd:  a \xff\r\n\r\n", JSON_OK + b"Content-Length: 30\r\n\r\n" + POOLS),
    (b"HEAD /a", b"\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
    (
        b"POST /b",
        b"Transfer-Encoding: chunked\r\n\r\n9;x=1\r\nHost: a\r\n\r\n0\r\nTrailer: 1\r\n\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
    ),
    (
        b"GET /v1/pools?limit=1",
        b"\r\n",
        JSON_OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1D\r\n" + POOLS[1:] + b"\r\n0\r\n\r\n",
    ),
    (b"PUT /c", b"content-length: 4\r\n\r\n\r\n\r\n", b"HTTP/1.1 304 Not Modified\r\n\r\n"),
    (b"GET /v1/pools", b"\r\n", JSON_OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(POOLS)),
]


def requests_to(url):
    return b"".join(
        b"%s HTTP/1.1\r\nhOsT: %s\r\n%s" % (line, url[7:].encode(), rest) for line, rest, _ in DIALOGUE
    )


def dribble(connection, data, seed):
    chance = random.Random(seed)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while data:
        size = chance.choice([1, 2, 7, 90])
        connection.sendall(data[:size])
        data = data[size:]
        threading.Event().wait(0.0002)


@pytest.mark.parametrize("seed", range(3))
def test_every_framing_passes_byte_for_byte_however_it_is_split(seed):
    got, responses = [], b"".join(response for *_, response in DIALOGUE)

    def answer(connection):
        got.append(read(connection))
        dribble(connection, responses, seed)

    with raw_server(answer) as url, proxied(url) as proxy, socket.create_connection(proxy.address) as client:
        dribble(client, requests_to(proxy.url), seed)
        client.shutdown(socket.SHUT_WR)
        assert read(client) == responses
    assert got == [requests_to(url)]
    assert "judged 3 exchanges" in proxy.report.target.notes[0]
    assert (proxy.report.verdict, proxy.report.statuses["http.schema"]) == ("conformant", "passed")


def test_an_answer_that_is_not_http_still_passes():
    def answer(connection):
        connection.recv(999)
        connection.sendall(b"SSH-2.0\r\n\r\nmore")

    with raw_server(answer) as url, proxied(url) as proxy, socket.create_connection(proxy.address) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert read(client) == b"SSH-2.0\r\n\r\nmore"
    assert proxy.report.statuses["proxy.judged"] == "blocked"


def test_a_client_that_does_not_read_holds_the_target_back():
    sent, stalled, block = [0], threading.Event(), bytes(range(256)) * 256

    def answer(connection):
        connection.recv(999)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        connection.settimeout(0.3)
        try:
            while sent[0] < 2**28:
                sent[0] += connection.send(block[sent[0] % len(block) :])
        except TimeoutError:
            pass
        stalled.set()

    with raw_server(answer) as url, proxied(url) as proxy, socket.create_connection(proxy.address) as client:
        client.sendall(b"GET /big HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.wait(60)
        assert sent[0] < 2**26  # what the kernel's buffers hold
        assert read(client)[19:] == (block * (sent[0] // len(block) + 1))[: sent[0]]


@pytest.fixture
def echo():
    def handle(socket):
        for message in socket:
            socket.send(message)

    with serve(handle, "127.0.0.1", 0, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


@pytest.mark.parametrize("compression", [None, "deflate"])
def test_frames_of_every_kind_pass_in_order(echo, compression):
    messages = ['{ "jsonrpc" : "2.0" }', b"\x00\xff", "", "é" * 70_000, *map(str, range(300))]
    with (
        proxied(echo) as proxy,
        connect(proxy.gateway_url, compression=compression, max_queue=None) as client,
    ):
        for message in messages:
            client.send(message)
        client.send(["in ", "parts"])
        assert [client.recv(30) for _ in range(len(messages) + 1)] == [*messages, "in parts"]
        assert client.ping().wait(30)
    assert f"{2 * len(messages) + 2} frames" in proxy.report.target.notes[0]


def test_a_frame_too_large_to_judge_passes_and_is_reported(echo):
    message = "x" * (2**24 + 1)
    with proxied(echo) as proxy, connect(proxy.gateway_url, compression=None, max_size=None) as client:
        client.send(message)
        assert client.recv(30) == message
    assert proxy.report.statuses["proxy.judged"] == "blocked"


def test_a_fault_in_judging_breaks_no_traffic(hermes_server, monkeypatch):
    monkeypatch.setattr(Judge, "exchange", lambda *_: 1 / 0)
    with proxied(hermes_server.url) as proxy, httpx.Client(base_url=proxy.url) as client:
        assert [client.get("/v1/pools").status_code for _ in range(2)] == [200, 200]
    assert proxy.report.statuses["proxy.judged"] == "error"


@pytest.mark.parametrize("record", [False, True])
def test_memory_is_flat(tmp_path, record):
    held = []
    with (
        flood() as (url, pass_frames),
        proxied(url, record=tmp_path / "r.jsonl" if record else None) as proxy,
    ):
        pass_frames(proxy.url, 300)
        tracemalloc.start()
        try:
            pass_frames(proxy.url, 3000, lambda: held.append(held_by_us()))
        finally:
            tracemalloc.stop()
    assert held[0] < 30_000  # ten bytes a frame
    assert proxy.report.verdict == "conformant"


def held_by_us():
    gc.collect()
    ours = [
        tracemalloc.Filter(True, f"*/{folder}/*")
        for folder in ("conformance", "mocks", "reports", "contracts")
    ]
    return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(ours).traces)


def test_a_target_that_is_down_gives_502_and_no_finding():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with proxied(f"http://127.0.0.1:{unused.getsockname()[1]}") as proxy:
            assert httpx.get(f"{proxy.url}/v1/pools").status_code == 502
    assert "cannot be reached" in proxy.lines[1]
    assert (proxy.report.failed, exit_code(proxy.report)) == (set(), 3)


@pytest.mark.parametrize("trusted", [True, False])
def test_an_https_target_is_reached_only_if_it_is_trusted(tmp_path, trusted):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *more], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def answer(connection):
        with suppress(OSError), context.wrap_socket(connection, server_side=True) as secured:
            secured.recv(9999)
            secured.sendall(DIALOGUE[0][2])

    ca_file = certificate if trusted else None
    with raw_server(answer) as url, proxied(url.replace("http", "https"), ca_file=ca_file) as proxy:
        reply = httpx.get(f"{proxy.url}/v1/pools")
    assert (
        reply.content == POOLS if trusted else (reply.status_code, "certificate" in reply.text) == (502, True)
    )


def test_only_requests_for_its_own_address_are_forwarded(hermes_server):
    with proxied(hermes_server.url) as proxy:
        assert httpx.get(f"{proxy.url}/v1/pools", headers={"Host": "rebound.example"}).status_code == 403
        assert httpx.get(f"{hermes_server.url}/v1/pools", proxy=proxy.url).status_code == 400
        assert hermes_server.calls() == []
        assert httpx.get(f"{proxy.url}/v1/pools", headers={"Origin": proxy.url}).status_code == 200
        assert httpx.get(f"{proxy.url}/v1/pools", headers={"Origin": "http://a.example"}).status_code == 403


def test_redirects_and_cookies_keep_the_client_on_the_proxy():
    target = TargetOrigin.parse("HTTPS://Hermes.example:443/")
    asked = "GET / HTTP/1.1\r\nHost: {}\r\nOrigin: {}\r\nCookie: a=1; {}__Host-s=2\r\n\r\n"
    request = Head.parse(asked.format("localhost:7", "http://localhost:7", "proxied"))
    assert target.request_head(request) == asked.format("hermes.example", "https://hermes.example", "")
    told = "HTTP/1.1 302 Found\r\nLocation: {}/x\r\nSet-Cookie: {}; HttpOnly\r\n\r\n"
    cookie = "__Host-s=2; Secure; Domain=hermes.example; SameSite=None"
    for there, here in [
        ("https://hermes.example", "http://localhost:7"),
        ("https://hermes.example.org",) * 2,
    ]:
        response = Head.parse(told.format(there, cookie))
        assert target.response_head(response, request) == told.format(here, "proxied__Host-s=2")


@pytest.mark.parametrize(
    "url", ["localhost:1", "ws://a/api/ws", "http://a/v1", "http://u:hunter2@a", "http://a:x"]
)
def test_a_url_that_is_no_origin_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="origin") as refusal:
        TargetOrigin.parse(url)
    assert url not in str(refusal.value)
