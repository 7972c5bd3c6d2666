"""The frame layer, under both personalities, and its transports."""

import asyncio
import io
import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import Mock, Settings, serve
from hermes_testkit.mocks.adapters import stdio
from hermes_testkit.mocks.core.clock import settle
from hermes_testkit.mocks.core.messages import Request
from hermes_testkit.mocks.gateway import Gateway, RpcError, serve_socket
from hermes_testkit.mocks.gateway.rpc.frames import receive_text
from hermes_testkit.mocks.gateway.transports import buffered
from tests.mocks.gateway.frame_cases import FRAMES, OK, PING, calling, outcome
from tests.mocks.gateway.peer import kind_of, peer_of, served

TOO_DEEP = ("[" * 5000 + "]" * 5000, [(None, -32700)], None)


@pytest.mark.parametrize(
    ("frame", "strict", "hermes"), [*FRAMES, TOO_DEEP], ids=lambda value: str(value)[:40]
)
async def test_what_each_frame_is_answered_with(frame, strict, hermes):
    for like, expected in (("contract", strict), ("edith-0.4", strict if hermes is None else hermes)):
        async with Mock(Settings(like=like)) as mock:
            client = mock.gateway.connect()
            await receive_text(client, frame if isinstance(frame, str) else json.dumps(frame))
            assert [outcome(reply) for reply in list(client.inbox)[1:]] == expected, like


@pytest.mark.parametrize(
    ("params", "named"), [({"session_id": 7}, "session_id must be of type string"), ({"colour": 1}, "colour")]
)
async def test_a_refusal_names_the_field(params, named):
    async with Mock() as mock:
        with pytest.raises(RpcError, match=named):
            await mock.gateway.connect().call("session.history", params)


async def test_an_inline_call_overtakes_a_pooled_one():
    async with Mock() as mock:
        client = mock.gateway.connect()
        await client.receive(calling("session.list"))
        await client.receive(PING | {"id": 2})
        await settle()
        assert [frame.get("id") for frame in client.inbox] == [None, 2, 1]


async def test_a_stateless_mock_answers_every_method_from_the_contract():
    async with Mock(Settings(stateful=False)) as mock:
        result = await mock.gateway.connect().call("session.history", {"session_id": "any"})
        assert mock.env.contracts.methods["session.history"].result.is_valid(result)


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", {}),
        ("?token=wr%C3%B6ng", {}),
        ("", {"additional_headers": {"Authorization": "Bearer secret"}}),
        ("?token=secret", {"origin": "https://elsewhere.example"}),
    ],
)
async def test_a_refused_handshake_gets_403(query, options):
    async with serve(Mock(Settings(tokens={"secret": ("t", "s")}))) as server:
        with pytest.raises(InvalidStatus, match="403"):
            async with peer_of(server.gateway_url + query, **options):
                pass
        async with peer_of(f"{server.gateway_url}?token=secret", origin="http://localhost:3000") as peer:
            assert peer.frames[0]["params"]["payload"]["heartbeat"] is True


async def test_a_binary_frame_closes_the_socket():
    async with served() as (_, peer):
        await peer.send(b"{}")
        with pytest.raises(ConnectionClosed) as closed:
            await peer.receive()
        assert closed.value.rcvd.code == 1000


async def test_a_restart_closes_sockets_and_keeps_only_what_was_stored():
    async with served() as (server, peer):
        created = await peer.call("session.create", messages=[{"role": "user", "text": "Kept"}])
        server.mock.gateway.restart()
        with pytest.raises(ConnectionClosed) as closed:
            await peer.until("never")
        assert closed.value.rcvd.code == 1012
        async with peer_of(server.gateway_url) as again:
            epochs = {client.frames[0]["params"]["payload"]["replay_epoch"] for client in (peer, again)}
            assert len(epochs) == 2
            resumed = await again.call("session.resume", session_id=created["stored_session_id"])
            assert resumed["session_id"] != created["session_id"]
            assert [row["text"] for row in resumed["messages"]] == ["Kept"]
            assert (await again.until("session.info"))["params"]["seq"] == 1


async def test_pipelined_calls_are_all_answered_in_order(monkeypatch):
    monkeypatch.setattr(buffered, "PAUSE_READING_BYTES", 500)
    monkeypatch.setattr(buffered, "MAX_BACKLOG_BYTES", 1000)
    async with served() as (_, peer):
        for number in range(500):
            await peer.send(PING | {"id": number})
        assert [(await peer.receive())["id"] for _ in range(500)] == list(range(500))


class DeafSocket:
    """A client that neither sends nor reads."""

    close_code = None

    async def accept(self):
        pass

    async def receive(self, *_):
        await asyncio.Event().wait()

    send = receive

    async def close(self, code=1000):
        self.close_code = code


async def test_a_client_that_never_reads_is_dropped_and_slows_no_one():
    async with Mock() as mock:
        deaf, read = DeafSocket(), []
        mock.gateway.connect(on_frame=read.append)
        serving = mock.env.spawn(serve_socket(mock.gateway, Request("GET", "/api/ws"), deaf))
        await settle()
        for _ in range(10):
            mock.gateway.emit("error", {"message": "x" * 2**20})
        await asyncio.wait_for(serving, 30)
        assert deaf.close_code == 1011
        assert [kind_of(frame) for frame in read].count("error") == 10


async def test_gateways_of_one_mock_share_neither_token_nor_sessions():
    async with Mock() as mock:
        other, refused = Gateway(mock.env, "its-own", scripts=mock.model.scripts), DeafSocket()
        await serve_socket(other, Request("GET", "/api/ws", "token=guess"), refused)
        assert (refused.close_code, other.connections) == (1000, {})
        await mock.gateway.connect().call("session.create")
        assert await other.connect().call("session.active_list") == {"sessions": []}


async def test_emit_refuses_what_the_catalog_does_not_allow():
    async with Mock() as mock:
        for arguments, named in [
            (("nope",), "nope"),
            (("error", {}), "message"),
            (("error", None, "x"), "'x'"),
        ]:
            with pytest.raises(InputError, match=named):
                mock.gateway.emit(*arguments)


async def test_stdio_answers_each_line_and_ends_with_its_input(monkeypatch):
    monkeypatch.setattr(stdio, "MAX_BODY_BYTES", 200)
    lines = [json.dumps(calling("gateway.ping")), "", "x" * 900, json.dumps(calling("session.list"))]
    sink = io.BytesIO()
    async with Mock() as mock:
        await asyncio.wait_for(stdio.serve_stdio(mock, io.BytesIO("\r\n".join(lines).encode()), sink), 30)
    ready, *replies = map(json.loads, sink.getvalue().splitlines())
    assert "heartbeat" not in ready["params"]["payload"]
    assert [outcome(reply) for reply in replies] == [(1, -32601), (None, -32700), (1, OK)]
