"""The slash commands that the mock knows, by Hermes's names, and the methods that list and complete them."""

from typing import NamedTuple

from ....core.registry import method
from ...messages import Json, RpcError
from ...rpc.answers import PLAIN_ANSWERS, Answer
from ...rpc.call import MethodCall
from ..config import EFFORTS, READABLE


class Command(NamedTuple):
    """A slash command. `desktop` is "terminal" for one that only a terminal client offers."""

    description: str
    aliases: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # that may follow it
    argument: str | None = None  # "text", "options" or "mixed"
    desktop: str | None = None


CATEGORIES = {
    "Session": {
        "new": Command("Begin another conversation", ("reset",), argument="text"),
        "clear": Command("Wipe the screen and begin again", desktop="terminal"),
        "history": Command("Print what has been said", desktop="terminal"),
        "retry": Command("Send the last prompt again"),
        "undo": Command("Take back the latest turns", argument="text"),
        "title": Command("Name this conversation", argument="text"),
        "branch": Command("Carry on in a copy of this conversation", ("fork",), argument="text"),
        "compress": Command("Replace older turns by a summary", ("compact",), argument="text"),
        "btw": Command("Ask something on the side", argument="text"),
        "queue": Command("Keep a prompt for the next turn", ("q",), argument="text"),
        "steer": Command("Add a remark to the running turn", argument="text"),
        "goal": Command("Give the agent something to work towards", argument="mixed"),
        "status": Command("Sum up this session"),
        "resume": Command("Reopen a stored conversation", argument="mixed"),
        "sessions": Command("Pick from the stored conversations"),
    },
    "Configuration": {
        "model": Command("See or change the model", argument="text", desktop="hidden"),
        "personality": Command("Choose the agent's manner", argument="options"),
        "reasoning": Command("Choose how hard the model thinks", (), (*EFFORTS, "show", "hide"), "options"),
        "approvals": Command("Choose who approves commands", (), READABLE["approvals.mode"].words, "options"),
        "yolo": Command("Switch approvals off or on for this session"),
        "busy": Command("Choose what a prompt does to a running turn", (), READABLE["busy"].words, "options"),
        "verbose": Command("Step through the levels of tool output", desktop="terminal"),
        "skin": Command("Choose the colours", argument="options"),
    },
    "Tools & Skills": {"tools": Command("Name the tools that the model is offered", argument="options")},
    "Info": {
        "help": Command("List the commands"),
        "usage": Command("Count this session's tokens"),
        "profile": Command("Name the profile in use"),
        "version": Command("Print the release number", ("v",)),
    },
    "Exit": {"quit": Command("Leave the client", ("exit",), desktop="terminal")},
}
COMMANDS = {name: command for commands in CATEGORIES.values() for name, command in commands.items()}
CANONICAL = {alias: name for name, command in COMMANDS.items() for alias in (name, *command.aliases)}
REFERENCES = {
    "@diff": "Changes that are not staged",
    "@staged": "Changes that are staged",
    "@file:": "A file",
    "@folder:": "A folder",
    "@url:": "A web page",
    "@git:": "The latest commits",
}


def canonical(name: str) -> str:
    """The command that a name or an alias stands for, with or without its slash; empty if there is none."""
    return CANONICAL.get(name.lower().lstrip("/"), "")


def _pairs(commands: dict[str, Command]) -> list[list[str]]:
    return [[f"/{name}", command.description] for name, command in commands.items()]


def _resolve(call: MethodCall) -> Json:
    if not (name := canonical(call.optional_text("name"))):
        raise RpcError(4011, f"unknown command: {call.optional_text('name')[:100]}")
    category = next(category for category, commands in CATEGORIES.items() if name in commands)
    return {"canonical": name, "description": COMMANDS[name].description, "category": category}


def _complete_slash(call: MethodCall) -> Json:
    """An item's `text` replaces the input from `replace_from` on, so it has no slash."""
    text = str(call.params.get("text") or "").lower()
    if not text.startswith("/"):
        return {"items": []}
    name, space, typed = text[1:].partition(" ")
    if space:
        words = COMMANDS[canonical(name)].words if canonical(name) else ()
        found = [(word, word, "") for word in words if word.startswith(typed) and word != typed]
    else:
        found = [
            (f"{alias} " if alias == name else alias, f"/{alias}", COMMANDS[command].description)
            for alias, command in CANONICAL.items()
            if alias.startswith(name)
        ]
    items = [{"text": new, "display": shown, "meta": meta, "kind": "command"} for new, shown, meta in found]
    return {"items": items, "replace_from": text.rfind(" ") + 1 or 1}


@method("complete.path")
def complete_path(call: MethodCall) -> Json:
    """There are no files to offer, only the kinds of `@` reference and the profiles."""
    word, profiles = call.optional_text("word").lower(), call.gateway.home.profiles
    mentions = {f"@{name}": profile.description or "A profile" for name, profile in profiles.items()}
    offered = (REFERENCES if word == "@" else {}) | mentions
    found = [text for text in offered if word and text.startswith(word)]
    return {"items": [{"text": text, "display": text, "meta": offered[text]} for text in found]}


CATALOG = {
    "pairs": _pairs(COMMANDS),
    "sub": {f"/{name}": list(command.words) for name, command in COMMANDS.items() if command.words},
    "canon": {f"/{alias}": f"/{name}" for alias, name in CANONICAL.items()},
    "commands": {
        f"/{alias}": {"argument_mode": COMMANDS[name].argument, "desktop": COMMANDS[name].desktop}
        for alias, name in CANONICAL.items()
    },
    "categories": [{"name": name, "pairs": _pairs(commands)} for name, commands in CATEGORIES.items()],
    "skills": {},
    "skill_count": 0,
    "warning": "",
}
PLAIN_ANSWERS.update(
    {
        "commands.catalog": Answer(CATALOG),
        "command.resolve": Answer(_resolve),
        "complete.slash": Answer(_complete_slash),
    }
)
