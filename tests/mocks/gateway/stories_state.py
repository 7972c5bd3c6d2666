"""A story for each stateful method outside sessions and turns."""

from urllib.parse import parse_qs, urlsplit

from tests.mocks.gateway.stories import Story

PNG = "iVBORw0KGgo="
BEE = ("profiles.create", {"name": "bee"})
SOUL = ("profiles.configure", {"name": "bee", "soul": "Be brief."})
AVATAR = ("profiles.set_asset", {"name": "bee", "data": PNG})
SAVE_KEY = ("model.save_key", {"slug": "deepseek", "api_key": "sk-test"})
NO_WEB = ("tools.configure", {"action": "disable", "names": ["web"]})

DOCS = {"name": "docs"}
SERVER = ("mcp.servers.add", DOCS | {"config": {"url": "http://hermes.mock/no-mcp-here"}})
SIGN_IN = ("mcp.servers.oauth.start", DOCS)
FLOW = DOCS | {"session_id": "$mcp.servers.oauth.start.session_id"}

SITE = {"id": "site"}
PROJECT = ("projects.create", {"name": "Site", "folders": ["/src/site", "/src/assets"]})
REPOS = ("projects.record_repos", {"repos": ["/src/tool"]})

LOGIN = {"identifier_type": "username", "identifier": "ada", "password": "hunter2"}
ITEM = ("vault.add", {"kind": "login", "label": "Shop", "origin": "https://shop.test", "secret": LOGIN})
MANAGER = ("vault.source.set", {"name": "bitwarden", "enabled": True})
UNLOCK = ("vault.unlock", {"name": "bitwarden", "password": "open"})

DEN = {"room_id": "den"}
MEMBERS = [{"member_id": name, "profile": name, "handle": name} for name in ("default", "bee")]
PEER = {"kind": "peer", "peer_id": "far", "installation_id": "far", "profile": "bee"}
PEER_MEMBERS = [MEMBERS[0], MEMBERS[1] | {"target": PEER | {"capability_digest": "0" * 64}}]
ROOM = ("groups.create", DEN | {"name": "Den", "members": MEMBERS})
PEER_ROOM = ("groups.create", DEN | {"name": "Den", "members": PEER_MEMBERS})
PAGE = {"events": [], "authority": {"gateway_id": "far", "epoch": 1}}
REPLICA = ("groups.replicate", DEN | {"room_name": "Den", "members": MEMBERS, "page": PAGE})
HOST = "$groups.create.room.authority_gateway_id"
SCOPE = {"home_install_id": HOST, "authority_gateway_id": HOST, "authority_epoch": 1, "member_id": "bee"}
INVITE = ("groups.peer.invite", DEN | SCOPE)
GRANT = {"grant": "$groups.peer.invite.grant"}
ROUTE = {"member_id": "bee", "target_url": "https://peer.invalid", "target_profile": "default"}
REGISTER = ("groups.peer.register", DEN | ROUTE | GRANT | {"catalog": "$groups.peer.invite.catalog"})
ACTION = "$groups.state.driver_status.pending_actions.0"
PENDING = {key: f"{ACTION}.{key}" for key in ("member_id", "task_id", "execution_generation", "request_id")}
ASKS_APPROVAL = '@script [{"approval": "rm -rf build", "description": "for @bee"}]'


def say(text):
    return "groups.send", DEN | {"event_id": "e1", "payload": {"text": text, "thread_id": "t1"}}


async def come_back_with_a_code(client):
    query = urlsplit(client.results["mcp.servers.oauth.start"]["auth_url"]).query
    return await client.call(
        "mcp.servers.oauth.callback", FLOW | {"code": "c", "state": parse_qs(query)["state"][0]}
    )


async def register_if_invited(client):
    invited = client.results.get("groups.peer.invite", {"grant": "none", "catalog": {}})
    return "result" in await client.request(
        REGISTER[0], DEN | ROUTE | {key: invited[key] for key in ("grant", "catalog")}
    )


def story(*steps):
    """The last two steps are the cause and the probe."""
    return Story(given=list(steps[:-2]), cause=steps[-2], probe=steps[-1])


def on_project(method, params):
    return story(PROJECT, (method, SITE | params), ("projects.get", SITE))


def on_room(method, params):
    return story(BEE, ROOM, (method, DEN | params), ("groups.log", DEN))


