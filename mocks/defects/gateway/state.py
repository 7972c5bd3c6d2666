"""Seeded defects of a gateway that only looks right: each reply is well shaped, and the state is wrong."""

from collections.abc import Callable
from typing import Any

from ...core.registry import defect
from ...gateway.rpc.call import MethodCall

Inner = Callable[..., Any]


def _without(inner: Inner, call: MethodCall, *keys: str) -> Any:
    call.params = {key: value for key, value in call.params.items() if key not in keys}
    return inner(call)


def _with(inner: Inner, call: MethodCall, **params: Any) -> Any:
    call.params = call.params | params
    return inner(call)


@defect("hidden-inverted", of="session.set_hidden", found_by="native.state.sessions")
def hidden_inverted(inner: Inner, call: MethodCall) -> Any:
    """`session.set_hidden` does the opposite of what it is asked, and of what it answers."""
    asked = call.flag("hidden", default=True)
    return _with(inner, call, hidden=not asked) | {"hidden": asked}


@defect("session-limit-ignored", of="session.list", found_by="native.state.sessions")
def session_limit_ignored(inner: Inner, call: MethodCall) -> Any:
    """`session.list` ignores `limit`."""
    return _without(inner, call, "limit")


@defect("sessions-leak-between-profiles", of="session.list", found_by="native.state.profile-sessions")
def sessions_leak_between_profiles(inner: Inner, call: MethodCall) -> Any:
    """A profile's list also has the sessions of the default profile."""
    own = inner(call)["sessions"]
    return {
        "sessions": own + (_without(inner, call, "profile")["sessions"] if call.params.get("profile") else [])
    }


@defect("subgoal-index-ignored", of="session.control", found_by="native.state.goals")
def subgoal_index_ignored(inner: Inner, call: MethodCall) -> Any:
    """`subgoal.remove` removes the first subgoal, whichever is named."""
    return _with(inner, call, args={"index": 1}) if call.params["action"] == "subgoal.remove" else inner(call)


@defect("settings-shared-by-profiles", of=["config.set", "config.get"], found_by="native.state.settings")
def settings_shared_by_profiles(inner: Inner, call: MethodCall) -> Any:
    """All profiles read and write the settings of the default one."""
    return _without(inner, call, "profile")


@defect("session-setting-is-global", of="config.set", found_by="native.state.session-settings")
def session_setting_is_global(inner: Inner, call: MethodCall) -> Any:
    """What is set for one session is set for its whole profile too."""
    result = inner(call)
    _without(inner, call, "session_id")
    return result


@defect("toolset-switch-inverted", of="tools.configure", found_by="native.state.tools")
def toolset_switch_inverted(inner: Inner, call: MethodCall) -> Any:
    """`tools.configure` enables what it is asked to disable, and the reverse."""
    return _with(inner, call, action="enable" if call.params["action"] == "disable" else "disable")


@defect("project-update-ignored", of="projects.update", found_by="native.state.projects")
def project_update_ignored(inner: Inner, call: MethodCall) -> Any:
    """`projects.update` answers with the project, and changes nothing."""
    return _without(inner, call, "name", "description", "icon", "color", "board_slug")


@defect("project-previews-unlimited", of="projects.tree", found_by="native.state.workspaces")
def project_previews_unlimited(inner: Inner, call: MethodCall) -> Any:
    """`projects.tree` ignores `preview_limit`."""
    return _without(inner, call, "preview_limit")


@defect("vault-always-empty", of="vault.list", found_by="native.state.vault")
def vault_always_empty(inner: Inner, call: MethodCall) -> Any:
    """`vault.list` has no items."""
    return inner(call) | {"items": []}


@defect("mcp-server-stays", of="mcp.servers.remove", found_by="native.state.mcp")
def mcp_server_stays(_inner: Inner, _call: MethodCall) -> Any:
    """`mcp.servers.remove` says that it has removed a server, and has not."""
    return {"ok": True, "removed": True}


