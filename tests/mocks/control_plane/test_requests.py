"""The rules that hold across operations: identity, privacy, idempotency and paging."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.core.messages import Request
from tests.mocks.control_plane.helpers import EXTERNAL, OWNER, PROCESS, RECIPE, Client, client


async def test_static_tokens_name_the_principal():
    async with client(tokens={"a": ("local", "local-user"), "b": ("local", "bob")}) as anonymous:
        alice, bob, stranger = (Client(anonymous.mock, authorization=f"Bearer {name}") for name in "abé")
        assert (
            await anonymous.refusal("listPools")
            == await stranger.refusal("listPools")
            == (401, "Unauthorized")
        )
        assert await bob.refusal("createImageRecipe", RECIPE) == (403, "Forbidden")
        assert (await alice("createImageRecipe", RECIPE))["owner"] == OWNER
        assert (await anonymous.mock.handle(Request("GET", "/health/ready"))).data["ok"]


@pytest.mark.parametrize("header", ["x-edith-tenant", "x-edith-subject"])
async def test_both_halves_of_a_principal_keep_objects_private(api, header):
    job, other = await api.provision(), Client(api.mock, **{header: "other"})
    assert await other.items("listInstances") == []
    assert await other.refusal("getProvisioningJob", jobId=job["id"]) == (404, "Not found")
    assert await other.refusal("deleteInstance", instanceId=job["instanceId"]) == (404, "Not found")
    assert len(await api.items("listInstances")) == 1


async def test_oidc_checks_signature_issuer_audience_and_times(tmp_path):
    key, wrong_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    jwks = tmp_path / "keys.json"
    jwks.write_text(json.dumps({"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)]}))
    claims = {
        "iss": "issuer",
        "aud": "edith",
        "exp": time.time() + 600,
        "tenant_id": "local",
        "sub": "local-user",
    }
    broken = [{"iss": "x"}, {"aud": "x"}, {"exp": 1}, {"nbf": time.time() + 600}, {"tenant_id": None}]
    bad = [jwt.encode(claims | change, key, "ES256") for change in broken]
    bad += [jwt.encode(claims, wrong_key, "ES256"), jwt.encode(claims, "", "none"), "junk"]
    async with client(oidc_issuer="issuer", oidc_audience="edith", oidc_jwks=str(jwks)) as api:
        good = Client(api.mock, authorization=f"Bearer {jwt.encode(claims, key, 'ES256')}")
        assert (await good("createImageRecipe", RECIPE))["owner"] == OWNER
        assert (await good("getControlPlaneCapabilities"))["authentication"] == "oidc"
        for token in bad:
            assert (await Client(api.mock, authorization=f"Bearer {token}").send("listPools")).status == 401


async def test_a_key_set_without_keys_is_refused_at_start(tmp_path):
    (tmp_path / "keys.json").write_text("{}")
    with pytest.raises(InputError, match="signing keys"):
        async with client(oidc_issuer="i", oidc_audience="a", oidc_jwks=str(tmp_path / "keys.json")):
            pass


async def test_a_repeated_key_replays_and_a_reused_one_conflicts(api):
    first = await api("createImageRecipe", RECIPE, key="same-key")
    assert await api("createImageRecipe", dict(reversed(RECIPE.items())), key="same-key") == first
    other = RECIPE | {"name": "other"}
    assert await api.refusal("createImageRecipe", other, key="same-key") == (409, "Idempotency conflict")
    assert await api.items("listImageRecipes") == [first]
    await api("createInstance", {"owner": OWNER, "name": "n", "runtime": PROCESS}, key="same-key")


async def test_an_error_is_replayed_as_a_problem(api):
    pool = await api.pool(0)
    first = await api.send("acquireInstanceLease", {}, poolId=pool, key="same-key")
    await api("updatePool", {"desiredSize": 1}, poolId=pool)
    again = await api.send("acquireInstanceLease", {}, poolId=pool, key="same-key")
    assert (again.status, again.data, again.media_type) == (409, first.data, "application/problem+json")


async def test_a_key_in_use_is_refused_until_its_request_ends(api):
    stop = {"instanceId": await api.instance(), "action": "stop", "key": "same-key"}
    async with api.mock.plane.lock(stop["instanceId"]):
        first = asyncio.create_task(api("changeInstanceState", **stop))
        await asyncio.sleep(0)
        assert await api.refusal("changeInstanceState", **stop) == (409, "Request in progress")
    assert await first == await api("changeInstanceState", **stop)


async def test_a_cursor_survives_the_deletion_of_its_item(api):
    ids = [await api.instance() for _ in range(5)]
    page = await api("listInstances", limit=2)
    await api("deleteInstance", instanceId=ids[1])
    rest = await api("listInstances", limit=3, cursor=page["nextCursor"])
    assert [item["id"] for item in page["items"] + rest["items"]] == ids
    assert rest["nextCursor"] is None
    assert await api.refusal("listInstances", cursor="junk") == (400, "Invalid cursor")


async def test_filters_combine(api):
    pool, _ = await api.pool(2), await api.instance()
    stopped, ready = (item["id"] for item in await api.items("listInstances", poolId=pool))
    await api("changeInstanceState", instanceId=stopped, action="stop")
    assert [item["id"] for item in await api.items("listInstances", poolId=pool, status="ready")] == [ready]
    assert [item["id"] for item in await api.items("listInstances", status="stopped")] == [stopped]
    assert len(await api.items("listInstances", ownerId="local-user")) == 3
    assert (
        await api.items("listInstances", ownerId="bob") == await api.items("listInstances", poolId="\0") == []
    )


async def test_a_client_cannot_set_what_the_server_owns(api):
    forged = {"id": "mine", "status": "failed", "createdAt": "never", "revision": "9", "_runtime": {}}
    instance = await api.instance()
    patched = (await api.patch(instance, forged)).data
    assert (patched["id"], patched["status"], patched["revision"]) == (instance, "ready", "2")
    assert (await api("createImageRecipe", RECIPE | forged)).keys() == {
        *RECIPE,
        "id",
        "recipeDigest",
        "createdAt",
    }


async def test_bad_parameters_get_the_titles_of_the_real_server(api):
    instance = await api.instance()
    for key in (None, "short"):
        assert await api.refusal("createImageRecipe", RECIPE, key=key) == (400, "Idempotency key required")
    assert await api.refusal("updateInstance", {}, instanceId=instance) == (412, "Revision mismatch")
    unknown = {"instanceId": instance, "action": "pause"}
    assert await api.refusal("changeInstanceState", **unknown) == (422, "Unsupported action")


async def test_provider_operations_refuse_any_input_of_their_own(api):
    job = await api.provision()
    path = {"instanceId": job["instanceId"], "profileId": job["profileId"], "providerId": "nous"}
    assert (await api.send("getAuthProvider", **path, profile="other")).status == 422
    assert (await api.send("startProviderLogin", {"token": "x"}, **path)).status == 422
    assert (await api.send("removeProviderAccount", **path, accountIndex="0")).status == 422
    await api("startProviderLogin", **path)


async def test_a_native_refusal_has_the_error_and_no_retry_advice(api):
    problem = (await api.send("createProfile", {"name": "a.b"}, instanceId=await api.instance())).data
    assert (problem["nativeError"]["code"], "retryable" in problem) == (4062, False)


async def test_an_unparsable_endpoint_is_the_clients_fault(api):
    patched = await api.patch(await api.instance(EXTERNAL), {"runtime": EXTERNAL | {"endpoint": "ws://[v1]"}})
    assert patched.status == 422


@pytest.mark.parametrize("raw", [b"{broken", b'{"model": 5}'])
async def test_a_bad_completion_request_gets_the_422_that_its_contract_declares(api, raw):
    response = await api.send("createCompletion", raw=raw)
    assert (response.status, response.media_type) == (422, "application/json")
    assert response.data["detail"][0]["loc"] == ["body"]
