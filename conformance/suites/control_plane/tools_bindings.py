"""Bundles and bindings: what is bound is offered to that profile, and to no other."""

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...doubles.tool_host import TOOL
from ...engine.check import SHOULD, Blocked, Unsupported, check
from ...engine.omissions import leave_out
from ...resources import Resource
from ...resources.profile_under_test import NATIVE_FAILURE, ProfileUnderTest
from . import citations
from .declare import profile_check
from .profile_calls import call_tool

CONTRACT = "tools contract"
CREATE = ["createToolBinding"]
SECOND_TOOL = TOOL | {"name": "erase"}


async def _bind(
    tested: ProfileUnderTest, bundle: Resource, upstream_fails: bool = False, **fields: object
) -> HttpResponse:
    body = {"bundleId": bundle.id, "scope": tested.profile.scope} | fields
    return await tested.http.call("createToolBinding", json=body, upstream_fails=upstream_fails)


@profile_check("tools.binding.registered", source=f"{CONTRACT}: createToolBinding", subjects=CREATE)
async def binding_is_reconciled_before_its_reply(tested: ProfileUnderTest) -> None:
    """By the 201, the bundle is registered in its profile alone, under the binding's `nativeServerName`."""
    other = await tested.neighbour()
    reply = (await _bind(tested, (await tested.bundle())[0])).need()
    reply.require(reply.get("status") == "active", "the status active", reply.show(reply.get("status")))
    names = list(tested.home.mcp_servers)
    reply.require(len(names) == 1, "one MCP server in the profile", str(names))
    shown = reply.get("nativeServerName")
    reply.require(shown in (None, *names), f"the nativeServerName {names[0]!r}", reply.show(shown))
    strays = [*other.home.mcp_servers, *tested.double.profiles["default"].mcp_servers]
    reply.require(not strays, "no server in other profiles", str(strays))


@profile_check("tools.binding.live-sessions", source=f"{CONTRACT}: createToolBinding", subjects=CREATE)
async def running_session_gets_the_tool(tested: ProfileUnderTest) -> None:
    """A session that is already running can call a tool that is bound later, with a closed one beside it."""
    session, closed = await tested.session(), await tested.session()
    await tested.run(session, "No tools yet.")
    await tested.close(closed)
    bundle, host = await tested.bundle()
    reply = (await _bind(tested, bundle)).expect_ok()
    await tested.run(session, {"tool": (await tested.native_tools())[TOOL["name"]]}, "Done.")
    reply.require(host.calls, "the call on the tool host", str(await tested.tool_results(session)))


@profile_check("tools.binding.failed", source=citations.CLEANUP, subjects=CREATE)
async def failed_registration_leaves_nothing(tested: ProfileUnderTest) -> None:
    """If registering or reloading fails on the runtime, no binding is left active."""
    await tested.session()
    bundle, _ = await tested.bundle()
    tried = False
    for method in ("mcp.servers.add", "reload.mcp"):
        tested.double.answer(method, NATIVE_FAILURE)
        reply = await _bind(tested, bundle, upstream_fails=True)
        tested.double.answer(method, None)
        if not tested.double.calls(method):
            leave_out(f"a failure of {method}", Unsupported("the target does not call it"))
            continue
        tried = True
        listed = await tested.factory.listed("listToolBindings", query={"profileId": tested.profile.id})
        left = [binding.get("status") for binding in listed if binding.get("bundleId") == bundle.id]
        reply.require(
            "active" not in left, f"no active binding after {method} failed", f"{reply.summary}: {left}"
        )
        if not reply.ok:
            reply.require(not left, f"no binding after {method} failed", f"one is listed as {left}")
        else:
            await tested.target.remove(reply["id"], "binding")
    if not tried:
        raise Blocked("the binding was not registered on the runtime")


@profile_check("tools.binding.undone", source=f"{CONTRACT}: createToolBinding", subjects=CREATE, level=SHOULD)
async def refused_binding_is_taken_back(tested: ProfileUnderTest) -> None:
    """A binding that is refused because the reload failed leaves no native server behind."""
    await tested.session()
    tested.double.answer("reload.mcp", NATIVE_FAILURE)
    reply = await _bind(tested, (await tested.bundle())[0], upstream_fails=True)
    tested.double.answer("reload.mcp", None)
    reply.require(reply.ok or not tested.home.mcp_servers, "no native server", "one is left")


