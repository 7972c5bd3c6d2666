"""Every method of the catalog: it is there, it works, and it refuses what its schema does not know."""

from ....contracts import Contracts, pinned
from ...clients.gateway import GatewayClient
from ...clients.rpc_response import NO_SUCH_METHOD, RpcResponse
from ...clients.target import Target
from ...engine.check import Blocked, Excluded
from ...safety.rpc_policy import PROBE_KEY
from .host_refusals import excuse_host_refusal
from .method_setup import MethodSetup
from .recipes import RECIPES
from .scripted import learn_model
from .under_test import CATALOG, PROTOCOL, gateway_check, gateway_of

# These have an answer of their own for a session that is not there, such as `closed: false`.
_TOLERATE_ANY_SESSION = ("session.close", "session.events.since", "session.set_hidden")


def every_method(contracts: Contracts) -> list[str]:
    return list(contracts.methods)


def closed_methods(contracts: Contracts) -> list[str]:
    return [name for name, method in contracts.methods.items() if method.params.closed]


def session_methods(contracts: Contracts) -> list[str]:
    return [
        name
        for name, method in contracts.methods.items()
        if method.needs_session and method.effect in ("read", "session") and not method.calls_model
        if "session_id" in method.params.required and name not in _TOLERATE_ANY_SESSION
    ]


async def setup_for(target: Target, name: str) -> MethodSetup:
    method = target.contracts.methods[name]
    if method.calls_model:
        await learn_model(target)
    gateway = await gateway_of(target)
    gateway.policy.admit_method(name)
    return MethodSetup(gateway, method, RECIPES)


@gateway_check("native.method.exists", source=CATALOG, each=every_method)
async def method_exists(target: Target, name: str) -> None:
    """Every method of the catalog is served."""
    gateway = await gateway_of(target)
    try:
        answer = await _probe(gateway, name)
    except Excluded:
        answer = await _ask_about_nothing(target, name)
    if answer.code == NO_SUCH_METHOD:
        raise answer.failure("the method to be served", "-32601: no such method", cause="missing method")


@gateway_check("native.method.succeeds", source=CATALOG, each=every_method)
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


@gateway_check("native.params.unknown-key", source=f"{CATALOG}: additionalProperties", each=closed_methods)
async def unknown_key_is_refused(target: Target, name: str) -> None:
    """A key that a method's schema forbids is refused by name."""
    gateway = await gateway_of(target)
    is_witness = name == await gateway.noop_method()
    answer = await gateway.unknown_key_proof() if is_witness else await _probe(gateway, name)
    observed = "a result" if answer.ok else f"{answer.summary}, which does not name it"
    answer.handled().require(answer.names(PROBE_KEY), "an error that names the unknown key", observed)


@gateway_check("native.session.unknown", source=f"{PROTOCOL}: sessions", each=session_methods)
async def unknown_session_is_refused(target: Target, name: str) -> None:
    """A method that works on a session refuses an id that names none."""
    (await _ask_about_nothing(target, name)).expect_refusal("a session that does not exist")


async def _probe(gateway: GatewayClient, name: str) -> RpcResponse:
    """Each method is probed once, for both of the checks that read the answer."""
    probes = await gateway.target.once(_probes)
    return await gateway.target.once(probes.setdefault(name, lambda _: gateway.probe(name)))


async def _probes(_: Target) -> dict:
    return {}


async def _ask_about_nothing(target: Target, name: str) -> RpcResponse:
    """Call a method that may run, with names of nothing for its session and its other objects."""
    async with await setup_for(target, name) as setup:
        return await setup.call(name, await setup.params_for_nothing())