@defect("paused-jobs-listed", of="cron.manage", found_by="native.state.cron")
def paused_jobs_listed(inner: Inner, call: MethodCall) -> Any:
    """Paused jobs are listed unasked."""
    return _with(inner, call, include_disabled=True)


@defect("room-log-from-start", of="groups.log", found_by="native.state.groups")
def room_log_from_start(inner: Inner, call: MethodCall) -> Any:
    """`groups.log` ignores `since_seq`."""
    return _without(inner, call, "since_seq")


@defect("stale-revision-taken", of="profiles.configure", found_by="native.state.profiles")
def stale_revision_taken(inner: Inner, call: MethodCall) -> Any:
    """`profiles.configure` overwrites `ui_meta` whatever revision the client has seen."""
    return _without(inner, call, "ui_meta_expected_revisions")


@defect("projects-newest-only", of="projects.list", found_by="native.state.machine")
def projects_newest_only(inner: Inner, call: MethodCall) -> Any:
    """`projects.list` has only the newest project."""
    result = inner(call)
    return result | {"projects": result["projects"][-1:]}


@defect("detach-takes-every-image", of="image.detach", found_by="native.state.attachments")
def detach_takes_every_image(inner: Inner, call: MethodCall) -> Any:
    """Detaching one image drops the session's others too."""
    if (result := inner(call))["detached"]:
        call.session().images.clear()
    return result


@defect("rewind-needs-no-confirming", of="prompt.submit", found_by="native.state.conversations")
def rewind_needs_no_confirming(inner: Inner, call: MethodCall) -> Any:
    """A transcript is cut without `confirm_truncate`."""
    return _with(inner, call, confirm_truncate="truncate_before_row_id" in call.params)


@defect("toolset-missing-from-one-list", of="toolsets.list", found_by="native.state.inventories")
def toolset_missing_from_one_list(inner: Inner, call: MethodCall) -> Any:
    """`toolsets.list` lacks the last toolset of `tools.list`."""
    return {"toolsets": inner(call)["toolsets"][:-1]}


@defect("sign-in-survives-cancel", of="mcp.servers.oauth.cancel", found_by="native.state.mcp-sign-in")
def sign_in_survives_cancel(_inner: Inner, _call: MethodCall) -> Any:
    """Cancelling a sign-in is acknowledged, and cancels nothing."""
    return {"ok": True, "status": "error"}


@defect("unconfigured-providers-listed", of="model.options", found_by="native.state.models")
def unconfigured_providers_listed(inner: Inner, call: MethodCall) -> Any:
    """The model picker takes `include_unconfigured: false` for true."""
    return _with(inner, call, include_unconfigured="include_unconfigured" in call.params)


@defect("revoked-grant-holds", of="groups.peer.revoke", found_by="native.state.peers")
def revoked_grant_holds(_inner: Inner, _call: MethodCall) -> Any:
    """Revoking a grant is acknowledged, and revokes nothing."""
    return {"revoked": True}


@defect("plugin-switch-inverted", of="plugins.manage", found_by="native.state.plugins")
def plugin_switch_inverted(inner: Inner, call: MethodCall) -> Any:
    """`plugins.manage` enables what it is asked to disable, and the reverse."""
    return _with(inner, call, enable=not call.flag("enable"))


@defect("delegation-never-pauses", of="delegation.pause", found_by="native.state.switches")
def delegation_never_pauses(_inner: Inner, call: MethodCall) -> Any:
    """`delegation.pause` repeats what it is asked, and changes nothing."""
    return {"paused": call.flag("paused")}


@defect("reload-never-asks", of="reload.mcp", found_by="native.state.reloads")
async def reload_never_asks(inner: Inner, call: MethodCall) -> Any:
    """MCP servers are reloaded without the user's confirmation."""
    return await _with(inner, call, confirm=True)


@defect("relayed-message-misdelivered", of="bot_relay.deliver", found_by="native.state.bot-chats")
def relayed_message_misdelivered(inner: Inner, call: MethodCall) -> Any:
    """A relayed message for any profile goes to the default one."""
    is_known = call.gateway.home.find(call.params["profile"]) is not None
    return _with(inner, call, profile="default") if is_known else inner(call)
