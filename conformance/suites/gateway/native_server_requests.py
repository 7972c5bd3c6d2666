"""The server requests, other than `approval` and `clarify`, that a scripted turn can provoke.

`vault.code` and `vault.save_login` are not among them: they need a live browser page.
"""

from dataclasses import dataclass, field
from typing import Any

import orjson

from ....contracts import Contracts
from ...clients.gateway import GatewayClient
from ...clients.target import Target
from ...engine.check import Excluded, Unsupported
from ...safety.fields import dig
from .approvals import SOURCE
from .scratch_profile import has_scratch_profile, new_scratch_profile, scratch_profile
from .scripted import playing, require_status, script, scripted_gateway
from .under_test import gateway_check

# Hermes asks for the password before it runs any of this, and the shell never gets as far as sudo.
_NEVER_SUDO = "false && sudo true"


@dataclass(frozen=True)
class DesktopTool:
    """A tool that the desktop app carries out: its call, and the params of the request that it becomes."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)


_SCROLL, _WINDOW = {"action": "scroll", "amount": 7}, {"start": 3, "count": 7}
_STEP = {"action": "show", "title": "Look", "text": "Here"}
DESKTOP_TOOLS = {
    "terminal.read": DesktopTool("read_terminal", {"start_line": 3, "count": 7}, _WINDOW),
    "preview.read": DesktopTool("desktop_preview", {"action": "read"} | _WINDOW, _WINDOW),
    "preview.act": DesktopTool("drive_preview", _SCROLL, _SCROLL),
    "window.read": DesktopTool("read_window_below"),
    "tour": DesktopTool("gui_tour", _STEP, _STEP),
}


def _desktop_requests(contracts: Contracts) -> list[str]:
    return [name for name in DESKTOP_TOOLS if name in contracts.server_requests]


@gateway_check("native.request.desktop", source=SOURCE, each=_desktop_requests)
async def desktop_tool_asks_the_client(target: Target, name: str) -> None:
    """In a desktop session, a tool of the app becomes a request, whose answer becomes the tool's result."""
    tool, word = DESKTOP_TOOLS[name], target.name("answer")
    prompt = script({"tool": tool.name, "arguments": tool.arguments}, "Done.")
    async with playing(target, prompt, opt_in=True, source="desktop") as turn:
        request = await turn.request(name)
        if not request and tool.name not in (dig(call, "name") for call in turn.payloads("tool.start")):
            raise Unsupported("the gateway's settings offer the model no such tool")
        turn.require(request, f"the server request {name}", "the tool ended without one")
        sent = {key: dig(request, "params", key) for key in tool.params}
        turn.require(sent == tool.params, "the tool's arguments in the request", "other params")
        await turn.client.respond(request or {}, result={"value": orjson.dumps({"text": word}).decode()})
        require_status(turn, await turn.end(), "complete")
        turn.require(word in str(turn.payloads("tool.complete")), "the answer in tool.complete", "it is lost")


async def _decline(
    target: Target, name: str, params: dict[str, Any], call: dict[str, Any], **session: Any
) -> None:
    """Provoke a request for a secret, and give none.

    A mock runs no tool, so it takes the request from a step of its own, which the scripted model passes over.
    """
    prompt = script({"request": name, "params": params}, call, "Done.")
    async with playing(target, prompt, opt_in=True, **session) as turn:
        if not (request := await turn.request(name)):
            raise Unsupported("the host has no need to ask, or its settings offer the model no such tool")
        sent = {key: dig(request, "params", key) for key in params}
        turn.require(sent == params, "the request to say what it is for", "other params")
        await turn.client.respond(request, result={"value": ""})
        require_status(turn, await turn.end(), "complete")


@gateway_check("native.request.sudo", source=SOURCE)
async def sudo_asks_for_the_password(target: Target) -> None:
    """A command with sudo asks the client for the password, and the turn goes on without one."""
    (await scripted_gateway(target)).policy.require("exec")  # Hermes tries `sudo -n true` first
    command = {"command": _NEVER_SUDO}
    await _decline(target, "sudo", command, {"tool": "terminal", "arguments": command})


def _require_scratch_profile(gateway: GatewayClient) -> None:
    if not has_scratch_profile(gateway):
        raise Excluded("it prepares a profile of its own", "--disposable, on the gateway's own URL")


# Alone, since Hermes has one callback for secrets, which the latest turn of any session replaces.
@gateway_check("native.request.secret", source=SOURCE, alone=True)
async def skill_asks_for_its_secret(target: Target) -> None:
    """A skill that lacks a variable asks the client for it, and the turn goes on without one."""
    gateway, skill, session = await scripted_gateway(target), target.name("skill"), {}
    wanted = {"env_var": "HERMES_TESTKIT_UNSET", "prompt": "Any"}
    if not gateway.policy.trust.double:
        _require_scratch_profile(gateway)
        profile, variable = await scratch_profile(target), {"name": wanted["env_var"], "prompt": "Any"}
        header = {"name": skill, "description": "None.", "required_environment_variables": [variable]}
        await profile.write(
            f"skills/{skill}/SKILL.md", f"---\n{orjson.dumps(header).decode()}\n---\nNothing.\n"
        )
        session = {"profile": profile.name}
    await _decline(target, "secret", wanted, {"tool": "skill_view", "arguments": {"name": skill}}, **session)


@gateway_check("native.request.unlock", source=SOURCE)
async def password_manager_asks_to_be_unlocked(target: Target) -> None:
    """A locked password manager asks the client for its password, and the turn goes on without one."""
    gateway, session = await scripted_gateway(target), {}
    if not gateway.policy.trust.double:
        _require_scratch_profile(gateway)
        profile = await new_scratch_profile(target)
        # Hermes takes any file for the manager's program, and runs it only once it has a password.
        await profile.write("bw", "")
        argv = ["-p", profile.name, "config", "set", "vault.bitwarden.binary_path", f"{profile.path}/bw"]
        (await gateway.call("cli.exec", target.allow_literal({"argv": argv}))).need()
        session = {"profile": profile.name}
    manager = {"backend": "bitwarden"}
    call = {"tool": "browser_vault_unlock", "arguments": manager}
    toolsets = (await gateway.call("tools.list", {})).need().rows("toolsets")
    if any("browser_vault" in (row.get("tools") or ()) for row in toolsets):  # one tool for all, since 0.22
        call = {"tool": "browser_vault", "arguments": manager | {"action": "unlock"}}
    await _decline(target, "vault.unlock_prompt", manager | {"display_name": "Bitwarden"}, call, **session)
