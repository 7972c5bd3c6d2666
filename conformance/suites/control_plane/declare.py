"""Forms of `check` whose body gets what it works on, in place of the bare target."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial, wraps
from typing import Any, Unpack

from ....reports.model import Level
from ...clients.target import Target
from ...engine.check import MUST, Body, Check, CheckFields, check
from ...resources import ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest


def _check_on(
    make: Callable[[Target], Awaitable[Any]],
    id: str,
    *,
    source: str,
    level: Level = MUST,
    subjects: Iterable[str] = (),
    **more: Unpack[CheckFields],
) -> Callable[[Body], Check]:
    def declare(body: Body) -> Check:
        @wraps(body)
        async def run(target: Target, *subject: str) -> None:
            await body(await make(target), *subject)

        return check(id, source=source, level=level, subjects=subjects, **more)(run)

    return declare


factory_check = partial(_check_on, ResourceFactory.of)  # the run's factory
profile_check = partial(_check_on, ProfileUnderTest.of)  # a new profile, alone on its instance
any_profile_check = partial(_check_on, ProfileUnderTest.anywhere)  # the same, with or without a double
