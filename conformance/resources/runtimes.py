"""Which runtime stands behind the world's instances, and the proof that the target reaches the doubles."""

from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from ..clients.availability import Interrupted
from ..engine.check import Blocked, Excluded, NotRun, Stopped
from .bodies import BODIES
from .kinds import HOW_TO_REACH, UNREACHABLE, Resource

if TYPE_CHECKING:
    from ..clients.target import Target
    from .factory import ResourceFactory


def offers_external(target: "Target") -> bool:
    kinds = target.capabilities.get("runtimeProviders")
    return not isinstance(kinds, list) or "external" in kinds


def named_runtime(target: "Target", kind: str | None = None) -> dict[str, Any]:
    """The runtime that `--runtime` names: the first, or the one of a kind."""
    runtimes = target.options.runtimes
    kind = kind or next(iter(runtimes), None)
    if kind not in runtimes:
        raise Excluded("no runtime is provisioned unless one is named", f"--runtime {kind or 'KIND'}")
    if not (value := runtimes[kind]):
        return {"kind": kind}
    if kind != "external":
        return {"kind": kind, "executable" if kind == "process" else "image": value}
    url = urlsplit(value)
    if tokens := parse_qs(url.query).get("token"):
        endpoint = target.allow_literal(url._replace(query="").geturl())
        return {"kind": kind, "endpoint": endpoint, "authorization": {"scheme": "bearer", "token": tokens[0]}}
    return {"kind": kind, "endpoint": value}


async def named_instance(factory: "ResourceFactory") -> Resource:
    """The instance of `--instance`, or else a new one of `--runtime`."""
    if id := factory.target.options.instance:
        instance = Resource("instance", id, {"instanceId": id})
        await factory.read(instance)
        return instance
    return await factory.build("instance", None, {"runtime": named_runtime(factory.target)})


async def first_instance(factory: "ResourceFactory") -> Resource:
    """Adopt a double and see whether it is dialled: a server may call an instance ready unseen."""
    if not offers_external(factory.target):
        raise Blocked("the target offers no external runtime to put a double behind", "--runtime KIND")
    double = factory.doubles.gateway()
    try:
        instance = await factory.build("instance", None, {"runtime": double.runtime})
    except Blocked as error:
        if double.requests or error.unlock or isinstance(error, Interrupted | Stopped):
            raise
        raise Blocked(f"{error.reason}; perhaps {UNREACHABLE}", HOW_TO_REACH) from error
    if factory.doubles.addressable:
        # A server that cannot dial answers these with a 5xx, which is no fault of its own.
        http = factory.http.housekeeping()
        try:
            profile = await factory.first_profile(instance)
            await http.call("invokeHermesRpc", profile.path, json=BODIES["invokeHermesRpc"])
        except Interrupted:
            raise
        except (NotRun, KeyError):
            pass
        if not double.requests:
            await http.call("createProfile", instance.path, json={"name": factory.target.name("probe")})
    instance.behind = double if double.requests else None
    return instance
