"""A retry under one idempotency key makes one instance, though the first reply was lost."""

import httpx
import pytest


def post_with_retry(client, path, body, key):
    try:
        return client.post(path, json=body, headers={"Idempotency-Key": key})
    except httpx.TransportError:
        return client.post(path, json=body, headers={"Idempotency-Key": key})


@pytest.mark.hermes(like="both")
def test_a_lost_reply_makes_no_second_instance(hermes_mock):
    client = hermes_mock.client()
    hermes_mock.fault("createInstance", drop="after")
    owner = {"tenantId": "local", "subjectId": "local-user"}

    post_with_retry(
        client, "/v1/instances", {"owner": owner, "name": "a", "runtime": {"kind": "process"}}, "key-0001"
    )

    hermes_mock.assert_called("createInstance", {"Idempotency-Key": "key-0001"}, times=2)
    assert len(client.get("/v1/instances").json()["items"]) == 1
