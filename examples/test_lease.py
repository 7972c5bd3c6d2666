"""A lease expires without the test waiting for it. This example needs pytest-asyncio."""

from uuid import uuid4

import pytest


@pytest.mark.asyncio
async def test_an_expired_lease_frees_its_instance(hermes_mock):
    async with hermes_mock.async_client() as client:
        body = {"name": "one", "template": {"runtime": {"kind": "process"}}, "minimumSize": 1}
        pool = (await client.post("/v1/pools", json=body)).json()

        async def lease():
            headers = {"Idempotency-Key": str(uuid4())}
            return await client.post(
                f"/v1/pools/{pool['id']}/leases", json={"ttlSeconds": 900}, headers=headers
            )

        assert (await lease()).status_code == 201
        assert (await lease()).status_code == 503
        hermes_mock.advance(901)
        assert (await lease()).status_code == 201
