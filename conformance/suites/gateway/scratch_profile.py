"""A profile of the run's own on a disposable gateway, and the files that some methods need in it."""

import shlex
from dataclasses import dataclass
from posixpath import dirname

from ...clients.gateway import GatewayClient
from ...clients.target import Target
from ...engine.check import Blocked
from .under_test import gateway_of


@dataclass(frozen=True)
class ScratchProfile:
    """It has the gateway's model settings. Cleanup deletes it, with whatever was put in it."""

    gateway: GatewayClient
    name: str
    path: str

    async def write(self, path: str, text: str) -> None:
        """Put a file into the profile's folder, by the gateway's shell."""
        file = f"{self.path}/{path}"
        command = (
            f"mkdir -p {shlex.quote(dirname(file))} && printf %s {shlex.quote(text)} > {shlex.quote(file)}"
        )
        params = self.gateway.target.allow_literal({"command": command})
        if (await self.gateway.call("shell.exec", params)).need().get("code") != 0:
            raise Blocked("the gateway's shell could not write a file into the run's profile")


def has_scratch_profile(gateway: GatewayClient) -> bool:
    """Whether the run may make one. A relay would put its own profile in the place of any that is named."""
    return gateway.policy.is_disposable and not gateway.path


async def scratch_profile(target: Target) -> ScratchProfile:
    """Return the run's one scratch profile. Ask `has_scratch_profile` first."""
    return await target.once(new_scratch_profile)


async def new_scratch_profile(target: Target) -> ScratchProfile:
    """Return another one, for settings that no other check may meet."""
    gateway, name = await gateway_of(target), target.name("scratch")
    params = target.allow_literal({"name": name, "no_alias": True, "no_skills": True})
    path = str((await gateway.call("profiles.create", params)).need()["path"])
    if not path.endswith(name):
        raise Blocked("the folder of a new profile is not named after it")
    return ScratchProfile(gateway, name, path)
