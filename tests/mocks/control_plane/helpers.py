"""A small in-process client for the control plane. It holds every reply to the contract."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import quote, urlencode
from uuid import uuid4

import orjson

from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.core.messages import Request

OWNER = {"tenantId": "local", "subjectId": "local-user"}
PROCESS = {"kind": "process"}
EXTERNAL = {
    "kind": "external",
    "endpoint": "ws://127.0.0.1:9/api/ws",
    "authorization": {"scheme": "bearer", "token": "runtime-secret"},
}
RECIPE = {"owner": OWNER, "name": "with-git", "baseImage": "nousresearch/hermes-agent:latest"}


class Client:
    def __init__(self, mock, **headers):
        self.mock = mock
        self.headers = headers

    async def send(self, operation_id, body=None, *, raw=None, key="", headers=None, **params):
        """`key` is the Idempotency-Key: a fresh one by default, and none for None."""
        operation = self.mock.env.contracts.operations[operation_id]
        in_path = {
            name: quote(value, safe="") for name, value in params.items() if f"{{{name}}}" in operation.path
        }
        query = urlencode({name: value for name, value in params.items() if name not in in_path})
        sent = (
            self.headers | ({} if key is None else {"idempotency-key": key or uuid4().hex}) | (headers or {})
        )
        content = raw or (b"" if body is None else orjson.dumps(body))
        request = Request(operation.method, operation.path.format(**in_path), query, sent, content)
        response = await self.mock.handle(request)
        if self.mock.env.settings.like == "contract" and not response.stream:
            declared = operation.response(response.status)
            assert declared, response
            assert not declared.schema or declared.schema.problems(response.json()) == []
        return response

    async def __call__(self, operation_id, body=None, **options):
        response = await self.send(operation_id, body, **options)
        assert response.status < 300, response
        return response.json() if response.content else None

    async def refusal(self, operation_id, body=None, **options):
        response = await self.send(operation_id, body, **options)
        return response.status, response.data and response.data.get("title")

    async def items(self, operation_id, **params):
        return (await self(operation_id, **params))["items"]

    async def provision(self, runtime=PROCESS, **fields):
        """The job, once it has ended."""
        job = await self(
            "provisionUserInstance", {"owner": OWNER, "name": "one", "runtime": runtime} | fields
        )
        return await self.ended(job["id"])

    async def ended(self, job_id):
        async with asyncio.timeout(60):
            while not (job := await self("getProvisioningJob", jobId=job_id))["completedAt"]:
                await asyncio.sleep(0.01)
        return job

    async def instance(self, runtime=PROCESS, **fields):
        return (await self.provision(runtime, **fields))["instanceId"]

    async def patch(self, instance_id, body):
        revision = (await self("getInstance", instanceId=instance_id))["revision"]
        return await self.send("updateInstance", body, instanceId=instance_id, headers={"if-match": revision})

    async def pool(self, size, **fields):
        body = {"name": "warm", "template": {"runtime": PROCESS}, "desiredSize": size} | fields
        pool = await self("createPool", body)
        for job_id in pool["provisioningJobs"]:
            await self.ended(job_id)
        return pool["id"]

    async def build(self, **fields):
        body = {
            "owner": OWNER,
            "source": {"recipe": RECIPE},
            "destination": {"repository": "registry.test/a"},
        }
        return await self("getImageBuild", buildId=(await self("startImageBuild", body | fields))["id"])


@asynccontextmanager
async def client(**settings):
    async with Mock(Settings(**settings)) as mock:
        yield Client(mock)
