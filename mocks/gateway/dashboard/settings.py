"""The routes of a profile's settings: its configuration, keys, model, toolsets and MCP servers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..home.profile import Config
from ..home.providers import PROVIDERS
from ..home.toolsets import SELECTION, TOOLSETS, enabled_toolsets, selected_toolsets
from ..live.session import CONTEXT_LENGTH
from ..messages import Json
from .access import dashboard_route
from .call import DashboardCall, DashboardError

# The settings that the mock acts on. Hermes has hundreds more.
DEFAULTS = {
    "model": "",
    "approvals": {"mode": "manual", "timeout": 300},
    "display": {"busy_input_mode": "interrupt"},
    "auxiliary": {"title_generation": {"enabled": True}},
}
_TASKS = ("vision", "compression", "approval", "mcp", "title_generation")
_FIELD_TYPES = {str: "string", int: "number", bool: "boolean"}


@dataclass
class _ConfigBody:
    config: dict[str, Any]
    profile: str | None = None


@dataclass
class _ModelBody:
    scope: str
    provider: str
    model: str
    task: str = ""
    profile: str | None = None


@dataclass
class _KeyBody:
    key: str
    value: str
    profile: str | None = None


@dataclass
class _ToggleBody:
    enabled: bool
    profile: str | None = None


def _merged(base: Json, changes: Json) -> Json:
    def value(old: Any, new: Any) -> Any:
        return _merged(old if isinstance(old, dict) else {}, new) if isinstance(new, dict) else new

    return base | {key: value(base.get(key), new) for key, new in changes.items()}


def _leaves(tree: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        yield from _leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@dashboard_route("GET", "/api/config/defaults", open_to="all")
def config_defaults(_: DashboardCall) -> Json:
    """Show the default settings."""
    return DEFAULTS


@dashboard_route("GET", "/api/config/schema", open_to="all")
def config_schema(_: DashboardCall) -> Json:
    """Describe the settings, for a form."""
    fields = {
        path: {"type": _FIELD_TYPES[type(value)], "description": path, "category": "general"}
        for path, value in _leaves(DEFAULTS)
    }
    return {"fields": fields, "category_order": ["general"]}


@dashboard_route("GET", "/api/config")
def read_config(call: DashboardCall) -> Json:
    """Show the settings in force. On this route, `model` is only the model's name."""
    profile = call.profile()
    flat = {"model": profile.model, "model_context_length": profile.config.get("model.context_length", 0)}
    return _merged(DEFAULTS, profile.config.tree) | flat


@dashboard_route("PUT", "/api/config")
def write_config(call: DashboardCall) -> Json:
    """Merge settings into those that are saved."""
    sent = call.body(_ConfigBody)
    config = call.profile(sent.profile).config
    if isinstance(name := sent.config.get("model"), str):
        sent.config["model"] = {"default": name}
    if length := sent.config.pop("model_context_length", 0):
        config.set("model.context_length", length)
    config.section("").update(_merged(config.tree, sent.config))
    return {"ok": True}


@dashboard_route("GET", "/api/config/raw")
def config_text(call: DashboardCall) -> Json:
    """Show the saved settings as YAML."""
    import yaml

    profile = call.profile()
    return {"yaml": yaml.safe_dump(profile.config.tree), "path": f"{profile.path}/config.yaml"}


def _redacted(value: str) -> str:
    return f"{value[:4]}...{value[-4:]}" if len(value) >= 12 else "***"


@dashboard_route("GET", "/api/env")
def list_keys(call: DashboardCall) -> Json:
    """List the providers' keys and the profile's other variables, without their values."""
    saved = call.profile().env
    owners = {provider.key_env: slug for slug, provider in PROVIDERS.items() if provider.key_env}
    return {
        name: {
            "is_set": name in saved,
            "redacted_value": _redacted(saved[name]) if name in saved else None,
            "description": f"The API key of {PROVIDERS[owners[name]].name}" if name in owners else "",
            "url": f"https://keys.example/{owners[name]}" if name in owners else None,
            "category": "provider" if name in owners else "custom",
            "is_password": True,
            "tools": [],
            "advanced": False,
            "channel_managed": False,
            "provider": owners.get(name, ""),
            "provider_label": PROVIDERS[owners[name]].name if name in owners else "",
            "custom": name not in owners,
        }
        for name in [*owners, *saved]
    }


