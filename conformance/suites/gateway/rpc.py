"""JSON-RPC 2.0, frame by frame. Every request here is for a method that does nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import orjson

from ...clients.rpc_connection import RpcConnection, is_response
from ...clients.rpc_response import INVALID_PARAMS, INVALID_REQUEST, NO_SUCH_METHOD, PARSE_ERROR, Frame
from ...clients.target import Target
from ...engine.check import SHOULD, Failed
from ...safety.fields import dig
from .under_test import direct_gateway, gateway_check, gateway_of


@dataclass
class Line:
    """A connection on which one frame at a time is tried."""

    client: RpcConnection
    method: str

    def request(self, **fields: Any) -> Frame:
        return {"jsonrpc": "2.0", "method": self.method, "params": {}} | fields

    async def response_to(self, frame: Any) -> Any:
        """`frame` is a JSON value, or bytes for text that is not one."""
        start = await self._send(frame)
        return await self.client.wait(is_response, f"a response to {_spelled(frame)}", start)

    async def expect_silence(self, frame: Any, what: str) -> None:
        start = await self._send(frame)
        await self.client.settle()
        if responses := self.client.responses(start):
            raise self.failure(f"no response to {what}", frame, responses[0])

    async def expect_error(self, frame: Any, what: str, *codes: int, ids: tuple[Any, ...] = (None,)) -> None:
        response = await self.response_to(frame)
        if dig(response, "error", "code") not in codes:
            raise self.failure(f"error {' or '.join(map(str, codes))} for {what}", frame, response)
        if response.get("id") not in ids:
            raise self.failure(f"the id {_spelled(ids[0])} in the error", frame, response, "another id")

    def failure(self, expected: str, sent: Any, response: Any, observed: str = "") -> Failed:
        shown = self.client.gateway.view(response)
        code = dig(shown, "error", "code")
        kind = "an array" if isinstance(response, list) else f"error {code}" if code else "a result"
        return Failed(expected, observed or kind, exchange={"request": _spelled(sent), "response": shown})

    async def _send(self, frame: Any) -> int:
        start = len(self.client.frames)
        await self.client.send_text(_spelled(frame))
        return start


def _spelled(frame: Any) -> str:
    return (frame if isinstance(frame, bytes) else orjson.dumps(frame)).decode()


@asynccontextmanager
async def _line(target: Target) -> AsyncIterator[Line]:
    gateway = await direct_gateway(target)
    method = await gateway.noop_method()
    async with gateway.connect() as client:
        yield Line(client, method)


@gateway_check("rpc.id.echo", source="JSON-RPC 2.0 §5")
async def id_is_echoed(target: Target) -> None:
    """A response has the id of its request, with its type."""
    async with _line(target) as line:
        for id in (0, -1, -(2**53) + 1, "7", "", "naïve ☤"):
            response = await line.response_to(line.request(id=id))
            if (type(dig(response, "id")), dig(response, "id")) != (type(id), id):
                raise line.failure(f"the id {_spelled(id)}", line.request(id=id), response, "another id")


@gateway_check("rpc.id.type", source="JSON-RPC 2.0 §4", level=SHOULD)
async def id_must_be_scalar(target: Target) -> None:
    """A request whose id is not a string, a number or null is invalid."""
    async with _line(target) as line:
        for id in ({"a": 1}, [1], True):
            await line.expect_error(line.request(id=id), "an id of no allowed type", INVALID_REQUEST)


@gateway_check("rpc.version", source="JSON-RPC 2.0 §4", level=SHOULD)
async def version_is_checked(target: Target) -> None:
    """A request whose `jsonrpc` is not "2.0" is invalid."""
    async with _line(target) as line:
        for frame in (line.request(id="a", jsonrpc="1.5"), {"id": "a", "method": line.method}):
            await line.expect_error(frame, "a wrong or absent version", INVALID_REQUEST, ids=("a", None))


@gateway_check("rpc.parse-error", source="JSON-RPC 2.0 §5.1")
async def bad_json_is_a_parse_error(target: Target) -> None:
    """Text that is not JSON gets -32700 with the id null, and the connection goes on."""
    async with _line(target) as line:
        for text in (b'{"jsonrpc": "2.0", "id": ', b"not json", b"{}{}"):
            await line.expect_error(text, "text that is not JSON", PARSE_ERROR)
        await line.response_to(line.request(id="after"))


@gateway_check("rpc.invalid-request", source="JSON-RPC 2.0 §5.1")
async def non_request_is_invalid(target: Target) -> None:
    """JSON that is not a request gets -32600."""
    async with _line(target) as line:
        for value in (7, "text", None, []):
            await line.expect_error(value, "a value that is no request", INVALID_REQUEST)
        for frame in ({"jsonrpc": "2.0", "id": "a"}, line.request(id="a", method=7)):
            await line.expect_error(
                frame, "a request without a method name", INVALID_REQUEST, ids=("a", None)
            )


@gateway_check("rpc.unknown-method", source="JSON-RPC 2.0 §5.1")
async def unknown_method_is_not_found(target: Target) -> None:
    """A method that does not exist gets -32601."""
    answer = await (await gateway_of(target)).call(target.name("method"))
    if answer.code != NO_SUCH_METHOD:
        raise Failed(f"error {NO_SUCH_METHOD}", answer.summary, exchange=answer.exchange)


@gateway_check("rpc.params.optional", source="JSON-RPC 2.0 §4")
async def params_may_be_left_out(target: Target) -> None:
    """A method without required params can be called with no `params` member."""
    async with _line(target) as line:
        frame = {"jsonrpc": "2.0", "id": "a", "method": line.method}
        if dig(response := await line.response_to(frame), "result") is None:
            raise line.failure("a result", frame, response)


@gateway_check("rpc.params.structured", source="JSON-RPC 2.0 §4.2")
async def params_must_be_structured(target: Target) -> None:
    """`params` that is neither an object nor an array is refused."""
    async with _line(target) as line:
        for params in ("text", 7):
            frame = line.request(id="a", params=params)
            await line.expect_error(frame, "scalar params", INVALID_PARAMS, INVALID_REQUEST, ids=("a", None))


@gateway_check("rpc.notification.silent", source="JSON-RPC 2.0 §4.1")
async def notification_is_silent(target: Target) -> None:
    """A request without an id is not answered, not even with an error."""
    async with _line(target) as line:
        await line.expect_silence(line.request(), "a notification")
        await line.expect_silence(line.request(method=target.name("method")), "a notification that fails")


@gateway_check("rpc.stray-response", source="JSON-RPC 2.0 §5", level=SHOULD)
async def stray_response_is_dropped(target: Target) -> None:
    """A response to a server request that is not open, as after its timeout, is not answered."""
    async with _line(target) as line:
        if "client.capabilities" in target.contracts.methods:  # without it there are no server requests
            (await line.client.call("client.capabilities", {"server_requests": True})).need()
        await line.expect_silence({"jsonrpc": "2.0", "id": target.unknown_id(), "result": {}}, "a response")


@gateway_check("rpc.batch", source="JSON-RPC 2.0 §6", level=SHOULD)
async def batch_is_answered(target: Target) -> None:
    """A batch gets an array with a response for each member that is not a notification."""
    async with _line(target) as line:
        batch = [line.request(id="a"), line.request(), 7, line.request(id="b")]
        response = await line.response_to(batch)
        if not isinstance(response, list):
            raise line.failure("an array of responses", batch, response)
        outcomes = sorted((str(dig(member, "id")), dig(member, "error") is None) for member in response)
        if outcomes != [("None", False), ("a", True), ("b", True)]:
            raise line.failure("two results and one error", batch, response, "other members")
        await line.expect_silence([line.request()], "a batch of notifications")


@gateway_check("rpc.pipelining", source="JSON-RPC 2.0 §5")
async def calls_may_overlap(target: Target) -> None:
    """Calls that are sent without waiting are each answered once, in any order."""
    async with _line(target) as line:
        client, ids = line.client, [f"call-{number}" for number in range(20)]
        for id in ids:
            await client.send(line.request(id=id))
        await client.wait(lambda _: len(client.responses()) >= len(ids), f"{len(ids)} responses")
        await client.settle()
        answered = sorted(str(dig(response, "id")) for response in client.responses())
        if answered != sorted(ids):
            raise Failed(
                f"{len(ids)} responses", f"{len(answered)}, for {len({*answered} & {*ids})} of the ids"
            )
