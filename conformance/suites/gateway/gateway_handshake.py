"""Opening a gateway's socket: who is let in, and what comes first."""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from ...clients.gateway import GatewayClient
from ...clients.rpc_connection import Refused
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Failed, Unsupported
from ...engine.runner import keep_going
from ...safety.fields import dig
from ...safety.rpc_policy import HEARTBEAT
from .under_test import PROTOCOL, direct_gateway, gateway_check, require_websocket, socket_gateway

SOURCE = f"{PROTOCOL}: connecting"


@gateway_check("gateway.ready", source=SOURCE)
async def ready_comes_first(target: Target) -> None:
    """The first frame is the event `gateway.ready`, sent before the client says anything."""
    gateway = await socket_gateway(target)
    async with gateway.connect() as client:
        first = await client.wait(lambda _: True, "the event gateway.ready")
    if (dig(first, "method"), dig(first, "params", "type")) != ("event", "gateway.ready"):
        raise Failed(
            "the event gateway.ready first", "another frame", exchange={"frame": gateway.view(first)}
        )


@gateway_check("gateway.token", source=SOURCE)
async def token_is_required(target: Target) -> None:
    """A client with a wrong token or ticket, a part of the right one, or none is not served."""
    require_websocket(target)
    gateway, key = await direct_gateway(target), "ticket" if target.options.login else "token"
    parts = urlsplit(await gateway.url_for_one_socket())
    query = dict(parse_qsl(parts.query))
    if not (right := query.pop(key, None)):
        raise Unsupported("the gateway was reached without a token")
    for what, wrong in (
        (f"no {key}", {}),
        (f"an empty {key}", {key: ""}),
        (f"a wrong {key}", {key: target.name(key)}),
        (f"the start of the {key}", {key: right[:-1]}),
    ):
        with keep_going():
            await _expect_refusal(gateway, what, url=parts._replace(query=urlencode(query | wrong)).geturl())
    if target.options.login:
        url = await gateway.url_for_one_socket()
        async with gateway.connect(url) as client:
            await client.settle()
        await _expect_refusal(gateway, "a ticket that has been used", url=url)


@gateway_check("gateway.origin", source="RFC 6455 §10.2")
async def foreign_origin_is_refused(target: Target) -> None:
    """A web page from another site is not served, even with the token."""
    require_websocket(target)
    gateway = await direct_gateway(target)
    if any(name.lower() == "origin" for name in target.options.headers):
        raise Unsupported("--header sets the Origin")
    await _expect_refusal(gateway, "a foreign Origin", origin=f"https://{target.run_id}.invalid")


@gateway_check("gateway.heartbeat", source=f"{PROTOCOL}: heartbeat", level=SHOULD)
async def heartbeat_is_answered(target: Target) -> None:
    """A gateway that announces a heartbeat answers `gateway.ping`."""
    async with (await socket_gateway(target)).connect() as client:
        await client.settle()
        if not any(dig(frame, "params", "payload", "heartbeat") for frame in client.frames):
            raise Unsupported("the gateway announces no heartbeat")
        answer = await client.call(HEARTBEAT)
    if answer.get("ok") is not True:
        raise Failed("the result {ok: true}", answer.summary, exchange=answer.exchange)


@gateway_check(
    "gateway.capabilities", source=f"{PROTOCOL}: server requests", subjects=["client.capabilities"]
)
async def capabilities_name_the_requests(target: Target) -> None:
    """Opting in to server requests gives the names of those in the catalog."""
    async with (await socket_gateway(target)).connect() as client:
        answer = (await client.call("client.capabilities", {"server_requests": True})).expect_ok()
    missing = [name for name in target.contracts.server_requests if name not in answer["server_requests"]]
    answer.require(not missing, "every server request of the catalog", f"no {', '.join(missing)}")
    names = [*map(str, answer["server_requests"])]
    answer.require(len(names) == len({*names}), "each name once", "one is repeated")


async def _expect_refusal(gateway: GatewayClient, what: str, **settings: Any) -> None:
    """It may refuse the upgrade, or accept it and close without a frame."""
    await gateway.noop_method()
    try:
        async with gateway.connect(**settings) as client:
            await client.send({"jsonrpc": "2.0", "id": "a", "method": await gateway.noop_method()})
            await client.wait(lambda frame: dig(frame, "result") is not None, "a result")
    except Refused as refusal:
        if refusal.http_status and refusal.http_status >= 500:
            raise Failed(f"a client with {what} to be refused", f"HTTP {refusal.http_status}") from None
    except (Failed, Blocked):
        pass
    else:
        raise Failed(f"a client with {what} to be refused", "it was served")
    (await gateway.call(await gateway.noop_method())).need()  # a gateway that has died refuses everyone
