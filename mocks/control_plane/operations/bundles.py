"""Tool bundles. They are only records: a binding puts one to work."""

from ...core.registry import operation, rule
from ..call import OperationCall
from ..documents import whole_list
from ..problems import Problem
from ..records import create_record, delete_record, replace_record
from ..stores import Document


@rule
def bundle_fields(call: OperationCall) -> Document:
    """Return the fields to store for a bundle, whose MCP server must exist."""
    fields = call.fields()
    if fields.get("transport") == "mcp" and call.peek("mcp_server", fields["mcpServerId"]) is None:
        # Not 404, which on a PUT would say that the bundle is gone.
        raise Problem(422, "Unknown MCP server", "mcpServerId must name one of your MCP servers")
    return {"tools": [], **fields}


@operation("listToolBundles")
def list_bundles(call: OperationCall) -> Document:
    return whole_list(call.find("tool_bundle"))


@operation("createToolBundle")
def create_bundle(call: OperationCall) -> Document:
    return create_record(call, "tool_bundle", "bundle", bundle_fields(call))


@operation("getToolBundle")
def get_bundle(call: OperationCall) -> Document:
    return call.get("tool_bundle", call.path["bundleId"])


@operation("replaceToolBundle")
def replace_bundle(call: OperationCall) -> Document:
    id = get_bundle(call)["id"]
    return replace_record(call, "tool_bundle", id, bundle_fields(call) | {"updatedAt": call.now()})


@operation("deleteToolBundle")
def delete_bundle(call: OperationCall) -> None:
    delete_record(call, "tool_bundle", call.path["bundleId"])