@dashboard_route("PUT", "/api/env")
def save_key(call: DashboardCall) -> Json:
    """Save a variable."""
    sent = call.body(_KeyBody)
    call.profile(sent.profile).env[sent.key] = sent.value
    return {"ok": True, "key": sent.key}


@dashboard_route("GET", "/api/model/info", open_to="all")
def model_info(call: DashboardCall) -> Json:
    """Show the profile's model and the size of its context."""
    profile = call.profile()
    chosen = profile.config.get("model.context_length", 0)
    lengths = {"auto": CONTEXT_LENGTH, "config": chosen, "effective": chosen or CONTEXT_LENGTH}
    shown = {"model": profile.model, "provider": profile.provider, "capabilities": {}}
    return shown | {f"{kind}_context_length": length for kind, length in lengths.items()}


@dashboard_route("GET", "/api/model/options")
async def model_options(call: DashboardCall) -> Json:
    """List the providers and their models, as `model.options` does."""
    everything = call.request.query.get("include_unconfigured", "").lower() in ("1", "true")
    return await call.rpc("model.options", profile=call.profile().name, include_unconfigured=everything)


@dashboard_route("GET", "/api/model/auxiliary")
def auxiliary_models(call: DashboardCall) -> Json:
    """Show which model does each side task."""
    profile = call.profile()
    main = {"provider": profile.provider, "model": profile.model}
    return {"tasks": [_task(profile.config, task) for task in _TASKS], "main": main}


def _task(config: Config, task: str) -> Json:
    usual = {"provider": "auto", "model": "", "base_url": "", "reasoning_effort": None}
    chosen = {key: config.get(f"auxiliary.{task}.{key}", value) for key, value in usual.items()}
    return {"task": task, "local_endpoint": False} | chosen


@dashboard_route("POST", "/api/model/set")
def set_model(call: DashboardCall) -> Json:
    """Choose the main model, or that of one side task or of all."""
    sent = call.body(_ModelBody)
    config, chosen = call.profile(sent.profile).config, {"provider": sent.provider, "model": sent.model}
    if sent.scope == "main" and sent.provider and sent.model:
        config.section("model").update(provider=sent.provider, default=sent.model)
        extra = {"base_url": "", "gateway_tools": [], "stale_aux": []}
    elif sent.scope == "auxiliary" and sent.task in ("", *_TASKS):
        extra = {"tasks": [sent.task] if sent.task else list(_TASKS)}
        for task in extra["tasks"]:
            config.section(f"auxiliary.{task}").update(chosen)
    else:
        raise DashboardError(400, "Send the scope main with a provider and a model, or auxiliary with a task")
    return {"ok": True, "scope": sent.scope} | chosen | extra


@dashboard_route("GET", "/api/tools/toolsets")
def list_toolsets(call: DashboardCall) -> list[Json]:
    """List the toolsets, and say which are on."""
    enabled = enabled_toolsets(call.profile())
    return [
        {
            "name": name,
            "label": name,
            "description": ", ".join(tools),
            "tools": list(tools),
            "configured": True,
        }
        | {
            "platform": "cli",
            "platform_label": "CLI",
            "enabled": name in enabled,
            "available": name in enabled,
        }
        for name, tools in TOOLSETS.items()
    ]


@dashboard_route("PUT", "/api/tools/toolsets/{name}")
def switch_toolset(call: DashboardCall) -> Json:
    """Switch a toolset on or off."""
    sent, name = call.body(_ToggleBody), call.path["name"]
    if name not in TOOLSETS:
        raise DashboardError(400, f"There is no toolset {name!r}")
    profile = call.profile(sent.profile)
    others = [other for other in selected_toolsets(profile) if other != name]
    profile.config.set(SELECTION, others + [name] * sent.enabled)
    return {"ok": True, "name": name, "platform": "cli", "enabled": sent.enabled}


@dashboard_route("GET", "/api/mcp/servers")
def list_mcp_servers(call: DashboardCall) -> Json:
    """List the saved MCP servers, without their secrets."""
    servers = [
        {key: entry.get(key) for key in ("url", "command", "tools")}
        | {
            "name": name,
            "transport": "http" if entry.get("url") else "stdio",
            "args": entry.get("args") or [],
            "env": {key: _redacted(str(value)) for key, value in (entry.get("env") or {}).items()},
            "auth": entry.get("auth")
            or ("header" if "Authorization" in (entry.get("headers") or {}) else None),
            "enabled": entry.get("enabled") is not False,
        }
        for name, entry in sorted(call.profile().mcp_servers.items())
    ]
    return {"servers": servers}
