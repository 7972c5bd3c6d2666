"""The switch that pauses delegation, and the subagent trees that clients save."""

from dataclasses import dataclass, field
from urllib.parse import quote

from ...core.registry import method
from ..home.profile import ROOT
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

TREES = f"{ROOT}/spawn-trees/"


@dataclass
class Delegation:
    """Whether delegation is paused, and the saved trees by path."""

    paused: bool = False
    trees: dict[str, Json] = field(default_factory=dict)


def _state(call: MethodCall) -> Delegation:
    return call.gateway.home.default.part(Delegation)


@method("delegation.status")
def status(call: MethodCall) -> Json:
    return {"active": [], "paused": _state(call).paused, "max_spawn_depth": 1, "max_concurrent_children": 10}


@method("delegation.pause")
def pause(call: MethodCall) -> Json:
    _state(call).paused = bool(call.params.get("paused", True))
    return {"paused": _state(call).paused}


@method("spawn_tree.save")
def save_tree(call: MethodCall) -> Json:
    subagents, session_id = call.params.get("subagents"), call.optional_text("session_id")
    if not (isinstance(subagents, list) and subagents):
        raise RpcError(4000, "subagents required")
    trees = _state(call).trees
    path = f"{TREES}{quote(session_id or 'default', safe='')}/{len(trees) + 1}.json"
    finished = call.params.get("finished_at")
    trees[path] = {
        "session_id": session_id,
        "started_at": call.params.get("started_at") or None,
        "finished_at": finished if finished and isinstance(finished, int | float) else call.env.clock.now(),
        "label": call.optional_text("label"),
        "subagents": subagents,
    }
    return {"path": path, "session_id": session_id}


@method("spawn_tree.list")
def list_trees(call: MethodCall) -> Json:
    entries = [
        {"path": path, "count": len(tree["subagents"])}
        | {key: tree[key] for key in tree if key != "subagents"}
        for path, tree in _state(call).trees.items()
        if call.flag("cross_session") or tree["session_id"] == call.optional_text("session_id")
    ]
    entries.sort(key=lambda entry: -entry["finished_at"])
    return {"entries": entries[: call.number("limit", 50)]}


@method("spawn_tree.load")
def load_tree(call: MethodCall) -> Json:
    path, trees = call.text("path", 4000), _state(call).trees
    if path not in trees:
        raise RpcError(5000 if path.startswith(TREES) else 4030, "no saved tree has that path")
    return trees[path]
