"""The one table of what a target does with each request field, and walks over a body's fields.

A field that is not listed is never given a generated value.
"""

from collections.abc import Iterator
from enum import Flag, auto
from typing import Any

from ...contracts import Method


class Role(Flag):
    """What is known of a field, wherever in a body it stands."""

    DANGEROUS = auto()  # a target would run, mount, pull, dial or allocate its value
    SETTING = auto()  # it can name a command, a URL or a provider, or turn approvals off
    OPEN_MAP = auto()  # its keys are acted on as much as its values
    OPAQUE = auto()  # free-form data that a target only stores or hands on, whatever its keys are called
    USERS_KEYS = auto()  # a user chose its keys, so they are as private as its values
    FUZZABLE = auto()  # over HTTP, it and all that it contains may be generated
    GATEWAY_OPENS = auto()  # a gateway would open, load or dial its value


_ROLES = {
    Role.DANGEROUS: """
        command args argv executable hermesHome workingDirectory cwd path volumes endpoint url image
        imageDigest baseImage repository tags packages artifacts exposedPorts resources kubernetes
        secretRef buildSecretRefs registryCredentialRef""",
    Role.DANGEROUS | Role.OPEN_MAP: "environment env extraHosts buildArguments",
    Role.DANGEROUS | Role.USERS_KEYS: "secretRefs cloud",
    Role.SETTING: "cloneFrom clientRedirectUri issuer user",
    Role.SETTING | Role.OPEN_MAP: "config headers",
    Role.GATEWAY_OPENS: "model provider folders primary_path repos origin",
    Role.USERS_KEYS: "nodeSelector podTemplateMetadata",
    Role.OPAQUE: "requiredLabels inputSchema outputSchema annotations",
    Role.OPAQUE | Role.FUZZABLE: "labels metadata arguments",
    Role.FUZZABLE: """
        description title soul stickyKey priority content messages prompt temperature tools callId deadline
        approvalPolicy strategy mode includeSkills cachePolicy cursor after ownerId status usable""",
}


def _having(any_of: Role) -> frozenset[str]:
    return frozenset(name for roles, names in _ROLES.items() if roles & any_of for name in names.split())


OPEN_MAPS = _having(Role.OPEN_MAP)
FUZZABLE = _having(Role.FUZZABLE)
USERS_KEYS = _having(Role.USERS_KEYS | Role.OPAQUE | Role.OPEN_MAP)
GATEWAY_ACTS_ON = _having(Role.DANGEROUS | Role.GATEWAY_OPENS)
_ACTED_ON = _having(Role.DANGEROUS | Role.SETTING)
_OPAQUE = _having(Role.OPAQUE)

# Text that a gateway only stores or compares: the only strings of a method that may be generated.
FREE_TEXT = {
    "clarify.lock": ("answer",),
    "command.resolve": ("name",),
    "handoff.fail": ("error",),
    "message.react": ("emoji",),
    "pet.info": ("knownRevision",),
    "session.branch": ("name",),
    "session.branch_whole": ("name",),
    "session.create": ("title", "messages"),
    "session.list": ("title",),
    "session.title": ("title",),
}
# Flags that must be on. Without this one, Hermes makes a folder for the session, which nothing removes.
KEPT_ON = {"spawn_tree.list": "cross_session"}
# The most that a request may ask for, even as an allowed literal.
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


def is_fuzzable_param(method: Method, field: str) -> bool:
    """Whether a field may hold generated values: free text, or a flag of a method that changes little."""
    if field in FREE_TEXT.get(method.name, ()):
        return True
    if field == KEPT_ON.get(method.name):
        return False
    node = method.params.properties.get(field, {})
    types = {str(branch.get("type")) for branch in node.get("anyOf", [node])}
    return method.effect in ("read", "session") and types - {"null"} == {"boolean"}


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
    """Each dangerous or referring field of a body, at any depth, with its value."""
    if isinstance(value, dict):
        for name, child in value.items():
            if name in _ACTED_ON or name in REFERENCES:
                yield name, child
            elif name not in _OPAQUE:
                yield from sensitive_fields(child)
    elif isinstance(value, list):
        for child in value:
            yield from sensitive_fields(child)


def dig(value: Any, *keys: str) -> Any:
    """A nested field of a body that may have any shape; None if it is not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
