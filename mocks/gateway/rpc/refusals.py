"""How Hermes refuses calls to the methods that the mock answers from the contract alone.

Each method has its checks in the order that Hermes 0.21.4 makes them. A method that is not listed
checks its live session if it needs one, and ignores an unknown profile.
"""

from collections.abc import Callable

from ..messages import RpcError
from .call import MethodCall

Check = Callable[[MethodCall], object]


def _declared(call: MethodCall, *keys: str) -> bool:
    """A later catalog may have dropped a param, and with it the check."""
    return not call.env.contracts.methods[call.method].params.properties.keys().isdisjoint(keys)


def _session(call: MethodCall) -> None:
    if _declared(call, "session_id"):
        call.session()


SESSION, PROFILE = _session, MethodCall.profile


def needs(code: int, *keys: str) -> Check:
    """A check that one of `keys` has a value."""

    def check(call: MethodCall) -> None:
        if _declared(call, *keys) and all(call.params.get(key) in (None, "", []) for key in keys):
            raise RpcError(code, f"{' or '.join(keys)} required")

    return check


def _recipient(call: MethodCall) -> None:
    if call.gateway.home.find(call.params["profile"]) is None:
        raise RpcError(4092, "this gateway has no such profile")


def _each(names: str, *checks: Check) -> dict[str, tuple[Check, ...]]:
    return dict.fromkeys(names.split(), checks)


CHECKS: dict[str, tuple[Check, ...]] = {
    **_each("free_tier.ack_notice free_tier.status insights.get verification.status", PROFILE),
    **_each("pet.cells pet.disable pet.info pet.info.meta plugins.manage skills.manage", PROFILE),
    **_each("pet.export pet.remove pet.rename", PROFILE, needs(4004, "slug")),
    **_each("connection.respond connectors.connect connectors.list", needs(4000, "session_id"), SESSION),
    **_each("connectors.operation.status connectors.operation.wake", needs(4000, "session_id"), SESSION),
    **_each("subagent.interrupt subagent.steer subagent.tail", needs(4000, "subagent_id"), SESSION),
    "bot_relay.deliver": (needs(4090, "profile"), needs(4090, "message"), _recipient),
    "bot_relay.reply": (needs(4093, "id"),),
    "command.dispatch": (needs(4018, "name"),),
    "command.resolve": (needs(4011, "name"),),
    "file.attach": (SESSION, needs(4015, "path", "data_url")),
    "image.attach_bytes": (SESSION, needs(4015, "content_base64", "data")),
    "message.react": (SESSION, needs(4023, "row_id", "newest_role")),
    "paste.collapse": (needs(4004, "text"),),
    "pet.scale": (PROFILE, needs(4004, "scale")),
    "process.kill": (SESSION, needs(4012, "process_id")),
    "profiles.remember_onboarding": (needs(5067, "answers"),),
    "rollback.diff": (SESSION, needs(4014, "hash")),
    "rollback.restore": (SESSION, needs(4014, "hash")),
    "shell.exec": (needs(4004, "command"),),
    "spawn_tree.load": (needs(4000, "path"),),
    "spawn_tree.save": (needs(4000, "subagents"),),
}


def refuse(call: MethodCall) -> None:
    """Raise the `RpcError` with which Hermes would turn this call away, if there is one."""
    declared = call.env.contracts.methods[call.method]
    is_live = declared.needs_session and declared.session_id_kind == "live"
    for check in CHECKS.get(call.method, (SESSION,) if is_live else ()):
        check(call)
