"""Writes the OpenRPC catalog of the Hermes in this interpreter: `python -I catalog_export.py FILE`.

It runs in Hermes's environment, not ours, so it imports nothing of this package.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def catalog() -> dict[str, Any]:
    """Return the OpenRPC document of the methods, server requests and events that Hermes declares."""
    declared = import_module("tui_gateway.contracts")
    calls = [*declared.METHODS.values(), *declared.SERVER_REQUESTS.values()]
    models = [model for call in calls for model in (call.params, call.result)]
    models += [event.payload for event in declared.EVENTS.values() if event.payload]
    refs, shared = import_module("pydantic.json_schema").models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    for call in declared.METHODS.values():  # Hermes marks its in-process parameters with an underscore
        params = shared["$defs"][refs[call.params, "validation"]["$ref"].rpartition("/")[2]]
        params["properties"] = {name: node for name, node in params["properties"].items() if name[0] != "_"}

    def described(name: str, model: Any) -> dict[str, Any]:
        empty = {"type": "object", "additionalProperties": False}
        return {"name": name, "schema": refs[model, "validation"] if model else empty}

    def methods(table: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "params": [described("params", call.params)],
                "result": described("result", call.result),
            }
            for name, call in sorted(table.items())
        ]

    return {
        "openrpc": "1.3.2",
        "info": {"title": "Hermes gateway", "version": import_module("hermes_cli").__version__},
        "methods": methods(declared.METHODS),
        "x-server-requests": methods(declared.SERVER_REQUESTS),
        "x-notifications": [
            {"name": name, "params": [described("payload", event.payload)]}
            for name, event in sorted(declared.EVENTS.items())
        ],
        "components": {"schemas": shared["$defs"]},
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(catalog()), encoding="utf-8")
