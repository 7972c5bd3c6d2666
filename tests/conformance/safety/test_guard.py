"""The guarded client sends nothing that the safety model forbids."""

import pytest

from hermes_testkit.conformance.engine.check import Excluded
from hermes_testkit.conformance.engine.options import UNLOCKABLE
from hermes_testkit.conformance.safety.guard import Unsafe
from hermes_testkit.conformance.suites.open_target import open_target
from tests.conformance.helpers import OWNER, make_instance

EVERYTHING = {"allow": frozenset(UNLOCKABLE), "runtimes": {"process": None}}


def instance(target, **runtime):
    return {"owner": OWNER, "name": target.name(), "runtime": {"kind": "process"} | runtime}


def pool(target, **more):
    return {"name": target.name(), "template": {"runtime": {"kind": "process"}}} | more


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


async def test_no_flag_lets_a_run_act_on_what_is_not_its_own(front):
    ids = front.populate() | {"action": "stop", "providerId": "nous", "accountIndex": 1}
    async with open_target(front.options(instance=ids["instanceId"], **EVERYTHING)) as target:
        requests = [
            (name, {}) for name in ("deleteInstance", "changeInstanceState", "deleteProfile", "deleteSession")
        ]
        requests += [
            (name, {}) for name in ("deletePool", "deleteToolBundle", "deleteMcpServer", "deleteImageRecipe")
        ]
        requests += [(name, {}) for name in ("disconnectAuthProvider", "removeProviderAccount")]
        requests += [(name, {}) for name in ("getTurn", "streamSessionEvents")]
        requests += [
            ("updateInstance", {"json": {"labels": {}}}),
            ("updateProfile", {"json": {"soul": "x"}}),
            ("submitTurn", {"json": {"content": "x"}}),
            ("acquireInstanceLease", {"json": {}}),
            ("createInstance", {"json": instance(target) | {"poolId": ids["poolId"]}}),
            ("createSession", {"json": {}}),  # which a cleanup by run id could not tell from theirs
            ("createProfile", {"json": {"name": "unmarked"}}),
            ("createSession", {"json": {"resumeNativeSessionId": ids["sessionId"]}}),
            ("invokeHermesRpc", {"json": rpc("config.get", key="full")}),
            ("invokeHermesRpc", {"json": rpc("session.history", session_id=ids["sessionId"])}),
        ]
        front.requests.clear()
        for name, request in requests:
            with pytest.raises(Unsafe):
                await target.http.call(name, ids, **request)
        for method, path in [("DELETE", "/v1/instances"), ("PUT", f"/v1/pools/{ids['poolId']}")]:
            with pytest.raises(Unsafe):
                await target.http.request(method, path)
        assert front.requests == []


async def test_no_flag_lets_an_unallowed_literal_into_a_field_that_is_acted_on(front):
    async with open_target(front.options(**EVERYTHING)) as target:
        recipe = {"owner": OWNER, "name": target.name(), "baseImage": "generated"}
        bodies = [
            ("createInstance", instance(target, command=["generated"])),
            ("createInstance", instance(target, command=7)),
            ("createInstance", instance(target, volumes=[{"name": "v", "mountPath": "/generated"}])),
            ("createInstance", instance(target, resources={"gpu": 9})),
            ("createInstance", instance(target, kind="external", endpoint=f"{front.url}/generated")),
            ("createInstance", instance(target) | {"bootstrap": {"config": {"terminal": {"cwd": "/"}}}}),
            ("createInstance", instance(target) | {"bootstrap": {"config": {"generated": False}}}),
            ("createInstance", instance(target) | {"bootstrap": {"profile": {"cloneFrom": "theirs"}}}),
            ("createInstance", instance(target, environment={"LD_PRELOAD": {}})),
            (
                "createCompletion",
                {"model": "Hermes-4-70B", "prompt": "x", "max_tokens": target.allow_literal(10**6)},
            ),
            ("createInstance", instance(target) | {"name": "without the run id"}),
            ("provisionUserInstance", instance(target) | {"image": {"build": {"recipe": recipe}}}),
            ("createImageRecipe", recipe),
            ("createMcpServer", {"name": target.name(), "transport": "stdio", "command": "generated"}),
            ("createPool", pool(target, maximumSize=11)),
            ("createPool", pool(target, desiredSize="500")),
        ]
        for name, body in bodies:
            with pytest.raises(Unsafe):
                await target.http.call(name, json=body)
        with pytest.raises(Unsafe):
            await target.http.call("createInstance", raw=b'{"runtime": {"command": ["generated"]}}')
        for id in ("", "..", f"{target.run_id}/../x"):
            with pytest.raises(Unsafe):
                await target.http.call("deletePool", {"poolId": id})
        assert front.writes == []
        assert (
            await target.http.call(
                "createInstance", json=instance(target, command=target.allow_literal(["x"]))
            )
        ).ok


