"""The control plane's state: its store, jobs, runtime providers and links."""

from __future__ import annotations

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from ..core.environment import Environment
from ..gateway import Gateway
from ..model import ScriptedModel
from .jobs import Jobs
from .link import Links
from .providers import KINDS, External, RuntimeProvider, Simulated
from .stores import Document, MemoryStore, Store, open_store

if TYPE_CHECKING:
    from .oidc import Issuer


class ControlPlane:
    """What the operations share. `gateway` and `model` are the ones that the same mock serves."""

    def __init__(self, env: Environment, gateway: Gateway, model: ScriptedModel) -> None:
        self.env = env
        self.model = model
        self.authentication = env.settings.authentication
        self.issuer: Issuer | None = None
        self.store: Store = MemoryStore()
        self.jobs = Jobs(self)
        self.links = Links(env, gateway, self._address_of)
        gateway.on_overflow = self.links.forget_events
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        for provider in filter(None, env.settings.providers.values()):
            provider.env = env  # so that its methods can be rules

    @cached_property
    def providers(self) -> dict[str, RuntimeProvider]:
        """The enabled runtime kinds. A kind that the settings map to None is disabled."""
        defaults = dict.fromkeys(KINDS, Simulated(self.env, self._new_gateway)) | {"external": External()}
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
        return provider.gateway_of(instance, self.store) if isinstance(provider, Simulated) else None

    def _new_gateway(self, token: str) -> Gateway:
        gateway = Gateway(self.env, token, scripts=self.model.scripts)
        gateway.on_overflow = self.links.forget_events
        return gateway

    def _address_of(self, instance: Document) -> Gateway | Document:
        provider = self.providers.get(str(instance["_runtime"]["kind"]))
        reach = getattr(provider, "reach", None)  # a provider whose runtimes have no address from here
        return self.gateway_of(instance) or (reach(instance) if reach else instance.get("_connection", {}))
