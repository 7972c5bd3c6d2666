"""Asking a gateway for its version, and choosing the shipped catalog that goes with it."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...contracts import RELEASES, release_for
from ..clients.gateway import GatewayClient, wait_for_agent
from ..clients.preflight import dashboard_status
from ..clients.target import Target
from ..engine.check import Failed, NotRun
from ..engine.options import Options
from ..safety.fields import dig
from .open_target import open_target

_VERSION = re.compile(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})")
_IMPORT = (
    "To check it against its own, run `hermes-testkit contracts import --hermes PYTHON --out DIR` "
    "with the Python that has this Hermes, and add --contracts DIR."
)


async def with_gateway_version(options: Options, *, only_reads: bool = False) -> Options:
    """Return the options with what the gateway says its version is, unless they name the contracts."""
    if not options.is_gateway or options.contracts or options.gateway_version is not None:
        return options
    async with open_target(replace(options, out=None, run_id=None)) as target:
        said = dig(await dashboard_status(target), "version")
        if not (_number_in(said) or only_reads):
            said = await _version_in_session(target)
    return replace(options, gateway_version=_number_in(said))


def release_nearest(version: str) -> str:
    """Return the newest shipped release that is not after a version, or else the oldest."""
    earlier = [release for release in RELEASES if _parts(release) <= _parts(version)]
    return (earlier or RELEASES[:1])[-1]


def catalog_note(version: str) -> str:
    """Return the sentence that says which catalog a gateway of this version is held to."""
    used = release_nearest(version)
    if release_for(version):
        return f"The gateway says that it is Hermes {version}, so it is checked against that catalog."
    what = f"No catalog of Hermes {version} is shipped" if version else "The gateway does not say its version"
    return f"{what}, so it is checked against {used}, and some findings may only be differences. {_IMPORT}"


async def _version_in_session(target: Target) -> Any:
    """No method gives the version, but a session's first event does. The session is never stored."""
    with suppress(NotRun, Failed):
        gateway = GatewayClient(target, url=target.state.gateway_url)
        async with gateway.connect() as client, gateway.session(client) as session:
            await wait_for_agent(client, session)
            versions = (dig(event, "payload", "version") for event in client.events(session.id))
            return next(filter(None, versions), None)


def _number_in(said: Any) -> str:
    return found[0] if (found := _VERSION.search(str(said)[:100])) else ""


def _parts(version: str) -> list[int]:
    return [int(part) for part in _number_in(version).split(".") if part]
