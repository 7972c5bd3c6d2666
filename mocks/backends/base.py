"""The lifecycle that the three real back ends share, over a few blocking primitives of each."""

import asyncio
import contextvars
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..control_plane.problems import Problem
from ..control_plane.providers import Started
from ..core.environment import Environment
from ..core.registry import rule

T = TypeVar("T")
Json = dict[str, Any]

GATEWAY_PORT = 9119
DATA_PATH = "/opt/data"
READY_SECONDS = 120
# A runtime that has exited gets this long to be restarted by its supervisor.
EXITED_SECONDS = 2
POLL_SECONDS = 0.1


class Exited(Exception):
    """The runtime's program has ended."""


def gateway_connection(port: int, authorization: Json) -> Json:
    """Return the connection of a gateway on a loopback port."""
    transport = {"kind": "websocket", "url": f"ws://127.0.0.1:{port}/api/ws"}
    return {"transports": [transport], "authorization": authorization}


class RealProvider(ABC):
    """A `RuntimeProvider` that starts real runtimes. Subclasses may block: they run on one thread."""

    env: Environment  # set by the control plane

    def __init__(self) -> None:
        # One thread keeps the primitives in order, so a delete cannot overtake a cancelled create.
        self._thread = ThreadPoolExecutor(1, "provider")
        self._started: set[str] = set()

    @abstractmethod
    def permit(self, runtime: Json) -> None:
        """Refuse a request for anything that the operator has not allowed."""

    @abstractmethod
    def create(self, id: str, runtime: Json, labels: Mapping[str, str]) -> None:
        """Start a new runtime in place of any earlier one, on the same data."""

    @abstractmethod
    def resume(self, instance: Json) -> None:
        """Start the instance's runtime, unless it is running."""

    @abstractmethod
    def probe(self, id: str) -> Started | None:
        """Where the runtime is, once it is ready. Raises `Exited`."""

    @abstractmethod
    def halt(self, id: str) -> None:
        """Tell the runtime to stop."""

    @abstractmethod
    def is_running(self, id: str) -> bool: ...

    @abstractmethod
    def remove_runtime(self, id: str) -> None:
        """Remove whatever exists of the instance, except its data."""

    @abstractmethod
    def remove_data(self, id: str) -> None: ...

    async def do(self, primitive: Callable[..., T], *arguments: Any) -> T:
        """Run a primitive on the provider's thread."""
        context = contextvars.copy_context()
        work = self._thread.submit(lambda: context.run(primitive, *arguments))
        return await asyncio.shield(asyncio.wrap_future(work))

    async def ready(self, id: str) -> Started:
        self._started.add(id)
        deadline, reason = time.monotonic() + READY_SECONDS, f"it was not ready in {READY_SECONDS} s"
        while time.monotonic() < deadline:
            try:
                if started := await self.do(self.probe, id):
                    return started
            except Exited as exited:
                deadline, reason = min(deadline, time.monotonic() + EXITED_SECONDS), str(exited)
            await asyncio.sleep(POLL_SECONDS)
        raise Problem(502, "Runtime did not start", f"{id} did not start: {reason}")

    @rule
    async def provision(self, instance_id: str, runtime: Json, labels: Mapping[str, str]) -> Started:
        self.permit(runtime)
        try:
            await self.do(self.create, instance_id, runtime, labels)
            return await self.ready(instance_id)
        except BaseException:
            await self.abandon(instance_id)
            raise

    @rule
    async def abandon(self, id: str) -> None:
        """Clear away a runtime that never became ready."""
        await self.do(self.remove_runtime, id)
        await self.do(self.remove_data, id)

    @rule
    async def start(self, instance: Json) -> Started:
        self.permit(instance["runtime"])
        await self.do(self.resume, instance)
        return await self.ready(instance["id"])

    @rule
    async def stop(self, instance: Json) -> None:
        await self.do(self.halt, instance["id"])
        deadline = time.monotonic() + READY_SECONDS
        while await self.do(self.is_running, instance["id"]):
            if time.monotonic() > deadline:
                raise Problem(502, "Runtime did not stop", f"{instance['id']} is still running")
            await asyncio.sleep(POLL_SECONDS)

    @rule
    async def update(self, instance: Json, runtime: Json) -> Started:
        self.permit(runtime)
        await self.do(self.create, instance["id"], runtime, instance.get("labels") or {})
        return await self.ready(instance["id"])

    @rule
    async def delete(self, instance: Json, retain_data: bool) -> None:
        await self.do(self.remove_runtime, instance["id"])
        self._started.discard(instance["id"])
        if not retain_data:
            await self.do(self.remove_data, instance["id"])

    async def aclose(self) -> None:
        """Stop what this mock started. Nothing is deleted."""
        while self._started:
            await self.do(self.halt, self._started.pop())
