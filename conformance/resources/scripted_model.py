"""Putting the scripted model behind a real runtime that the run has started."""

import secrets
from contextlib import AsyncExitStack, suppress

from ..clients.target import Target
from ..doubles import is_loopback
from ..doubles.listener import is_local
from ..doubles.model import serve_model
from ..engine.check import Blocked
from .kinds import Resource
from .reader import ResourceReader


def has_address(target: Target, kind: str) -> bool:
    """Return whether a runtime of a kind can reach the scripted model where that listens."""
    host, _ = target.options.model_listen or ("127.0.0.1", 0)
    return (kind == "process" and is_local(target.url)) or not (
        is_loopback(host) or host in ("0.0.0.0", "::")
    )


async def serve(target: Target, url: str | None = None) -> dict[str, str]:
    """Serve the scripted model until the run ends, and return the `model` section of a profile."""
    host, port = target.options.model_listen or ("127.0.0.1", 0)
    key, closing = secrets.token_hex(16), AsyncExitStack()
    target.state.redactor.add(key)
    target.defer(closing.aclose)
    model = await closing.enter_async_context(serve_model(host, port, key=key, name=target.run_id))
    return {"provider": "custom", "default": target.run_id, "base_url": url or model.url, "api_key": key}


async def install(reader: ResourceReader, instance: Resource) -> None:
    """Give a new instance the scripted model, if it can reach that. Turns then need no `--allow model`."""
    target, http = reader.target, reader.http.housekeeping()
    if not (
        target.state.guard.trust_in(instance.id).started
        and has_address(target, instance.sent["runtime"]["kind"])
    ):
        return
    with suppress(Blocked):
        profile = await reader.first_profile(instance)
        model = target.allow_literal({"model": await serve(target)})
        (await http.call("updateProfile", profile.path, json={"config": model})).need()
        params = {"name": target.allow_literal(profile.doc.get("name"))}
        request = {"jsonrpc": "2.0", "id": 1, "method": "profiles.describe", "params": params}
        described = await http.call("invokeHermesRpc", profile.path, json=request)
        if described.get("result", "model", "default") == target.run_id:
            instance.model = model["model"]
            target.state.guard.scripted.add(instance.id)