CONFIG = story(("config.set", {"key": "busy", "value": "queue"}), ("config.get", {"key": "busy"}))
_STORIES = {
    "profiles.create profiles.list": story(BEE, ("profiles.list", {})),
    "profiles.configure profiles.describe": story(BEE, SOUL, ("profiles.describe", {"name": "bee"})),
    "profiles.set_asset profiles.get_asset": story(BEE, AVATAR, ("profiles.get_asset", {"name": "bee"})),
    "config.set config.get": CONFIG,
    "cli.exec config.show": story(
        ("cli.exec", {"argv": ["config", "set", "model", "big"]}), ("config.show", {})
    ),
    "model.save_key model.options": story(SAVE_KEY, ("model.options", {})),
    "model.disconnect": story(SAVE_KEY, ("model.disconnect", {"slug": "deepseek"}), ("model.options", {})),
    "tools.configure tools.list": story(NO_WEB, ("tools.list", {})),
    "tools.show": story(NO_WEB, ("tools.show", {})),
    "toolsets.list": story(NO_WEB, ("toolsets.list", {})),
    "reload.env": story(("cli.exec", {"argv": ["config", "set", "MY_TOKEN", "t"]}), ("reload.env", {})),
    "reload.mcp mcp.servers.status": story(
        SERVER, ("reload.mcp", {"confirm": True}), ("mcp.servers.status", {})
    ),
    "mcp.servers.add mcp.servers.list": story(SERVER, ("mcp.servers.list", {})),
    "mcp.servers.remove": story(SERVER, ("mcp.servers.remove", DOCS), ("mcp.servers.list", {})),
    "mcp.servers.set_api_key": story(
        SERVER, ("mcp.servers.set_api_key", DOCS | {"value": "k"}), ("mcp.servers.list", {})
    ),
    "mcp.servers.test": story(SERVER, ("mcp.servers.test", DOCS)),
    "mcp.servers.oauth.start": story(SERVER, SIGN_IN, SIGN_IN),
    "mcp.servers.oauth.callback mcp.servers.oauth.poll": story(
        SERVER, SIGN_IN, come_back_with_a_code, ("mcp.servers.oauth.poll", FLOW)
    ),
    "mcp.servers.oauth.cancel": story(
        SERVER, SIGN_IN, ("mcp.servers.oauth.cancel", FLOW), ("mcp.servers.oauth.poll", FLOW)
    ),
    "cron.manage": story(
        ("cron.manage", {"action": "add", "schedule": "1h", "prompt": "Hi"}), ("cron.manage", {})
    ),
    "projects.create projects.list": story(PROJECT, ("projects.list", {})),
    "projects.update projects.get": on_project("projects.update", {"color": "red"}),
    "projects.add_folder": on_project("projects.add_folder", {"path": "/src/docs"}),
    "projects.remove_folder": on_project("projects.remove_folder", {"path": "/src/site"}),
    "projects.set_primary": on_project("projects.set_primary", {"path": "/src/assets"}),
    "projects.archive": on_project("projects.archive", {}),
    "projects.delete": on_project("projects.delete", {}),
    "projects.set_active": story(PROJECT, ("projects.set_active", SITE), ("projects.list", {})),
    "projects.for_cwd": story(PROJECT, ("projects.for_cwd", {"cwd": "/src/site/css"})),
    "projects.record_repos projects.discover_repos": story(REPOS, ("projects.discover_repos", {})),
    "projects.tree": story(REPOS, ("projects.tree", {})),
    "projects.project_sessions": story(
        PROJECT,
        ("session.create", {"cwd": "/src/site"}),
        ("prompt.submit", {"session_id": "$session.create.session_id", "text": "Hi"}),
        ("projects.project_sessions", {"project_id": "$projects.create.project.id"}),
    ),
    "vault.add vault.list": story(ITEM, ("vault.list", {})),
    "vault.remove": story(ITEM, ("vault.remove", {"id": "$vault.add.id"}), ("vault.list", {})),
    "vault.source.set vault.sources": story(MANAGER, ("vault.sources", {})),
    "vault.unlock": story(MANAGER, UNLOCK, ("vault.sources", {})),
    "vault.lock": story(MANAGER, UNLOCK, ("vault.lock", {}), ("vault.sources", {})),
    "groups.capabilities": story(NO_WEB, ("groups.capabilities", {})),
    "groups.create groups.list": story(BEE, ROOM, ("groups.list", {})),
    "groups.send groups.log": on_room(*say("Hello")),
    "groups.rename": on_room("groups.rename", {"event_id": "e2", "name": "Hive"}),
    "groups.disband": on_room("groups.disband", {}),
    "groups.demote": on_room("groups.demote", {"observed_gateway_id": "far", "observed_epoch": 2}),
    "groups.stop groups.state": story(PEER_ROOM, say("@bee hi"), ("groups.stop", DEN), ("groups.state", DEN)),
    "groups.retry": story(
        PEER_ROOM,
        say("@bee hi"),
        ("groups.state", DEN),
        ("groups.retry", DEN | {"task_id": PENDING["task_id"]}),
        ("groups.log", DEN),
    ),
    "groups.approve": story(
        BEE,
        ROOM,
        say(ASKS_APPROVAL),
        ("groups.state", DEN),
        ("groups.approve", DEN | PENDING | {"choice": "once"}),
        ("groups.log", DEN),
    ),
    "groups.replicate groups.replica_state": story(REPLICA, ("groups.replica_state", DEN)),
    "groups.promote": story(REPLICA, ("groups.promote", DEN | {"confirm": True}), ("groups.state", DEN)),
    "groups.peer.invite": story(PEER_ROOM, INVITE, register_if_invited),
    "groups.peer.register": story(PEER_ROOM, INVITE, REGISTER, ("groups.state", DEN)),
    "groups.peer.revoke": story(PEER_ROOM, INVITE, ("groups.peer.revoke", GRANT), REGISTER),
}
STORIES = {method: each for methods, each in _STORIES.items() for method in methods.split()}