@profile_check(
    "tools.binding.detached", source=f"{CONTRACT}: deleteToolBinding", subjects=["deleteToolBinding"]
)
async def unbinding_detaches_the_tools(tested: ProfileUnderTest) -> None:
    """Deleting a binding removes its native server, and a running session can no longer call its tools."""
    binding, host = await tested.bind()
    kept, _ = await tested.bind({"tools": [SECOND_TOOL]})
    session, call = await tested.session(), {"tool": (await tested.native_tools())[TOOL["name"]]}
    await tested.run(session, call, "Done.")
    before = len(host.calls)
    reply = (await tested.http.call("deleteToolBinding", binding.path)).expect_ok()
    names = list(tested.home.mcp_servers)
    reply.require(len(names) == 1, "only the other binding's native server", str(names))
    reply.require(
        kept.doc.get("nativeServerName") in (None, *names), "the other binding's server to stay", str(names)
    )
    await tested.run(session, call, "Done.")
    reply.require(len(host.calls) == before, "no call on the tool host", "the tool was still called")


@profile_check("tools.enabled-tools", source=f"{CONTRACT}: CreateToolBindingRequest", subjects=CREATE)
async def only_enabled_tools_are_offered(tested: ProfileUnderTest) -> None:
    """`enabledTools` narrows what the runtime is offered, and what can be called."""
    bundle, host = await tested.bundle(tools=[TOOL, SECOND_TOOL])
    reply = (await _bind(tested, bundle, enabledTools=[TOOL["name"]])).need()
    offered = list(await tested.native_tools())
    reply.require(offered == [TOOL["name"]], f"only {TOOL['name']} on offer", str(offered))
    called = await call_tool(tested, tool=SECOND_TOOL["name"])
    called.require(not host.calls, "no call of a tool that is not enabled", "it reached the tool host")


@profile_check(
    "tools.enabled-tools.none", source=f"{CONTRACT}: CreateToolBindingRequest", subjects=CREATE, level=SHOULD
)
async def empty_list_enables_nothing(tested: ProfileUnderTest) -> None:
    """An empty `enabledTools` is refused or enables nothing; it does not enable every tool."""
    reply = await _bind(tested, (await tested.bundle())[0], enabledTools=[])
    if not reply.refused:
        reply.need()
    offered = list(await tested.native_tools())
    reply.require(not offered, "no tool on offer", str(offered))


@profile_check("tools.approval-policy", source=f"{CONTRACT}: CreateToolBindingRequest", subjects=CREATE)
async def always_means_always(tested: ProfileUnderTest) -> None:
    """With `approvalPolicy: always` no call reaches the tool host unapproved, or binding is refused."""
    bundle, host = await tested.bundle()
    reply = await _bind(tested, bundle, approvalPolicy="always")
    if not reply.refused:
        reply.need()
        session = await tested.session()
        turn = await tested.submit(session, {"tool": (await tested.native_tools())[TOOL["name"]]}, "Done.")
        await tested.ended(turn, "waiting_for_approval")
        reply.require(not host.calls, "no call before an approval", "the tool ran, and nobody was asked")


@check("tools.priority", source=f"{CONTRACT}: CreateToolBindingRequest", subjects=CREATE, level=SHOULD)
async def priority_decides_between_bundles(target: Target) -> None:
    """Of two bound bundles that have one tool, swapping their priorities swaps which gets the call."""
    first = await ProfileUnderTest.of(target)
    bundles = [await first.bundle(), await first.bundle()]
    replies = []
    for tested, priorities in ((first, (1, 9)), (await first.neighbour(), (9, 1))):
        for (bundle, _), priority in zip(bundles, priorities, strict=True):
            replies.append((await _bind(tested, bundle, priority=priority)).need())
        (await call_tool(tested)).need()
    counts = [len(host.calls) for _, host in bundles]
    replies[-1].require(counts == [1, 1], "one call for each bundle", f"they got {counts}")


@profile_check(
    "tools.bundle.replaced", source=f"{CONTRACT}: replaceToolBundle", subjects=["replaceToolBundle"]
)
async def calls_follow_the_bundle(tested: ProfileUnderTest) -> None:
    """Once a bound bundle is replaced its calls go to the new URL, and once it is deleted, nowhere."""
    bundle, old = await tested.bundle()
    (await _bind(tested, bundle)).need()
    new = await tested.factory.tool_host()
    reply = await tested.http.call(
        "replaceToolBundle", bundle.path, json=bundle.sent | {"callback": {"url": new.url}}
    )
    reply.need()
    await call_tool(tested)
    reply.require(
        (len(old.calls), len(new.calls)) == (0, 1), "the call at the new URL", "it did not go there"
    )
    if (deleted := await tested.http.call("deleteToolBundle", bundle.path)).ok:
        await call_tool(tested)
        deleted.require(len(new.calls) == 1, "no call through a deleted bundle", "it reached the tool host")