async def test_each_held_back_effect_names_its_flag(front):
    ids = front.populate() | {"providerId": "nous"}
    async with open_target(front.options(instance=ids["instanceId"])) as target:
        ids["sessionId"] = (await target.http.call("createSession", ids, json={"title": target.name()}))["id"]
        build = {
            "owner": OWNER,
            "source": {"recipeId": target.unknown_id()},
            "destination": {"repository": ""},
        }
        requests = [
            ("--allow write", "createProfile", {"json": {"name": target.name()}}),
            ("--allow write", "startImageBuild", {"json": build}),
            ("--allow junk", "createToolBundle", {"json": {"name": 7}}),
            ("--allow junk", "createPool", {"raw": b"{"}),
            ("--allow exec", "invokeHermesRpc", {"json": rpc("shell.exec")}),
            ("--allow exec,external", "invokeHermesRpc", {"json": rpc("method.without.label")}),
            ("--allow model", "submitTurn", {"json": {"content": "x"}}),
            ("--allow model", "actOnSession", {"json": {"type": "compress"}}),
            ("--allow model", "createCompletion", {"json": {"model": "Hermes-4-70B", "prompt": "x"}}),
            ("--allow external", "startProviderLogin", {}),
            ("--runtime process", "createInstance", {"json": instance(target)}),
            ("--runtime process", "createPool", {"json": pool(target, desiredSize=1)}),
        ]
        front.requests.clear()
        for flag, name, request in requests:
            with pytest.raises(Excluded) as held:
                await target.http.call(name, ids, **request)
            assert held.value.unlock == flag, name
        assert front.requests == []


async def test_a_runtime_that_the_run_started_takes_writes_but_not_turns(front):
    async with open_target(front.options(runtimes={"process": None})) as target:
        ids = await make_instance(target)
        assert (await target.http.call("createProfile", ids, json={"name": "second"})).ok
        ids["sessionId"] = (await target.http.call("createSession", ids, json={}))["id"]
        with pytest.raises(Excluded):
            await target.http.call("submitTurn", ids, json={"content": "x"})
        target.state.guard.scripted.add(ids["instanceId"])
        assert (await target.http.call("submitTurn", ids, json={"content": "x"})).ok


async def test_an_adopted_endpoint_was_not_started_by_the_run(front):
    endpoint = f"ws{front.url.removeprefix('http')}/api/ws"
    async with open_target(front.options(runtimes={"external": endpoint})) as target:
        ids = await make_instance(target, {"kind": "external", "endpoint": endpoint})
        with pytest.raises(Excluded, match="write"):
            await target.http.call("createProfile", ids, json={"name": "second"})
        with pytest.raises(Unsafe):
            await target.http.call("deleteProfile", ids)


async def test_junk_and_made_up_ids_need_no_flag_where_nothing_can_be_harmed(front):
    async with open_target(front.options()) as target:
        assert (await target.http.call("createToolBundle", json={"name": 7})).refused
        ids = {name: target.unknown_id() for name in ("instanceId", "profileId", "sessionId")}
        assert (await target.http.call("submitTurn", ids, json={"content": "x"})).status == 404
    assert target.state.coverage.operations["submitTurn"] == "probed"


async def test_runtimes_are_capped_and_a_delete_frees_one(front):
    async with open_target(front.options(runtimes={"process": None}, max_runtimes=2)) as target:
        first = await make_instance(target)
        await make_instance(target)
        for name, body in [("createInstance", instance(target)), ("createPool", pool(target, desiredSize=1))]:
            with pytest.raises(Excluded) as held:
                await target.http.call(name, json=body)
            assert held.value.unlock == "--max-runtimes N"
        await target.remove(first["instanceId"])
        await make_instance(target)


async def test_neither_a_patch_nor_a_lease_starts_a_runtime_that_was_not_named(front):
    endpoint = f"ws{front.url.removeprefix('http')}/api/ws"
    async with open_target(front.options(runtimes={"external": endpoint})) as target:
        ids = await make_instance(target, {"kind": "external", "endpoint": endpoint})
        ids["poolId"] = (await target.http.call("createPool", json=pool(target)))["id"]
        front.requests.clear()
        for name, body in [
            ("updateInstance", {"runtime": {"kind": "process"}}),
            ("acquireInstanceLease", {}),
        ]:
            with pytest.raises(Excluded) as held:
                await target.http.call(name, ids, json=body)
            assert held.value.unlock == "--runtime process"
        assert front.requests == []
        target.state.guard.absent_runtimes.add("process")
        await target.http.call("updateInstance", ids, json={"runtime": {"kind": "process"}})
        assert len(front.requests) == 1


async def test_a_check_may_send_a_token_that_a_user_could_not_give(front):
    async with open_target(front.options()) as target:
        assert (await target.with_token("é").call("listPools")).status == 401
