"""How each method is made to succeed while doing as little as it can.

A method without a recipe gets its required params only: the set-up's session, and names of nothing.
"""

from typing import Any

from ...engine.check import Unsupported
from ...safety.fields import dig
from . import recipes_disposable, recipes_groups
from .method_setup import MethodSetup, Recipe, live_id, name, of, stored_id, text
from .recipes_disposable import NAMED
from .scripted import script

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PROMPT = script("OK")
FOLDER = text("/tmp/{}")
PROJECT = {"id": of("projects.create", "project", "id")}
OWNER = {"owner": {"type": "session", "session_id": live_id}}  # how Hermes 0.21.5 names the session
PROFILE = ("profiles.create",)
AGENT_BUILT = ("approval.pending",)  # it waits for the session's agent
SERVER = ("mcp.servers.add",)


async def _closed_session(setup: MethodSetup) -> str:
    await setup.gateway.require_store()
    await setup.do("session.close", {"session_id": live_id})
    return await stored_id(setup)


async def _busy_mode(setup: MethodSetup) -> Any:
    return dig(await setup.result_of("config.get"), "value")


async def _is_paused(setup: MethodSetup) -> bool:
    return bool(dig(await setup.result_of("delegation.status"), "paused"))


async def _foreign_id(setup: MethodSetup) -> Any:
    listed = dig(await setup.result_of("session.foreign.list"), "sessions")
    if not (isinstance(listed, list) and listed):
        raise Unsupported("the host has no other agent's transcript")
    return dig(listed[0], "id")


_LOGIN = {"identifier_type": "username", "identifier": name, "password": "not a password"}

_PARAMS: dict[str, dict[str, Any]] = {
    "approval.respond": {"choice": "deny"},
    "browser.manage": {"action": "status"},
    "cli.exec": {"argv": ["--version"]},
    "client.capabilities": {"server_requests": False},
    "command.dispatch": {"name": "queue", "arg": "OK", "session_id": live_id},
    "command.resolve": {"name": "help"},
    "complete.path": {"word": FOLDER},
    "complete.slash": {"text": "/hel"},
    "config.get": {"key": "busy"},
    "config.set": {"key": "busy", "value": _busy_mode},
    "connection.respond": OWNER,
    "connectors.connect": OWNER | {"connectors": [name]},
    "connectors.list": OWNER,
    "connectors.operation.status": OWNER,
    "connectors.operation.wake": OWNER,
    "cron.manage": {"action": "list"},
    "delegation.pause": {"paused": _is_paused},
    "file.attach": {"data_url": "data:text/plain;base64,T0s=", "name": text("{}.txt")},
    "image.attach": {"path": of("image.attach_bytes", "path")},
    "image.attach_bytes": {"content_base64": PIXEL, "filename": text("{}.png")},
    "image.generate": {"probe": True},
    "input.detect_drop": {"text": "plain text"},
    "learning.delete": {"id": name},
    "learning.detail": {"id": name},
    "learning.edit": {"id": name, "content": "OK"},
    "llm.oneshot": {"instructions": "Answer briefly.", "input": PROMPT},
    "message.react": {"newest_role": "user", "emoji": "👍"},
    "paste.collapse": {"text": name},
    "pdf.attach": {"path": text("/tmp/{}.pdf")},
    "pet.cancel": {"token": name},
    "pet.gallery": {"localOnly": True},
    "pet.generate": {"prompt": "a grey cat", "count": 1},
    "pet.hatch": {"token": of("pet.generate", "token")},
    "pet.scale": {"scale": 1},
    "plugins.manage": {"action": "list"},
    "preview.restart": {"url": text("https://{}.invalid/")},
    "profiles.create": {"no_alias": True, "no_skills": True, "mirror_credentials": False},
    "profiles.describe": {"name": "default"},
    "profiles.get_asset": {"name": "default", "asset": "avatar"},
    "profiles.remember_onboarding": {"answers": NAMED},
    "project.facts": {"cwd": FOLDER},
    "projects.add_folder": PROJECT | {"path": text("/tmp/{}/more")},
    "projects.archive": PROJECT,
    "projects.create": {"folders": [FOLDER], "use": False},
    "projects.delete": PROJECT,
    "projects.for_cwd": {"cwd": FOLDER},
    "projects.get": PROJECT,
    "projects.record_repos": {"repos": []},
    "projects.remove_folder": PROJECT | {"path": FOLDER},
    "projects.set_active": PROJECT,
    "projects.set_primary": PROJECT | {"path": FOLDER},
    "projects.update": PROJECT | {"description": "Changed"},
    "prompt.background": {"text": PROMPT},
    "prompt.btw": {"text": PROMPT},
    "prompt.submit": {"text": PROMPT},
    "reload.mcp": {"confirm": True},
    "session.archive": {"session_id": stored_id, "archived": False},
    "session.branch_stored": {"parent_session_id": stored_id},
    "session.control": {"action": "goal.clear"},
    "session.create": {"title": name},
    "session.cwd.set": {"cwd": "/tmp"},
    "session.delete": {"session_id": _closed_session},
    "session.foreign.import": {"id": _foreign_id},
    "session.foreign.preview": {"id": _foreign_id},
    "session.resume": {"session_id": _closed_session},
    "session.set_hidden": {"hidden": False},
    "session.title": {"title": name},
    "session.workspace.move": {"session_key": stored_id, "cwd": "/tmp"},
    "shell.exec": {"command": "echo hermes-testkit"},
    "skills.manage": {"action": "list"},
    "slash.exec": {"command": "help"},
    "spawn_tree.list": {"cross_session": True},
    "spawn_tree.load": {"path": of("spawn_tree.save", "path")},
    # Under an id of its own, since Hermes keeps one tree for each session and second.
    "spawn_tree.save": {"session_id": name, "subagents": [{"goal": name}], "label": name},
    "terminal.resize": {"cols": 100},
    "tools.configure": {"action": "disable", "names": [name]},
    "vault.add": {"kind": "login", "label": name, "origin": text("https://{}.invalid"), "secret": _LOGIN},
    "vault.lock": NAMED,
    "vault.remove": {"id": of("vault.add", "id")},
    "voice.record": {"action": "stop"},
    "voice.toggle": {"action": "status"},
    "wake.feed": {"pcm": "AAA="},
}

RECIPES: dict[str, Recipe] = {
    **{method: Recipe(params) for method, params in _PARAMS.items()},
    **recipes_disposable.RECIPES,
    **recipes_groups.RECIPES,
    "mcp.servers.oauth.start": Recipe(NAMED, SERVER),
    "mcp.servers.remove": Recipe(NAMED, SERVER),
    "mcp.servers.set_api_key": Recipe(NAMED | {"value": "not-a-key"}, SERVER),
    "mcp.servers.test": Recipe(NAMED, SERVER),
    "profiles.configure": Recipe(NAMED | {"description": "Changed"}, PROFILE),
    "profiles.set_asset": Recipe(NAMED | {"asset": "avatar", "data": PIXEL}, PROFILE),
    "session.redirect": Recipe({"text": PROMPT}, AGENT_BUILT),
    "session.steer": Recipe({"text": PROMPT}, AGENT_BUILT),
}
