"""Tool bundles. They are only records: a binding puts one to work."""

from ...rules import operation, rule
from ..call import Call, Scope
from ..stores import Document


def create_record(scope: Scope, kind: str, prefix: str, fields: Document) -> Document:
    return scope.add(kind, {**fields, "id": scope.new_id(prefix), "createdAt": scope.now()})


@rule
def replace_record(scope: Scope, kind: str, id: str, fields: Document) -> Document:
    """PUT: nothing of the old document stays but its id, its age and its place in lists."""
    while True:
        old = scope.get(kind, id)
        kept = {key: value for key, value in old.items() if key in ("id", "createdAt") or key[:1] == "_"}
        if stored := scope.replace(kind, fields | kept):
            return stored


@rule
def delete_record(scope: Scope, kind: str, id: str) -> None:
    """As on the real server, deleting what is not there succeeds."""
    scope.delete(kind, id)


@rule
def bundle_fields(call: Call) -> Document:
    fields = call.fields()
    if fields.get("transport") == "mcp":
        call.get("mcp_server", fields["mcpServerId"])
    return {"tools": [], **fields}


@operation("listToolBundles")
def list_bundles(call: Call) -> Document:
    return {"items": call.find("tool_bundle"), "nextCursor": None}


@operation("createToolBundle")
def create_bundle(call: Call) -> Document:
    return create_record(call, "tool_bundle", "bundle", bundle_fields(call))


@operation("getToolBundle")
def get_bundle(call: Call) -> Document:
    return call.get("tool_bundle", call.path["bundleId"])


@operation("replaceToolBundle")
def replace_bundle(call: Call) -> Document:
    id = get_bundle(call)["id"]
    return replace_record(call, "tool_bundle", id, bundle_fields(call) | {"updatedAt": call.now()})


@operation("deleteToolBundle")
def delete_bundle(call: Call) -> None:
    delete_record(call, "tool_bundle", call.path["bundleId"])
