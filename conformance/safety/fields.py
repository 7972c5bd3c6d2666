"""The request fields whose values a target would run, mount, pull, dial or allocate."""

from collections.abc import Iterator
from typing import Any

_HAZARDS = """
    command args argv executable environment env hermesHome workingDirectory cwd path volumes extraHosts
    endpoint url image imageDigest baseImage repository tags packages artifacts buildArguments exposedPorts
    resources kubernetes cloud secretRef secretRefs buildSecretRefs registryCredentialRef
"""
HAZARDS = frozenset(_HAZARDS.split())
# A profile's settings can name a command, a URL or a provider, or turn approvals off.
_ACTED_ON = HAZARDS | {"config", "headers", "cloneFrom", "clientRedirectUri", "issuer", "user"}
# Maps whose keys are acted on as much as their values.
OPEN_MAPS = frozenset({"config", "headers", "environment", "env", "extraHosts", "buildArguments"})
# Free-form data that a target only stores or hands on, whatever its keys are called.
INERT = frozenset(
    {"labels", "requiredLabels", "metadata", "inputSchema", "outputSchema", "annotations", "arguments"}
)
# The most that a request may ask for, whoever vouches for it.
CEILINGS = {"minimumSize": 10, "desiredSize": 10, "maximumSize": 10, "max_tokens": 1024}

# Fields that name another object, with its kind.
REFERENCES = {
    "instanceId": "instance",
    "profileId": "profile",
    "sessionId": "session",
    "fromTurnId": "turn",
    "resumeNativeSessionId": "stored",
    "poolId": "pool",
    "recipeId": "recipe",
    "managedImageId": "image",
    "bundleId": "bundle",
    "toolBundles": "bundle",
    "bindingId": "binding",
    "toolBindingIds": "binding",
    "mcpServerId": "server",
    "mcpServers": "server",
}


def leaves(value: Any) -> Iterator[Any]:
    """Every string and number inside a value."""
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    elif value is not None and not isinstance(value, bool):
        yield value


def keys(value: Any) -> Iterator[str]:
    """Every key inside a value."""
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from keys(child)


def sensitive_fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Each hazardous or referring field of a body, at any depth, with its value."""
    if isinstance(value, dict):
        for name, child in value.items():
            if name in _ACTED_ON or name in REFERENCES:
                yield name, child
            elif name not in INERT:
                yield from sensitive_fields(child)
    elif isinstance(value, list):
        for child in value:
            yield from sensitive_fields(child)


def dig(value: Any, *keys: str) -> Any:
    """A nested field of a body that may have any shape; None if it is not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
