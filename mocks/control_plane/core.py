"""The control plane, and the steps that every request goes through."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from functools import cached_property, lru_cache
from inspect import isawaitable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ...contracts import Operation
from ..core.generated import generated_response
from ..core.messages import Problem, Request, Response
from ..core.registry import rule
from ..gateway import Gateway
from .auth import authenticate
from .call import OperationCall, StatusReply
from .documents import public
from .idempotency import key_of, run_once
from .input import read_input
from .jobs import Jobs
from .link import Links
from .providers import KINDS, External, RuntimeProvider, Simulated
from .stores import Document, MemoryStore, Store, StoreUnavailable, open_store

if TYPE_CHECKING:
    from ..core.environment import Environment
    from .oidc import Issuer


class ControlPlane:
    def __init__(self, env: Environment) -> None:
        self.env = env
        self.authentication = env.settings.authentication
        self.issuer: Issuer | None = None
        self.store: Store = MemoryStore()
        self.jobs = Jobs(self)
        self.links = Links(env)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        for provider in filter(None, env.settings.providers.values()):
            provider.env = env  # so that its methods can be rules

    @cached_property
    def providers(self) -> dict[str, RuntimeProvider]:
        """The enabled runtime kinds. A kind that the settings map to None is disabled."""
        defaults = dict.fromkeys(KINDS, Simulated(self.env)) | {"external": External()}
        chosen = defaults | dict(self.env.settings.providers)
        return {kind: provider for kind, provider in chosen.items() if provider}

    async def start(self) -> None:
        settings = self.env.settings
        if settings.oidc_issuer and settings.oidc_audience and settings.oidc_jwks:
            from .oidc import Issuer

            self.issuer = Issuer(settings.oidc_issuer, settings.oidc_audience, settings.oidc_jwks)
            await self.issuer.load()
        self.store = open_store(settings.store)
        if self.issuer:
            self.env.spawn(self.issuer.refresh())
        if self.store.durable:
            self.env.spawn(self.jobs.supervise())

    async def close(self) -> None:
        try:
            await self.links.aclose()
            for provider in dict.fromkeys(vars(self).get("providers", {}).values()):
                await provider.aclose()
        finally:
            self.store.close(self.jobs.worker)

    def lock(self, instance_id: str) -> asyncio.Lock:
        """Held while an instance's runtime is started, changed or removed."""
        return self._locks.setdefault(instance_id, asyncio.Lock())

    def gateway_of(self, instance: Document) -> Gateway | None:
        """The gateway in this process that simulates an instance. None: dial its connection."""
        provider = self.providers.get(str(instance["_runtime"]["kind"]))
        return provider.gateway_of(instance) if isinstance(provider, Simulated) else None

    @rule
    async def handle(self, operation: Operation, request: Request, path_params: dict[str, str]) -> Response:
        principal = authenticate(self, request)
        params, body = read_input(self.env, operation, request, path_params)
        call = OperationCall(self, principal, operation, request, params, body)
        try:
            key = key_of(call)
            answer = run_once(call, key, lambda: _perform(call)) if key else _perform(call)
            response = answer if isinstance(answer, Response) else await answer
        except StoreUnavailable as error:
            raise Problem(
                503, "Store unavailable", "The database cannot be reached", retryable=True
            ) from error
        if call.started_jobs:
            await self.jobs.let_finish(call.started_jobs)
        return response


def _generated(call: OperationCall) -> Response:
    return generated_response(call.env, call.operation, call.params, call.body)


def _perform(call: OperationCall) -> Response | Awaitable[Response]:
    if call.body and call.env.settings.stateful:
        check_owner(call)
    result = call.env.behaviour.operation(call.operation.id, _generated)(call)
    return (
        _respond_later(call, result)
        if type(result) is not dict and isawaitable(result)
        else respond(call, result)
    )


async def _respond_later(call: OperationCall, result: Awaitable[Any]) -> Response:
    return respond(call, await result)


@rule
def check_owner(call: OperationCall) -> None:
    if "owner" in call.declared and "owner" in call.body:
        owner, (tenant, subject) = call.body["owner"], call.principal
        if (owner.get("tenantId"), owner.get("subjectId")) != call.principal:
            raise Problem(403, "Forbidden", f"owner must be the caller: tenant {tenant}, subject {subject}")


@lru_cache(maxsize=1024)
def _usual_status(operation: Operation) -> int:
    return operation.success_statuses[0]


@rule
def respond(call: OperationCall, result: Any) -> Response:
    """Turn what a handler returned into a response, leaving out private keys."""
    if isinstance(result, Response):
        return result
    status, body = result if isinstance(result, StatusReply) else (_usual_status(call.operation), result)
    if isinstance(body, dict):
        body = public(body)
        if "nextCursor" in body or body.keys() == {"items"}:
            body["items"] = [public(item) for item in body.get("items", ())]
    return Response(status, body)
