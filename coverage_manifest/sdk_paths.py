"""Where EDITH's Python SDK 0.4.0 keeps each operation and method, starting from its `Hermes` object."""

import keyword
import re
from collections.abc import Collection

_PROFILE = "instances(id).profiles(id)"
_SESSION = f"{_PROFILE}.sessions(id)"
_PROVIDER = f"{_PROFILE}.providers(id)"
_VERBS = {
    "list": "list{}s",
    "create": "create{}",
    "get": "get{}",
    "update": "update{}",
    "delete": "delete{}",
    "replace": "replace{}",
}

# Collections whose operations are named verb + noun: the noun, the verbs on the collection and on one item.
_COLLECTIONS = {
    "instances": ("Instance", "list create", "get update delete"),
    "instances(id).profiles": ("Profile", "list create", "get update delete"),
    f"{_PROFILE}.sessions": ("Session", "list create", "get delete"),
    f"{_SESSION}.turns": ("Turn", "", "get"),
    f"{_PROFILE}.providers": ("AuthProvider", "list", ""),
    f"{_PROVIDER}.logins": ("ProviderLogin", "", "get"),
    f"{_PROVIDER}.accounts": ("ProviderAccount", "list", ""),
    "pools": ("Pool", "list create", "get update delete"),
    "jobs": ("ProvisioningJob", "", "get"),
    "images": ("ManagedImage", "list", "get delete"),
    "images.recipes": ("ImageRecipe", "list create", "get delete"),
    "images.builds": ("ImageBuild", "list", "get"),
    "tools.bundles": ("ToolBundle", "list create", "get replace delete"),
    "tools.bindings": ("ToolBinding", "list create", "get delete"),
    "tools.mcp_servers": ("McpServer", "list create", "get replace delete"),
}
OPERATION_PATHS = {
    _VERBS[verb].format(noun): f"{path}{item}.{verb}"
    for path, (noun, of_all, of_one) in _COLLECTIONS.items()
    for item, verbs in (("", of_all), ("(id)", of_one))
    for verb in verbs.split()
} | {
    "getControlPlaneCapabilities": "capabilities",
    "changeInstanceState": "instances(id).action",
    "getInstanceConnection": "instances(id).connection",
    "getInstanceCapabilities": "instances(id).capabilities",
    "getInstanceRuntimeCapabilities": "instances(id).runtime_capabilities",
    "invokeHermesRpc": f"{_PROFILE}.request",
    "actOnSession": f"{_SESSION}.action",
    "streamSessionEvents": f"{_SESSION}.events",
    "submitTurn": f"{_SESSION}.turns.submit",
    "actOnTurn": f"{_SESSION}.turns(id).action",
    "getAuthProvider": f"{_PROVIDER}.status",
    "disconnectAuthProvider": f"{_PROVIDER}.disconnect",
    "startProviderLogin": f"{_PROVIDER}.logins.start",
    "cancelProviderLogin": f"{_PROVIDER}.logins(id).cancel",
    "removeProviderAccount": f"{_PROVIDER}.accounts(n).remove",
    "acquireInstanceLease": "pools(id).leases.acquire",
    "releaseInstanceLease": "pools(id).leases(id).release",
    "provisionUserInstance": "jobs.create",
    "startImageBuild": "images.builds.start",
    "cancelImageBuild": "images.builds(id).cancel",
    "streamImageBuildLogs": "images.builds(id).logs",
    "executeToolCall": "tools.call",
    "actOnMcpServer": "tools.mcp_servers(id).action",
    "createChatCompletion": "inference.chat",
    "createCompletion": "inference.complete",
}


def method_path(name: str, methods: Collection[str]) -> str:
    """Each dotted part becomes an attribute. A name that is also another's prefix gains `_call`."""
    parts = [
        re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", part)).lower() for part in name.split(".")
    ]
    parts = [f"method_{part}" if keyword.iskeyword(part) or part[:1].isdigit() else part for part in parts]
    is_prefix = any(other.startswith(f"{name}.") for other in methods)
    return f"{_PROFILE}.native.{'.'.join(parts)}{'_call' * is_prefix}"


def resource_of(path: str) -> str:
    """The name that the SDK's own coverage tables give a path, such as `TurnsResource.submit`."""
    holder, _, attribute = path.rpartition(".")
    _, native, below = holder.partition(".native")
    name = f"native{below}" if native else holder.rpartition(".")[2] or "root"
    if name.startswith(("logins", "accounts")):
        name = f"provider_{name}"
    words = re.split(r"[._]", re.sub(r"s\(\w+\)$", "", name))
    return f"{''.join(map(str.capitalize, words))}Resource.{attribute}"
