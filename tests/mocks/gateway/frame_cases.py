"""Frames that a client might send, sound or not, and the ids and outcomes of their answers."""

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
NOTIFICATION = {"jsonrpc": "2.0", "method": "ping"}
OK = "ok"


def outcome(reply):
    if isinstance(reply, list):
        return [outcome(member) for member in reply]
    return reply["id"], reply["error"]["code"] if "error" in reply else OK


def calling(method, **params):
    return PING | {"method": method, "params": params}


# A frame, what the contract personality answers, and what Hermes does if that differs.
FRAMES = [
    (PING, [(1, OK)], None),
    ("{", [(None, -32700)], None),
    ("{} {}", [(None, -32700)], None),
    ("  ", [], None),
    ({"jsonrpc": "2.0", "id": ["srq"], "result": {}}, [], None),
    ("7", [(None, -32600)], None),
    ([], [(None, -32600)], None),
    ([PING] * 1001, [(None, -32600)], None),
    ([PING, 7, NOTIFICATION], [[(1, OK), (None, -32600)]], [(None, -32600)]),
    ([NOTIFICATION], [], [(None, -32600)]),
    (NOTIFICATION, [], [(None, OK)]),
    (NOTIFICATION | {"method": "nope"}, [], [(None, -32601)]),
    (PING | {"id": None}, [(None, OK)], None),
    (PING | {"id": True}, [(None, -32600)], [(True, OK)]),
    (PING | {"jsonrpc": "1.0"}, [(1, -32600)], [(1, OK)]),
    (PING | {"method": ""}, [(1, -32600)], None),
    (PING | {"method": ["ping"]}, [(1, -32600)], None),
    (PING | {"params": None}, [(1, OK)], None),
    (PING | {"params": []}, [(1, -32602)], None),
    (calling("rpc.discover"), [(1, -32601)], None),
    (calling("gateway.ping"), [(1, OK)], None),
    (calling("session.history", extra=1), [(1, 4000)], None),
    (calling("session.control", session_id="s", action="a", args={"extra": 1}), [(1, 4000)], None),
    (calling("session.history"), [(1, -32602)], [(1, 4001)]),
    (calling("session.create", cols=None), [(1, OK)], [(1, -32603)]),
    (calling("session.create", profile="nobody"), [(1, 4064)], None),
    (calling("terminal.resize", session_id="unknown"), [(1, 4001)], None),
]
