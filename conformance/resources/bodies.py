"""A working body for each operation, and one for each of its other branches."""

from dataclasses import dataclass
from typing import Any

from ..doubles.tool_host import TOOL
from ..generation.fixed_values import OWNER

_INSTANCE = {"owner": OWNER, "name": "<name>", "runtime": "<runtime>"}
_POOL = {"name": "<name>", "template": {"runtime": "<runtime>"}}
_RECIPE = {"owner": OWNER, "name": "<name>", "baseImage": "<base image>"}
_BUILD = {"owner": OWNER, "destination": {"repository": "<repository>"}}
_BUNDLE = {"name": "<name>", "transport": "callback", "callback": {"url": "<double url>"}, "tools": [TOOL]}
_SERVER = {"name": "<name>", "transport": "streamable_http", "url": "<double mcp url>"}
_RPC = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
_CALL = {"callId": "<name>", "tool": TOOL["name"], "arguments": {"word": "hello"}}
_INSTANCE_SCOPE = {"level": "instance", "instanceId": "<its instance>"}
_PROFILE_SCOPE = _INSTANCE_SCOPE | {"level": "profile", "profileId": "<its profile>"}
_SESSION_SCOPE = _PROFILE_SCOPE | {"level": "session", "sessionId": "<fresh session>"}
PROMPT = "Reply with OK."

BODIES: dict[str, Any] = {
    "createInstance": _INSTANCE,
    "provisionUserInstance": _INSTANCE,
    "updateInstance": {"labels": {"patched": "yes"}},
    "createProfile": {"name": "<name>"},
    "updateProfile": {"description": "Patched"},
    "createPool": _POOL | {"maximumSize": 2},
    "updatePool": {"maximumSize": 3},
    "acquireInstanceLease": {},
    "createSession": {"title": "<name>"},
    "actOnSession": {"type": "activate"},
    "submitTurn": {"content": PROMPT},
    "actOnTurn": {"type": "stop"},
    "invokeHermesRpc": _RPC | {"params": {}},
    "createImageRecipe": _RECIPE,
    "startImageBuild": _BUILD | {"source": {"recipeId": "<shared recipe>"}},
    "createToolBundle": _BUNDLE,
    "replaceToolBundle": _BUNDLE,
    "createToolBinding": {"bundleId": "<shared bundle>", "scope": _PROFILE_SCOPE},
    "createMcpServer": _SERVER,
    "replaceMcpServer": _SERVER,
    "actOnMcpServer": {"type": "test"},
    "executeToolCall": _CALL | {"target": _PROFILE_SCOPE},
    "createChatCompletion": {"model": "Hermes-4-70B", "messages": [{"role": "user", "content": PROMPT}]},
    "createCompletion": {"model": "Hermes-4-70B", "prompt": PROMPT},
}

# What `ResourceFactory.fresh` adds to the working body, so that the object is of use to a check.
USEFUL: dict[str, Any] = {
    "pool": {
        "desiredSize": 0,
        "maximumSize": 2,
        "template": {"runtime": "<runtime>", "labels": {"run": "<run>"}},
    }
}


@dataclass(frozen=True)
class Branch:
    """Another valid body of an operation. A server may decline one that is `refusable`."""

    label: str
    body: Any
    refusable: bool = False


def _actions(*types: str, refusable: bool = False, **fields: Any) -> list[Branch]:
    return [Branch(f"type {type}", {"type": type} | fields, refusable) for type in types]


_BUNDLES = [Branch("transport mcp", {"name": "<name>", "transport": "mcp", "mcpServerId": "<shared server>"})]
_SERVERS = [
    Branch("transport sse", _SERVER | {"transport": "sse"}),
    Branch(
        "transport stdio", {"name": "<name>", "transport": "stdio", "command": "true", "args": ["-"]}, True
    ),
]
_LINK = {"url": "<double url>", "mediaType": "image/png"}
_OAUTH_RESULT = {"sessionId": "<unknown id>", "code": "a", "state": "b", "error": "c", "issuer": "d"}

BRANCHES: dict[str, list[Branch]] = {
    "updateInstance": [Branch("runtime", {"runtime": "<runtime>"})],
    "createPool": [Branch("no sizes", _POOL)],
    "acquireInstanceLease": [
        Branch("profile by id", {"profile": {"profileId": "<member profile>"}}),
        Branch("a new profile", {"profile": {"name": "<name>"}}),
    ],
    "createSession": [
        Branch("no title", {}),
        Branch("resumeNativeSessionId", {"resumeNativeSessionId": "<stored session>"}, True),
    ],
    "actOnSession": [
        *_actions("resume", "close", "undo", "branch"),
        *_actions("interrupt", "compress", refusable=True),
        Branch("fromTurnId", {"type": "branch", "fromTurnId": "<fresh turn>"}, True),
    ],
    "submitTurn": [
        Branch("text parts", {"content": [{"type": "text", "text": PROMPT}]}),
        *(Branch(f"a part of type {t}", {"content": [{"type": t} | _LINK]}, True) for t in ("image", "file")),
    ],
    "actOnTurn": [
        *_actions("steer", content=PROMPT),
        *_actions("approval", refusable=True, requestId="<unknown id>", decision="deny"),
    ],
    "invokeHermesRpc": [Branch("no params", _RPC), Branch("array params", _RPC | {"params": []}, True)],
    "startImageBuild": [Branch("an inline recipe", _BUILD | {"source": {"recipe": _RECIPE}})],
    "createToolBundle": _BUNDLES,
    "replaceToolBundle": [Branch(branch.label, branch.body, True) for branch in _BUNDLES],
    "createToolBinding": [
        Branch(f"{scope['level']} scope", {"bundleId": "<shared bundle>", "scope": scope}, True)
        for scope in (_INSTANCE_SCOPE, _SESSION_SCOPE)
    ],
    "createMcpServer": _SERVERS,
    "replaceMcpServer": _SERVERS,
    "actOnMcpServer": [
        Branch("bindingId", {"type": "test", "bindingId": "<its binding>"}),
        *_actions("reload"),
        *_actions("begin_oauth", refusable=True, clientRedirectUri="<double url>"),
        *_actions("poll_oauth", "cancel_oauth", refusable=True, sessionId="<unknown id>"),
        *_actions("complete_oauth", refusable=True, **_OAUTH_RESULT),
    ],
    "executeToolCall": [
        Branch(f"{scope['level']} scope", _CALL | {"target": scope}, True)
        for scope in (_INSTANCE_SCOPE, _SESSION_SCOPE)
    ],
}

# Valid fields that a server may decline: they do not suit the runtime that the suite uses, they
# name something that does not exist, a deployment's policy governs them, or the vendor's docs
# say that they are not implemented.
REFUSABLE = frozenset(
    {"image", "managedImageId", "imageDigest", "executable", "command", "hermesHome", "resources", "volumes"}
    | {"environment", "extraHosts", "kubernetes", "cloud", "username", "password", "poolId", "artifacts"}
    | {
        "toolBindingIds",
        "secretRef",
        "secretRefs",
        "buildSecretRefs",
        "registryCredentialRef",
        "verificationPolicy",
    }
    | {"cloneFrom", "cloneAll", "cloneChannels", "model", "provider", "workingDirectory", "mode", "user"}
)
