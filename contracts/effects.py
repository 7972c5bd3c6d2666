"""Effect labels: what each operation or method can do to a live target."""

import csv
import io
from pathlib import Path
from typing import Any

from .documents import InputError, read_document, read_text
from .loader import PINNED
from .model import UNLABELLED
from .releases import RELEASES, method_labels

EFFECTS = ("read", "session", "write", "junk", "exec", "model", "external", UNLABELLED)
LABELS_FORMAT = 2  # of an imported effects.json
_FLAGS = ("calls_model", "needs_session", "pooled")

# `session` also covers creating what a run can delete again, and changing what it created.
# What depends on the request (a runtime to start, the method behind /rpc) is the guard's to add.
_OPERATIONS = {
    "read": """
        getControlPlaneCapabilities listInstances getInstance getInstanceConnection getInstanceCapabilities
        getInstanceRuntimeCapabilities listProfiles getProfile listPools getPool getProvisioningJob
        listSessions getSession getTurn streamSessionEvents invokeHermesRpc listAuthProviders getAuthProvider
        getProviderLogin listProviderAccounts listImageRecipes getImageRecipe listImageBuilds getImageBuild
        streamImageBuildLogs listManagedImages getManagedImage listToolBundles getToolBundle listToolBindings
        getToolBinding listMcpServers getMcpServer""",
    "session": """
        createInstance provisionUserInstance updateInstance deleteInstance changeInstanceState createPool
        updatePool deletePool acquireInstanceLease releaseInstanceLease createSession deleteSession
        actOnSession actOnTurn createImageRecipe deleteImageRecipe cancelImageBuild deleteManagedImage
        createToolBundle replaceToolBundle deleteToolBundle deleteToolBinding createMcpServer
        replaceMcpServer deleteMcpServer""",
    "write": "createProfile updateProfile deleteProfile startImageBuild createToolBinding",
    "model": "submitTurn createChatCompletion createCompletion",
    "external": """
        startProviderLogin cancelProviderLogin disconnectAuthProvider removeProviderAccount actOnMcpServer
        executeToolCall""",
}


def read_labels(files: list[Path], *, inherit: bool = True) -> dict[str, Any]:
    """The labels of an `effects.tsv` or `effects.json` among the files, over the pinned ones if `inherit`."""
    labels: dict[str, Any] = {
        "operations": {name: effect for effect, names in _OPERATIONS.items() for name in names.split()},
        "methods": _shipped_labels() if (PINNED / "effects.json").exists() else {},
    }
    if not inherit:
        labels = {"operations": {}, "methods": {}}
    for file in files:
        try:
            own: Any = {"methods": _table(file)} if file.suffix.lower() == ".tsv" else read_document(file)
            operations, methods = own.get("operations", {}), own.get("methods", {})
            unknown = {*operations.values(), *(entry["effect"] for entry in methods.values())} - {*EFFECTS}
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file}: each entry needs a method and an effect ({error})") from None
        if unknown:
            raise InputError(f"{file}: unknown effect {min(unknown)!r}; use one of: {', '.join(EFFECTS)}")
        if file.suffix.lower() == ".json" and "format" not in own and file.with_name("sources.json").exists():
            operations, methods = _without_placeholders(operations, methods)
        labels["operations"] |= operations
        for name, entry in methods.items():
            labels["methods"][name] = labels["methods"].get(name, {}) | entry
    return labels


def _shipped_labels() -> dict[str, dict[str, Any]]:
    """Each method's label in the first release that has it; an import drops what its catalog rules out."""
    return {name: label for release in reversed(RELEASES) for name, label in method_labels(release).items()}


def _without_placeholders(
    operations: dict[str, str], methods: dict[str, dict[str, Any]]
) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
    """Drop each bare `exec`, which is what an import in format 1 wrote for whatever had no label."""
    return (
        {name: effect for name, effect in operations.items() if effect != "exec"},
        {name: entry for name, entry in methods.items() if entry != {"effect": "exec"}},
    )


def _table(file: Path) -> dict[str, dict[str, Any]]:
    table = {}
    for raw in csv.DictReader(io.StringIO(read_text(file).lstrip(), newline=""), delimiter="\t", restval=""):
        row = {key.strip().lower(): value.strip() for key, value in raw.items() if key}
        if any(row.values()):
            words = {key: row[key].lower() for key in ("effect", "session_id_kind") if key in row}
            table[row["method"]] = words | {key: row[key].lower() == "yes" for key in _FLAGS if key in row}
    return table
