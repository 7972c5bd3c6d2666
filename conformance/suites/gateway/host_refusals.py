"""The refusals that depend on a gateway's host, with the codes that Hermes gives for them.

A method is here only if a sound host can lack what its recipe needs. Hermes's catch-all code for a
method counts only where it is also how that lack is reported.
"""

from ...clients.rpc_response import RpcResponse
from ...engine.check import Unsupported

# Hermes serves these only on a connection that is attached to the session.
FOR_ATTACHED_CLIENTS = ("subagent.", "connectors.", "connection.respond")
_NOT_ATTACHED = 4001


def _needs(lack: str, methods: str, *codes: int) -> dict[tuple[str, int], str]:
    return {(method, code): lack for method in methods.split() for code in codes}


_OPERATIONS = "connection.respond connectors.operation.status connectors.operation.wake"
_CONTROLLER = " ".join(f"browser.controller.{name}" for name in ("detach", "heartbeat", "register", "result"))
_ACCOUNT = "connectors.accounts connectors.accounts.remove connectors.accounts.rename connectors.catalog"
_ACCOUNT += " connectors.policy.get connectors.policy.set connectors.tools"
_SCREEN = "display.install display.lease.acquire display.observe display.start display.switchSandboxImage"
# By method and error code, what the host lacks.
HOST_REFUSALS = {
    **_needs("such profile to deliver to", "bot_relay.deliver", 4092),
    **_needs("relayed message to reply to", "bot_relay.reply", 4094),
    **_needs("signed-in browser controller", _CONTROLLER, 4403),
    **_needs("clipboard", "clipboard.paste", 5027),
    **_needs("connector service", f"connectors.connect connectors.list {_ACCOUNT}", 4031, 5034),
    **_needs("screen for its agent", _SCREEN, 5300),
    **_needs("setup profile", "onboarding.reset_setup_profile", 4072),
    **_needs("open connector operation", f"connectors.connect {_OPERATIONS}", 4004),
    **_needs("connectors but on its compute host", f"connectors.connect connectors.list {_OPERATIONS}", 5033),
    **_needs("way to the free tier", "free_tier.provision", 5092),
    **_needs("group chat worker", "groups.create groups.disband groups.send", 4123),
    **_needs("group chat worker", "groups.approve groups.retry groups.stop", 4115),
    **_needs("group chat worker", "groups.peer.register", 4121),
    **_needs("way to that peer", "groups.peer.register", 5120),
    **_needs("such messaging platform", "handoff.request", 4024),
    **_needs("model that answers", "llm.oneshot", 5030),
    **_needs("way to that MCP server", "mcp.servers.oauth.start", 5024),
    **_needs("key for that provider", "model.disconnect", 4005),
    **_needs("such provider whose key may be set", "model.save_key", 4002, 4006),
    **_needs("such PDF", "pdf.attach", 4016),
    **_needs("pdftoppm", "pdf.attach", 5028),
    **_needs("such pet", "pet.export pet.rename pet.select", 5031),
    **_needs("image generator", "pet.generate pet.hatch", 5031),
    **_needs("such process", "process.kill", 4044),
    **_needs("/tmp", "session.cwd.set session.workspace.move", 4017),
    **_needs("such password manager", "vault.source.set vault.unlock", 5095),
    **_needs("audio support", "voice.record", 5025),
    **_needs("audio support", "voice.tts wake.feed wake.start", 5026),
}


def excuse_host_refusal(answer: RpcResponse, *, attached: bool) -> None:
    """Raise `Unsupported` if a sound gateway gives this refusal on some hosts.

    `attached` is whether the call went over a socket that is attached to its session.
    """
    if answer.code and (lack := HOST_REFUSALS.get((answer.method, answer.code))):
        raise Unsupported(f"the host has no {lack} ({answer.summary})")
    if not attached and answer.code == _NOT_ATTACHED and answer.method.startswith(FOR_ATTACHED_CLIENTS):
        raise Unsupported("it is served only on a socket, and the relay does not open")
