"""Which gateway the native checks are about."""

from ...gateway import Gateway
from ...registry import Blocked, Unsupported
from ...target import Target

CATALOG = "gateway catalog"
PROTOCOL = "Hermes 0.21.4 gateway protocol"


async def gateway_of(target: Target) -> Gateway:
    """The target itself, or the gateway of an instance behind it."""
    return await target.once(_find)


async def socket_gateway(target: Target) -> Gateway:
    """For checks that need events."""
    gateway = await gateway_of(target)
    await gateway.harmless()
    if not gateway.use_socket:
        raise Blocked("the relay does not open, and /rpc carries no events")
    return gateway


async def direct_gateway(target: Target) -> Gateway:
    """For checks of the handshake and of raw frames, which a relay would answer in the gateway's place."""
    if target.gateway_url is None:
        raise Unsupported("a gateway's own socket is checked by its ws:// URL")
    return await gateway_of(target)


async def _find(target: Target) -> Gateway:
    if target.gateway_url:
        return Gateway(target, url=target.gateway_url)
    from ...world import World

    world = await World.of(target)
    if world.named:
        instance = await world.named.shared("instance")
    else:
        await world.reachable()
        instance = await world.fresh("instance")
        target.components["gateway"] = "a double of the suite's own, behind the target's relay"
    return Gateway(target, path=(await world.first_profile(instance)).path)
