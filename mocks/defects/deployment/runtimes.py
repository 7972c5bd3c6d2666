"""Seeded defects that any real back end can have. `verify` must find each."""

import asyncio
from functools import partial
from typing import Any

from ...backends.base import EXITED_SECONDS, Json, RealProvider
from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.documents import without
from ...control_plane.link import Link
from ...control_plane.operations import bindings, native
from ...control_plane.problems import Problem
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.providers import Started
from ...core.registry import Handler, defect

seeded = partial(defect, suite="runtime")
# These are the same on every back end, so they are seeded only on the quickest.
above_provider = partial(defect, suite="process")


@seeded(
    "runtime-dead-on-arrival",
    of=RealProvider.provision,
    found_by="runtime.provision.ready",
)
async def dead_on_arrival(inner: Handler, provider: RealProvider, id: str, *request: Json) -> Started:
    """A runtime ends right after it has been called ready."""
    started = await inner(provider, id, *request)
    await provider.stop({"id": id})
    return started


@seeded("runtime-variables-dropped", of=RealProvider.provision, found_by="runtime.provision.environment")
async def variables_dropped(
    inner: Handler, provider: RealProvider, id: str, runtime: Json, labels: Json
) -> Any:
    """The request's environment never reaches the runtime."""
    return await inner(provider, id, without(runtime, "environment"), labels)


@seeded("runtime-identity-missing", of=RealProvider.provision, found_by="runtime.provision.identity")
async def identity_missing(inner: Handler, *arguments: Any) -> Started:
    """The identity names no process, container or pod."""
    started = await inner(*arguments)
    return started._replace(identity={"provider": started.identity["provider"]})


@seeded(
    "runtime-identity-stale",
    of=RealProvider.start,
    found_by=[f"runtime.{step}.identity" for step in ("start", "restart", "recover")],
)
@seeded("runtime-identity-unpatched", of=RealProvider.update, found_by="runtime.patch.identity")
async def identity_stale(inner: Handler, provider: RealProvider, instance: Json, *runtime: Json) -> Started:
    """The identity stays that of the runtime before."""
    return (await inner(provider, instance, *runtime))._replace(identity=instance["runtimeIdentity"])


@seeded(
    "runtime-connection-wrong",
    of=runtimes.shown_connection,
    found_by=[f"runtime.{step}.connection" for step in ("provision", "start", "restart", "patch", "recover")],
)
def connection_wrong(inner: Handler, scope: Scope, instance: Json) -> Json:
    """Clients are told the gateway's default port, wherever it really is."""
    return inner(scope, instance) | {
        "transports": [{"kind": "websocket", "url": "ws://127.0.0.1:9119/api/ws"}]
    }


@seeded(
    "runtime-stop-ignored", of=RealProvider.stop, found_by=["runtime.stop.stops", "runtime.restart.replaces"]
)
async def stop_ignored(inner: Handler, provider: RealProvider, instance: Json) -> None:
    """A stop changes only the record."""


@seeded("runtime-stop-fails", of=RealProvider.stop, found_by="runtime.stop.reported")
async def stop_fails(inner: Handler, provider: RealProvider, instance: Json) -> None:
    """A stop ends in an error."""
    raise Problem(502, "Runtime did not stop")


async def _wipe(provider: RealProvider, instance: Json) -> None:
    await provider.delete(instance, False)
    await asyncio.sleep(1)  # Kubernetes removes a claim in its own time


@seeded(
    "runtime-stop-wipes",
    of=RealProvider.stop,
    found_by=["runtime.stop.keeps-data", "runtime.start.keeps-data"],
)
async def stop_wipes(inner: Handler, provider: RealProvider, instance: Json) -> None:
    """A stop deletes the runtime and its data."""
    await inner(provider, instance)
    await _wipe(provider, instance)


@seeded(
    "runtime-start-wipes",
    of=RealProvider.start,
    found_by=["runtime.restart.keeps-data", "runtime.recover.keeps-data"],
)
@seeded("runtime-patch-wipes", of=RealProvider.update, found_by="runtime.patch.keeps-data")
async def starts_afresh(inner: Handler, provider: RealProvider, instance: Json, *runtime: Json) -> Started:
    """The runtime comes back on new, empty data."""
    await provider.stop(instance)
    await _wipe(provider, instance)
    return await inner(provider, instance, *runtime)


@seeded(
    "runtime-patch-ignored",
    of=RealProvider.update,
    found_by=["runtime.patch.applies", "runtime.patch.replaces"],
)
async def patch_ignored(inner: Handler, provider: RealProvider, instance: Json, runtime: Json) -> Started:
    """A runtime patch changes only the record."""
    return await provider.start(instance)


