"""`reload.*`: bring the running process up to date with what is saved."""

from ...core.registry import method
from ..home.mcp_client import disconnect, discover, revision
from ..messages import Json
from ..rpc.call import MethodCall
from .config import announce_all

ASK_FIRST = "approvals.mcp_reload_confirm"


@method("reload.mcp")
async def reload_mcp(call: MethodCall) -> Json:
    """Drop every profile's MCP sessions, whichever session is named, and reconnect the profiles in use."""
    gateway, default = call.gateway, call.gateway.home.default
    if not call.flag("confirm") and default.config.get(ASK_FIRST, True):
        message = "Reloading MCP servers empties the prompt cache. Send confirm: true to go on."
        return {"status": "confirm_required", "message": message}
    for profile in list(gateway.home.profiles.values()):
        await disconnect(profile)
    in_use = [session.profile for session in gateway.sessions.values()]
    for profile in dict.fromkeys([default, *in_use]):
        await discover(call.env, profile)
    announce_all(call)
    if call.flag("always"):
        default.config.set(ASK_FIRST, False)
    return {"status": "reloaded", "loaded_rev": revision(default)}


@method("reload.env")
def reload_env(call: MethodCall) -> Json:
    home = call.gateway.home
    changed = {name for name, _ in home.environment.items() ^ home.default.env.items()}
    home.environment = dict(home.default.env)
    return {"updated": len(changed)}
