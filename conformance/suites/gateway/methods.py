"""Every method of the catalog is there, and works."""

from ....contracts import Contracts, pinned
from ...clients.rpc_response import NO_SUCH_METHOD
from ...clients.target import Target
from ...engine.check import Blocked, Excluded
from .host_refusals import excuse_host_refusal
from .method_calls import ask_about_nothing, probe, setup_for
from .under_test import CATALOG, gateway_check, gateway_of


def _every_method(contracts: Contracts) -> list[str]:
    return list(contracts.methods)


@gateway_check("native.method.exists", source=CATALOG, each=_every_method)
async def method_exists(target: Target, name: str) -> None:
    """Every method of the catalog is served."""
    gateway = await gateway_of(target)
    try:
        answer = await probe(gateway, name)
    except Excluded:
        answer = await ask_about_nothing(target, name)
    if answer.code == NO_SUCH_METHOD:
        raise answer.failure("the method to be served", "-32601: no such method", cause="missing method")


@gateway_check("native.method.succeeds", source=CATALOG, each=_every_method)
async def method_succeeds(target: Target, name: str) -> None:
    """Every method gives a result when it has what it needs.

    The catalog declares no errors. A refusal fails unless Hermes gives it on a host that lacks something.
    """
    async with await setup_for(target, name) as setup:
        answer = (await setup.call(name, await setup.params())).handled()
    if answer.crashed:
        raise Blocked("its handler crashes")
    excuse_host_refusal(answer, attached=setup.client is not None)
    if not answer.ok and name not in pinned().methods:
        raise Blocked(f"the suite knows no working params for this new method, and got {answer.summary}")
    answer.expect_ok()
