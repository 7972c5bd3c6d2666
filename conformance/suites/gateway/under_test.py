"""Which gateway the native checks are about."""

from contextlib import suppress
from functools import partial

from ...clients.gateway import GatewayClient, wait_for_agent
from ...clients.target import Target
from ...engine.check import Blocked, NotRun, Unsupported, check
from ...engine.runner import current_case

CATALOG = "gateway catalog"
PROTOCOL = "Hermes 0.21.4 gateway protocol"

gateway_check = partial(check, applies_to="gateway")


async def gateway_of(target: Target) -> GatewayClient:
    """Return a client of the target's gateway, or of the gateway of an instance behind it."""
    case = current_case()  # of doubles there are two, so that the checks that run alone need not wait
    is_apart = bool(target.state.is_on_doubles and case and case.check.alone)
    return await target.once(_find, key=(_find, is_apart))


async def socket_gateway(target: Target) -> GatewayClient:
    """Return the gateway if it has a socket, which a check of events needs."""
    gateway = await gateway_of(target)
    await gateway.noop_method()
    if not gateway.use_socket:
        raise Blocked("the relay does not open, and /rpc carries no events")
    return gateway


async def direct_gateway(target: Target) -> GatewayClient:
    """Return the gateway if no relay stands before it, which would answer raw frames in its place."""
    if target.state.gateway_url is None:
        raise Unsupported("a gateway's own socket is checked by its ws:// URL")
    return await gateway_of(target)


def require_websocket(target: Target) -> None:
    """Raise `Unsupported` over stdio, where there is one client, which needs no credential or opt-in."""
    if target.options.stdio_command:
        raise Unsupported("it is about WebSocket clients, and the gateway is on standard input and output")


async def warm_up(target: Target) -> None:
    """Build one agent first: Hermes loads most of its code then, and several first agents starve."""
    await target.once(_build_first_agent)


async def _build_first_agent(target: Target) -> None:
    gateway = await gateway_of(target)
    with suppress(NotRun):
        async with gateway.connect() as client, gateway.session(client) as session:
            await wait_for_agent(client, session)


async def _find(target: Target) -> GatewayClient:
    if target.state.gateway_url:
        return GatewayClient(target, url=target.state.gateway_url)
    from ...resources import ResourceFactory  # it loads the mocks, which a ws:// run can do without

    factory = await ResourceFactory.of(target)
    if factory.named:
        instance = await factory.named.shared("instance")
    else:
        await factory.reachable()
        instance = await factory.fresh("instance")
        if "gateway" not in target.components:
            target.notes.append(
                "The suite's own mock gateway answered the native methods: this shows the relay, not Hermes."
            )
        target.components["gateway"] = "a double of the suite's own, behind the target's relay"
    return GatewayClient(target, path=(await factory.first_profile(instance)).path)
