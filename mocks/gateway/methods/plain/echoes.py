"""Answers that are worked out from the params alone."""

from ...messages import Json
from ...rpc.answers import PLAIN_ANSWERS, Answer, needs
from ...rpc.call import MethodCall

NOT_FOUND = 127  # a shell's exit code for a command that it does not have


def _shell(call: MethodCall) -> Json:
    """Nothing is run. The mock's shell has `true`, `false`, and an `echo` that repeats its words."""
    name, _, words = call.optional_text("command").partition(" ")
    if name not in ("true", "false", "echo"):
        missing = f"{name[:100]}: not found; the mock runs no command, so stub shell.exec\n"
        return {"stdout": "", "stderr": missing, "code": NOT_FOUND}
    said = " ".join(word.strip("'\"") for word in words.split()) + "\n" if name == "echo" else ""
    return {"stdout": said[-4000:], "stderr": "", "code": int(name == "false")}


def _roster_size(call: MethodCall) -> int:
    agents = call.params.get("agents")
    rows = [row for row in agents if isinstance(row, dict)] if isinstance(agents, list) else []
    names = {(str(row.get("profile") or ""), str(row.get("connection_id") or "")) for row in rows}
    return sum(map(all, names))


def _saved_file(call: MethodCall) -> str:
    """Nothing is written."""
    session = call.session()
    return f"{session.profile.path}/sessions/saved/hermes_conversation_{session.stored.id}.json"


PLAIN_ANSWERS.update(
    {
        "session.save": Answer({"file": _saved_file}),
        "shell.exec": Answer(_shell, needs(4004, "command")),
        "bot_relay.roster.sync": Answer({"count": _roster_size}),
    }
)
