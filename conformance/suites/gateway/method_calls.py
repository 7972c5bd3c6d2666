"""Calling one method of the catalog: with working params, with names of nothing, or as a probe."""

from ...clients.gateway import GatewayClient
from ...clients.rpc_response import RpcResponse
from ...clients.target import Target
from .method_setup import MethodSetup
from .recipes import RECIPES
from .scripted import learn_model
from .under_test import gateway_of


async def setup_for(target: Target, name: str) -> MethodSetup:
    """Return the set-up of a method, or raise `Excluded` if the method may not run."""
    method = target.contracts.methods[name]
    if method.calls_model:
        await learn_model(target)
    gateway = await gateway_of(target)
    gateway.policy.admit_method(name)
    return MethodSetup(gateway, method, RECIPES)


async def probe(gateway: GatewayClient, name: str) -> RpcResponse:
    """Send a method an unknown key: once, for both of the checks that read the answer."""
    return await gateway.target.once(lambda _: gateway.probe(name), key=(probe, name))


async def ask_about_nothing(target: Target, name: str) -> RpcResponse:
    """Call a method that may run, with names of nothing for its session and its other objects."""
    async with await setup_for(target, name) as setup:
        return await setup.call(name, await setup.params_for_nothing())
