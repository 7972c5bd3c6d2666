"""The resource factory: what its requests cover, and its doubles."""

import aiohttp
import pytest

from hermes_testkit.conformance.engine.check import Blocked
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.generation.examples import Examples
from hermes_testkit.conformance.resources import KINDS, ResourceFactory
from hermes_testkit.conformance.resources.templates import variations
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import Schema


@pytest.fixture
async def factory():
    async with open_target(Options()) as target:
        yield await ResourceFactory.of(target)
    assert target.state.leftovers == []


async def test_every_kind_of_object_can_be_built(factory):
    for kind in KINDS.values():
        resource = await factory.fresh(kind.name)
        assert resource.path[kind.parameter] == resource.id
        if kind.read:
            assert (await factory.read(resource))["id"] == resource.id


def parts(examples, node, values, path=()):
    """Each declared field and each branch of a schema, with whether some value has it."""
    branches = examples.branches(node)
    for index, branch in enumerate(branches):
        fitting = [value for value in values if len(branches) == 1 or Schema(branch).is_valid(value)]
        yield (*path, f"#{index}"), bool(fitting)
        for name, child in examples.properties(branch).items():
            found = [value[name] for value in fitting if isinstance(value, dict) and name in value]
            yield from parts(examples, child, found, (*path, name))
        if isinstance(branch.get("additionalProperties"), dict):
            entries = [entry for value in fitting for entry in value.values()]
            yield from parts(examples, branch["additionalProperties"], entries, (*path, "*"))
        if isinstance(branch.get("items"), dict) and branch["items"]:
            yield from parts(examples, branch["items"], [item for value in fitting for item in value], path)


async def test_the_variations_are_valid_and_cover_every_field_and_branch(factory):
    missed = set()
    for id, operation in factory.target.contracts.operations.items():
        if operation.body:
            plain = await factory.request(id)
            bodies = [
                (await factory.fill(template)).body for template in [plain, *variations(factory, plain)]
            ]
            assert [problem for body in bodies for problem in operation.body.problems(body)] == [], id
            covered = parts(Examples(operation.body), operation.body.json, bodies)
            missed |= {f"{id} {'.'.join(path)}" for path, seen in covered if not seen}
    assert not missed, "\n".join(sorted(missed))


async def test_a_double_records_calls_and_can_be_scripted(factory):
    instance = await factory.fresh("instance")
    profile = await factory.fresh("profile", instance)
    assert [params["name"] for params in instance.double.calls("profiles.create")] == [profile.doc["name"]]
    instance.double.answer("ping", {"result": {"pong": "scripted"}})
    ping = await factory.request("invokeHermesRpc", profile)
    assert (await factory.send(ping))["result"] == {"pong": "scripted"}
    instance.double.answer("ping", None)
    assert (await factory.send(ping))["result"] == {"pong": True}


async def test_the_doubles_need_their_tokens(factory):
    origin, host = factory.doubles.origin, await factory.tool_host()
    async with aiohttp.ClientSession() as session:
        for path in ("/api/providers/oauth", f"/double-{'0' * 32}/callback"):
            assert (await session.post(origin + path, json={})).status == 401
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await session.ws_connect(f"{origin}/api/ws?token=wrong")
        assert (await session.post(host.url, json={"callId": "c"})).status == 200
    assert len(host.calls) == 1


async def test_doubles_that_the_target_cannot_reach_block():
    async with open_target(Options(advertise="http://unreachable.invalid")) as target:
        factory = await ResourceFactory.of(target)
        with pytest.raises(Blocked) as blocked:
            await factory.shared("session")
        assert "--advertise" in blocked.value.unlock
        assert (await factory.fresh("bundle")).id
    assert not [record for record in target.state.results.records() if record.status == "failed"]


async def test_a_double_answers_a_call_that_holds_half_a_surrogate_pair(factory):
    double = (await factory.fresh("instance")).double
    async with aiohttp.ClientSession() as client:
        socket = await client.ws_connect(double.endpoint, params={"token": double.token})
        await socket.receive_json()
        await socket.send_json({"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {"a\ud800b": 1}})
        assert (await socket.receive_json())["id"] == 7
        await socket.close()
