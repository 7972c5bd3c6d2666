"""An observer as the checks use it: off the event loop, with deadlines, and only on the run's objects."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

import click

from ...engine.check import Blocked, Excluded
from .observers.base import Observer, Sighting
from .setup import Setup
from .steps import POLL_SECONDS, Deployment, need, require

T = TypeVar("T")

# Observers search by id, so a short or odd one could match what is not the run's.
_ID = re.compile(r"instance_[0-9a-f]{32}")


def _connect(setup: Setup) -> Observer:
    environment = setup.environment
    try:
        if environment == "process":
            from .observers.process import ProcessObserver

            return ProcessObserver()
        if environment == "docker":
            from .observers.docker import DockerObserver

            return DockerObserver()
        from .observers.kubernetes import KubernetesObserver

        return KubernetesObserver(setup.context, setup.namespace)
    except ModuleNotFoundError as error:
        raise Blocked(f"the observer needs hermes-testkit's extra [{environment}]") from error


class Observation:
    """The run's observer, or the reason why there is none."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._observer: Observer | Blocked = Blocked("the observer is switched off")
        self.strays: set[str] = set()  # units that a check has reported already

    async def connect(self) -> None:
        """Reach what is observed. Failing that, every later use is blocked with the reason."""
        setup = self._deployment.setup
        if setup.observe:
            try:
                self._observer = await asyncio.to_thread(_connect, setup)
                if self._observer.chosen:  # not in the report, which may be published
                    click.echo(f"Observing {self._observer.chosen}", err=True)
                self._deployment.target.components |= await self.do(self._observer.components)
            except Blocked as blocked:
                self._observer = blocked

    @property
    def connected(self) -> bool:
        return isinstance(self._observer, Observer)

    @property
    def observer(self) -> Observer:
        if isinstance(self._observer, Blocked):
            raise self._observer
        return self._observer

    def lose_sight(self, id: str) -> None:
        """An observer that sees nothing at all of a ready instance is looking in another place."""
        self._observer = Blocked(f"nothing of {id} is in {self.observer.where}")

    async def do(self, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.to_thread(action, *arguments)
        except self.observer.errors as error:
            raise Blocked(f"no access to {self.observer.where}: {error}") from error

    async def on_instance(self, action: Callable[[str], T], id: str) -> T:
        if not self._deployment.target.state.ledger.owns(id, "instance"):
            raise Excluded(f"{id} is not an instance that this run made")
        if not _ID.fullmatch(id):
            raise Blocked("the observer finds runtimes by ids of the form instance_<32 hex digits>")
        return await self.do(action, id)

    async def look(self, id: str) -> Sighting:
        seen = await self.on_instance(self.observer.look, id)
        return seen.without(self.strays)

    async def until(
        self,
        id: str,
        holds: Callable[[Sighting], object],
        expected: str,
        seconds: float | None = None,
        since: float | None = None,
    ) -> Sighting:
        """Look until what is `expected` holds, or fail with what is there.

        The time counts from `since`, so that waits for the effects of one change overlap.
        """
        seconds = seconds or self._deployment.setup.settle
        left = seconds - (monotonic() - since) if since else seconds
        seen = await self._deployment.settled(lambda: self.look(id), holds, max(left, POLL_SECONDS))
        require(holds(seen), expected, f"after {seconds:g} s the observer sees {seen}")
        return seen

    async def wait(self, id: str, holds: Callable[[Sighting], object], expected: str) -> Sighting:
        """As `until`, for what a check needs and another judges."""
        return await need(self.until(id, holds, expected, self._deployment.patience))
