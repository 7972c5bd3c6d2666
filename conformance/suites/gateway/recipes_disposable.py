"""Recipes for methods that need something on the host, which is put there only if it is disposable.

Elsewhere they name something that is not there, and the refusal counts as `unsupported`.
"""

import hashlib
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ...doubles.oauth_mcp import serve_mcp
from ...engine.check import Blocked
from ...safety.fields import dig
from .local_mcp import shares_loopback
from .method_setup import MethodSetup, Placeholder, Recipe, live_id, name, of, text
from .scratch_profile import has_scratch_profile, scratch_profile
from .scripted import ObservedTurn, learn_model, script

NAMED = {"name": name}
_FIRST = {"name": text("{}-first")}
FLOW = NAMED | {"session_id": of("mcp.servers.oauth.start", "session_id")}
# Several, since Hermes 0.21.4 can go on showing a key that has been taken away.
_KEY_PROVIDERS = ("deepseek", "fireworks", "novita", "nvidia", "xiaomi")
_SLEEPER = {"tool": "terminal", "arguments": {"command": "sleep 60", "background": True}}


def _may_prepare(setup: MethodSetup) -> bool:
    return has_scratch_profile(setup.gateway) and not setup.gateway.policy.trust.double


def _by_host(on_double: Any, on_disposable: Placeholder | str, elsewhere: Any = name) -> Placeholder:
    async def value(setup: MethodSetup) -> Any:
        if setup.gateway.policy.trust.double:
            return await setup.fill(on_double)
        return await setup.fill(on_disposable if _may_prepare(setup) else elsewhere)

    return value


async def _profile_name(setup: MethodSetup) -> str:
    return (await scratch_profile(setup.target)).name


async def _installed_pet(setup: MethodSetup) -> str:
    profile = await scratch_profile(setup.target)
    with suppress(Blocked):  # where the shell runs nothing, as on the mock, the host has no such pet
        await profile.write(f"pets/{setup.name}/pet.json", "{}")
        await profile.write(f"pets/{setup.name}/spritesheet.png", "")
    return setup.name


async def _provider_without_key(setup: MethodSetup) -> str:
    """Its key is taken away again when the set-up ends. A provider that has one is never chosen."""
    if not setup.gateway.policy.may_run("model.save_key"):
        return setup.name
    rows = dig(await setup.do("model.options", {"include_unconfigured": True}), "providers")
    for row in rows if isinstance(rows, list) else ():
        if dig(row, "authenticated") is False and row.get("slug") in _KEY_PROVIDERS:
            setup.afterwards("model.disconnect", {"slug": row["slug"]})
            return row["slug"]
    return setup.name


async def _save_key(setup: MethodSetup) -> None:
    if await setup.fill(_PROVIDER["slug"]) != setup.name:
        await setup.result_of("model.save_key")


async def _running_process(setup: MethodSetup) -> str:
    if not (setup.client and await learn_model(setup.target)):
        return setup.name
    await (await ObservedTurn.submit(setup.client, await setup.session(), script(_SLEEPER))).end()
    for row in dig(await setup.do("process.list", {"session_id": live_id}), "processes") or ():
        setup.gateway.policy.own.add(id := str(dig(row, "session_id")))  # it is in the set-up's session
        return id
    return setup.name


async def _envelope_id(setup: MethodSetup) -> str:
    """An id in Hermes's form, for which nobody waits."""
    setup.gateway.policy.own.add(id := hashlib.sha256(setup.name.encode()).hexdigest()[:32])
    return id


async def _mcp_config(setup: MethodSetup) -> dict[str, Any]:
    """A server of ours if the gateway can reach one, else a name that never resolves."""
    is_sign_in = setup.method.name.startswith("mcp.servers.oauth.")
    is_wanted = (is_sign_in or setup.method.name == "mcp.servers.test") and _may_prepare(setup)
    if not (is_wanted and await shares_loopback(setup.target)):
        return {"url": f"https://{setup.name}.invalid/mcp"}
    server = await setup.enter(serve_mcp())
    config = {"url": server.mcp_url, "enabled": False}
    if is_sign_in:
        # A test loads Hermes's MCP library, which stays unusable if a sign-in and a new agent race to do so.
        # It also ends what a cancelled sign-in has left running, whose own end would cancel the next.
        await setup.do("mcp.servers.add", _FIRST | {"config": config})
        await setup.do("mcp.servers.test", _FIRST)
        server.is_locked = True
    return config


async def _oauth_state(setup: MethodSetup) -> str:
    address = await of("mcp.servers.oauth.start", "auth_url")(setup)
    return parse_qs(urlsplit(str(address)).query).get("state", [""])[0]


_IN_PROFILE = {"profile": _by_host(None, _profile_name, None)}
_PET = _IN_PROFILE | {"slug": _by_host(name, _installed_pet)}
_HATCHED = of("pet.hatch", "slug")
_PROVIDER = {"slug": _by_host("deepseek", _provider_without_key)}
_MANAGER = _IN_PROFILE | {"name": _by_host("bitwarden", "bitwarden")}

RECIPES = {
    "bot_relay.deliver": Recipe({"profile": _by_host("default", _profile_name), "message": script("OK")}),
    "bot_relay.reply": Recipe({"id": _by_host(name, _envelope_id), "reply": "OK"}),
    "mcp.servers.add": Recipe(NAMED | {"config": _mcp_config}),
    "mcp.servers.oauth.callback": Recipe(FLOW | {"code": name, "state": _oauth_state}),
    "mcp.servers.oauth.cancel": Recipe(FLOW),
    "model.disconnect": Recipe(_PROVIDER, (_save_key,)),
    "model.save_key": Recipe(_PROVIDER | {"api_key": "not-a-key"}),
    "pet.export": Recipe(_IN_PROFILE | {"slug": _by_host(_HATCHED, _installed_pet, _HATCHED)}),
    "pet.rename": Recipe(_PET),
    "pet.select": Recipe(_PET),
    "process.kill": Recipe({"process_id": _by_host(name, _running_process)}),
    "vault.source.set": Recipe(_MANAGER | {"enabled": True}),
    "vault.unlock": Recipe(_MANAGER | {"password": "not a password"}, ("vault.source.set",)),
}