@seeded(
    "runtime-leaked",
    of=RealProvider.delete,
    found_by=["runtime.delete.removes-runtime", "runtime.retain.removes-runtime"],
)
async def runtime_leaked(inner: Handler, provider: RealProvider, instance: Json, retain_data: bool) -> None:
    """A delete leaves the runtime running."""


@seeded("runtime-data-leaked", of=RealProvider.delete, found_by="runtime.delete.removes-data")
async def data_leaked(inner: Handler, provider: RealProvider, instance: Json, retain_data: bool) -> Any:
    """A delete leaves the home, volume or claim."""
    return await inner(provider, instance, True)


@seeded("runtime-retain-ignored", of=RealProvider.delete, found_by="runtime.retain.keeps-data")
async def retain_ignored(inner: Handler, provider: RealProvider, instance: Json, retain_data: bool) -> Any:
    """A delete removes the data in spite of retainData."""
    return await inner(provider, instance, False)


@above_provider(
    "runtime-record-kept",
    of=runtimes.destroy,
    found_by=["runtime.delete.reported", "runtime.failed-start.deletable"],
)
async def record_kept(inner: Handler, scope: Scope, instance: Json, retain_data: bool = False) -> None:
    """A delete removes the runtime, and leaves the instance listed."""
    await runtimes.provider_for(scope, instance["runtime"]).delete(instance, retain_data)


@seeded("runtime-command-dropped", of=RealProvider.provision, found_by="runtime.failed-start.reported")
async def command_dropped(
    inner: Handler, provider: RealProvider, id: str, runtime: Json, labels: Json
) -> Any:
    """The request's command is not the one that runs."""
    return await inner(provider, id, without(runtime, "command"), labels)


@seeded(
    "runtime-failed-start-leaks",
    of=RealProvider.provision,
    found_by=["runtime.failed-start.removes-runtime", "runtime.failed-start.removes-data"],
)
async def failed_start_leaks(
    inner: Handler, provider: RealProvider, id: str, runtime: Json, labels: Json
) -> Started:
    """A job gives up on its runtime, and leaves it running."""
    started = await command_dropped(inner, provider, id, runtime, labels)
    if runtime.get("command"):
        await asyncio.sleep(EXITED_SECONDS)
        raise Problem(502, "Runtime did not start")
    return started


@seeded(
    "runtime-failed-start-keeps-data", of=RealProvider.abandon, found_by="runtime.failed-start.removes-data"
)
async def failed_start_keeps_data(inner: Handler, provider: RealProvider, id: str) -> None:
    """A failed start leaves the home, volume or claim."""
    await provider.delete({"id": id}, True)


@above_provider("runtime-profiles-renamed", of=Link.request, found_by="runtime.profiles.native")
async def profiles_renamed(inner: Handler, link: Link, method: str, params: Any) -> Any:
    """A profile has another name in the runtime than in the API."""
    renamed = method == "profiles.create"
    return await inner(link, method, params | {"name": f"edith-{params['name']}"} if renamed else params)


@above_provider(
    "runtime-profiles-merged",
    of=ProfileRuntime.with_profile,
    found_by=["runtime.profiles.apart", "runtime.tools.apart"],
)
def profiles_merged(inner: Handler, runtime: ProfileRuntime, method: str, params: Json) -> Json:
    """Native calls go to the runtime's default profile."""
    return params


@above_provider("runtime-sessions-dropped", of="createSession", found_by="runtime.sessions.live")
async def sessions_dropped(inner: Handler, call: OperationCall) -> Json:
    """A new session does not stay live in the runtime."""
    session = await inner(call)
    await ProfileRuntime.of(call).call("session.close", session_id=session["nativeSessionId"])
    return session


@above_provider(
    "runtime-dashboard-unreachable", of="listAuthProviders", found_by="runtime.dashboard.reachable"
)
async def dashboard_unreachable(inner: Handler, call: OperationCall) -> None:
    """The dashboard's routes do not reach the runtime, as with a bridge that predates them."""
    raise Problem(501, "Not implemented", "The runtime has no dashboard route")


@above_provider("runtime-relay-closed", of=native.relay, found_by="runtime.duplex.calls")
async def relay_closed(inner: Handler, *arguments: Any) -> None:
    """The profile's WebSocket is refused, as behind a proxy that does not upgrade."""


@above_provider("runtime-tools-unreachable", of=bindings.native_config, found_by="runtime.turn.tool")
def tools_unreachable(inner: Handler, *arguments: Any) -> Json:
    """The runtime is given a tool bridge that refuses it."""
    return inner(*arguments) | {"headers": {}}


@above_provider("runtime-tools-not-reloaded", of=Link.request, found_by="runtime.turn.added-tool")
async def tools_not_reloaded(inner: Handler, link: Link, method: str, params: Any) -> Json:
    """A running session never hears of a new tool."""
    return {"result": {"status": "reloaded"}} if method == "reload.mcp" else await inner(link, method, params)
