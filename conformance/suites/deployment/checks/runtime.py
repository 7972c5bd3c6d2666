"""A new runtime exists, is what the API says it is, and serves profiles and sessions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from ....clients.gateway import GatewayClient
from ....clients.rpc_connection import Refused
from ....engine.check import Failed
from ....engine.runner import evidence
from ....safety.fields import dig
from ..accepted_credentials import accepted_callers
from ..lifecycle import VARIABLE, Instance, Lifecycle
from ..observers.base import Sighting, Unit
from ..steps import need, require
from .declare import Phase, declare


async def first_sight(life: Lifecycle) -> tuple[Instance, Unit, Sighting]:
    """The new instance, its one running unit, and all that exists of it."""
    instance = await need(life.provisioned())
    return instance, await life.only_unit(instance), await life.observation.look(instance.id)


async def _unit_once(life: Lifecycle, instance: Instance, fits: Callable[[Unit], bool]) -> Unit:
    """Return the running unit once it fits, or after `--settle`: the observer may show an earlier one."""
    return await life.settled(lambda: life.only_unit(instance), fits)


async def identity_is_true(life: Lifecycle, instance: Instance) -> None:
    """Fail unless the reported identity is that of the running unit."""
    await life.only_unit(instance)
    reply = await life.read(instance)

    def untrue(unit: Unit) -> Iterator[tuple[str, object]]:
        for position, (name, true) in enumerate(unit.identity.items()):
            reported = dig(reply.json, "runtimeIdentity", name)
            if (reported is not None or position == 0) and reported not in true:
                yield name, reported

    unit = await _unit_once(life, instance, lambda unit: not any(untrue(unit)))
    for name, reported in untrue(unit):
        raise reply.failure(f"runtimeIdentity.{name} of {unit.name}", repr(reported))
    evidence(f"runtimeIdentity names {unit.name}")


async def connection_is_true(life: Lifecycle, instance: Instance) -> None:
    """Fail unless the reported connection leads to the running unit."""
    await life.only_unit(instance)
    reply = (await life.http.call("getInstanceConnection", instance.path)).expect_ok()
    addresses = {urlsplit(each["url"]).netloc for each in reply["transports"] if "url" in each}
    unit = await _unit_once(life, instance, lambda unit: addresses == {unit.address})
    reply.require(
        addresses == {unit.address}, f"a connection to {unit.address}", ", ".join(addresses) or "no URL"
    )


def profile_names(listing: Any) -> set[str]:
    """Return the names in a result of `profiles.list`."""
    return {str(dig(profile, "name")) for profile in dig(listing, "profiles") or ()}


@declare("runtime.provision.ready", Phase.PROVISION)
async def provision_ready(life: Lifecycle) -> None:
    """The job ends in a ready instance of the kind asked for, whose gateway answers."""
    instance = await life.provisioned()
    reply = await life.read(instance)
    state = reply["status"], dig(reply.json, "runtimeIdentity", "provider")
    reply.require(state == ("ready", life.kind), f"status ready and provider {life.kind}", str(state))
    await life.rpc(instance.path, "ping")


@declare("runtime.provision.exists", Phase.PROVISION)
async def provision_exists(life: Lifecycle) -> None:
    """Exactly one runtime is running for the instance, and it has a place for its data."""
    instance = await need(life.provisioned())
    expected = "one running runtime and its data"
    evidence(
        str(
            await life.observation.until(
                instance.id, lambda seen: len(seen.running) == 1 and seen.data, expected
            )
        )
    )


@declare("runtime.provision.environment", Phase.PROVISION)
async def provision_environment(life: Lifecycle) -> None:
    """The runtime has the variable of the request."""
    _, unit, _ = await first_sight(life)
    value = unit.environment.get(VARIABLE)
    require(value == life.mark("provisioned"), f"{VARIABLE} as in the request", f"{value!r} in {unit.name}")


@declare("runtime.provision.identity", Phase.PROVISION, "getInstance")
async def provision_identity(life: Lifecycle) -> None:
    """The reported identity is that of the running runtime."""
    await identity_is_true(life, await need(life.provisioned()))


@declare("runtime.provision.connection", Phase.PROVISION, "getInstanceConnection")
async def provision_connection(life: Lifecycle) -> None:
    """The reported connection leads to the running runtime."""
    await connection_is_true(life, await need(life.provisioned()))


@declare("runtime.gateway.credential", Phase.PROVISION)
async def gateway_credential(life: Lifecycle) -> None:
    """Dialled directly, the runtime refuses a missing or wrong credential, and takes its own."""
    _, _, seen = await first_sight(life)
    with ExitStack() as stack:
        access = await life.observation.do(
            lambda: stack.enter_context(life.observation.observer.access(seen))
        )
        for secret in filter(None, (access.token, access.bearer, access.login and access.login[1])):
            life.target.state.redactor.add(secret)
        admitted = await accepted_callers(access, life.target.timeout)
    require(
        admitted == ["its own credential"], "only its own credential to be admitted", admitted or "none was"
    )


@declare("runtime.profiles.native", Phase.USE, "createProfile")
async def profiles_native(life: Lifecycle) -> None:
    """Profiles made through the API exist in the runtime."""
    await life.profiles()
    names = profile_names(await life.rpc((await life.provisioned()).path, "profiles.list"))
    require(names >= {life.mark("a"), life.mark("b")}, "both new profiles in profiles.list", sorted(names))


@declare("runtime.profiles.apart", Phase.USE, "updateProfile", "invokeHermesRpc")
async def profiles_apart(life: Lifecycle) -> None:
    """What is set in one profile shows there, and not in the other."""
    paths = await need(life.profiles())
    wanted = [(f"You are {life.mark(letter)}.", busy) for letter, busy in (("a", "queue"), ("b", "steer"))]
    for path, (soul, busy) in zip(paths, wanted, strict=True):
        (await life.http.call("updateProfile", path, json={"soul": soul})).expect_ok()
        await life.rpc(path, "config.set", key="busy", value=busy)
    found = []
    for path, letter in zip(paths, "ab", strict=True):
        soul = (await life.rpc(path, "profiles.describe", name=life.mark(letter))).get("soul", "")
        found.append((soul.strip(), (await life.rpc(path, "config.get", key="busy")).get("value")))
    require(found == wanted, f"each profile's own soul and setting: {wanted}", found)


@declare("runtime.sessions.live", Phase.USE, "createSession")
async def sessions_live(life: Lifecycle) -> None:
    """A session made in each profile is live in the runtime."""
    for path in await need(life.profiles()):
        session = (
            await life.http.call("createSession", path, json={"title": life.target.name("session")})
        ).expect_ok()
        native = session.json.get("nativeSessionId") or session["id"]
        live = [each["id"] for each in (await life.rpc(path, "session.active_list"))["sessions"]]
        require(native in live, f"session {native} in session.active_list", live)
        # Each live session is one more for Hermes to reload when a tool is bound.
        await life.http.call("actOnSession", path | {"sessionId": session["id"]}, json={"type": "close"})


@declare("runtime.duplex.calls", Phase.USE, "session.create")
async def duplex_calls(life: Lifecycle) -> None:
    """The profile's WebSocket carries calls to the runtime, and its events back."""
    path, _ = await need(life.profiles())
    gateway = GatewayClient(life.target, path=path)
    try:
        async with gateway.connect() as client:
            await client.event("gateway.ready")
            (await client.call("ping")).expect_ok()
            await life.first_event(client)
    except Refused as refusal:
        raise Failed("the WebSocket to open", refusal.reason) from refusal


@declare("runtime.dashboard.reachable", Phase.USE, "listAuthProviders")
async def dashboard_reachable(life: Lifecycle) -> None:
    """The control plane reaches the runtime's dashboard, which lists the providers that it can log in to."""
    path, _ = await need(life.profiles())
    reply = (await life.http.call("listAuthProviders", path)).expect_ok()
    flows = [dig(provider, "flow") for provider in reply.items]
    reply.require("device_code" in flows, "a provider with a device-code login", f"the flows {flows}")
