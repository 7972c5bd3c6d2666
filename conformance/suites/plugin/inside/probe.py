"""The process in which Hermes and the plugin run. It does what hermes-testkit asks, a line at a time."""

import json
import os
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any
from unittest.mock import patch

from . import guard, observer, ownership, printing, recorder, variables
from .channel import commands, note, redirect, settings

SHORT_SOCKET_TIMEOUT = 0.5


def load() -> dict[str, Any]:
    """Run Hermes's loader, and return its listing and the plugin's imported modules."""
    import_module("hermes_cli.env_loader").load_hermes_dotenv()
    plugins = import_module("hermes_cli.plugins")
    plugins.discover_plugins()
    return {
        "plugins": plugins.get_plugin_manager().list_plugins(),
        "modules": [name for name in settings["modules"] if sys.modules.get(name)],
    }


def facts() -> dict[str, Any]:
    """What this Hermes has built in, and how it calls a hook: found by trying, since releases differ."""
    plugins = import_module("hermes_cli.plugins")
    import_module("model_tools")

    async def coroutine(**_: Any) -> str:
        return "awaits"

    manager = plugins.get_plugin_manager()
    manager._hooks["trial"] = [coroutine, lambda: "filters"]
    with warnings.catch_warnings(action="ignore"):
        habits = [result for result in manager.invoke_hook("trial", extra=1) if isinstance(result, str)]
    return {
        "version": import_module("hermes_cli").__version__,
        "hooks": sorted(plugins.VALID_HOOKS),
        "tools": import_module("tools.registry").registry.get_all_tool_names(),
        "awaits": "awaits" in habits,
        "filters": "filters" in habits,
        "modifies": hasattr(getattr(plugins, "_PreToolCallDirective", None), "modified_args"),
    }


def enable(key: str) -> str:
    """What `hermes plugins enable` does; the reason, if it refuses."""
    try:
        import_module("hermes_cli.plugins_cmd").cmd_enable(key, allow_tool_override=False)
    except SystemExit as refusal:
        return f"it exits with {refusal.code}"
    return ""


def visible(names: list[str]) -> list[str]:
    """Return which of these tools Hermes would offer to the model."""
    definitions = import_module("tools.registry").registry.get_definitions(set(names), quiet=True)
    return [definition["function"]["name"] for definition in definitions]


def skill(name: str) -> Any:
    """Return what `skill_view` gives for a skill."""
    return import_module("tools.skills_tool").skill_view(name)


def call(tool: str, arguments: dict[str, Any], impatient: bool = False) -> Any:
    """`impatient` shortens the plugin's socket timeouts, to spare the wait for an upstream that hangs."""
    handle = import_module("model_tools").handle_function_call
    with ExitStack() as restore:
        if impatient:
            original = socket.socket.settimeout

            def settimeout(self: socket.socket, seconds: float | None, /) -> None:
                original(self, seconds and min(seconds, SHORT_SOCKET_TIMEOUT))

            restore.callback(setattr, socket.socket, "settimeout", original)
            socket.socket.settimeout = settimeout
        return handle(tool, arguments, task_id="task", session_id="session")


def intercept(tool: str, arguments: dict[str, Any], returns: Any, impatient: bool) -> dict[str, Any]:
    """Send a call through Hermes and the plugin's hooks to a stand-in, so that no tool really runs."""
    reached: list[Any] = []

    def stand_in(name: str, given: Any, **_: Any) -> str:
        reached.append(given)
        if name != "terminal" or not isinstance(returns, str):
            return returns if isinstance(returns, str) else json.dumps(returns)
        # The terminal tool fires this hook itself.
        results = import_module("hermes_cli.plugins").invoke_hook(
            "transform_terminal_output",
            command=given.get("command", ""),
            output=returns,
            returncode=0,
            task_id="task",
            env_type="local",
        )
        output = next((result for result in results if isinstance(result, str)), returns)
        return json.dumps({"output": output, "exit_code": 0, "error": None})

    with (
        patch.object(import_module("tools.registry").registry, "dispatch", stand_in),
        # Hermes turns these away outside a turn, which would look like a block.
        patch.object(import_module("model_tools"), "_AGENT_LOOP_TOOLS", set()),
    ):
        return {"result": call(tool, arguments, impatient), "blocked": not reached}


def try_out(calls: dict[str, dict[str, Any]], seconds: float) -> dict[str, Any]:
    """Call tools with made-up arguments, where they can change nothing. Those that take longer are left."""
    import_module("model_tools")
    dispatch = import_module("tools.registry").registry.dispatch
    guard.confined.set()
    results: dict[str, Any] = {}

    def attempt(tool: str) -> None:
        results[tool] = dispatch(tool, calls[tool], task_id="task", session_id="session", user_task=None)

    for tool in calls:
        thread = threading.Thread(target=attempt, args=(tool,), daemon=True)
        thread.start()
        thread.join(seconds)
    return dict(results)


def hermes(arguments: list[str]) -> None:
    """Become the `hermes` command."""
    sys.argv = ["hermes", *arguments]
    # Hermes then waits for a subagent, which the end of the process would otherwise cut short.
    patch("gateway.session_context.async_delivery_supported", lambda: False, create=True).start()
    sys.exit(import_module("hermes_cli.main").main())


def kanban() -> None:
    """Take one card of a kanban board to done and one to blocked, and end the process."""
    load()
    board = import_module("hermes_cli.kanban_db")
    connection = board.connect()
    for finish, words in ((board.complete_task, "summary"), (board.block_task, "reason")):
        card = board.create_task(connection, title="Say hello")
        board.assign_task(connection, card, "default")
        board.claim_task(connection, card)
        finish(connection, card, **{words: "That is all."})
    board.dispatch_once(connection, dry_run=True)
    _end()


def gateway(messages: list[str]) -> None:
    """Run Hermes's messaging gateway, and send it these messages."""
    observer.messages += messages
    recorder.install_in_gateway()
    sys.argv = ["gateway"]
    import_module("gateway.run").main()


_ACTIONS: dict[str, Callable[..., Any]] = {
    action.__name__: action
    for action in (
        *(load, facts, enable, visible, skill, recorder.sources),
        *(call, intercept, try_out, hermes, kanban, gateway),
    )
}


def main() -> None:
    """Set up the process, and carry out each command."""
    redirect()
    printing.install()
    guard.install()
    ownership.install()
    variables.install()
    blocked: dict[str, Any] = dict.fromkeys(settings["without_modules"])
    sys.modules.update(blocked)
    recorder.install()
    for command in commands():
        note("reply", value=_ACTIONS[command.pop("do")](**command))
    _end()


def _end() -> None:
    """Exit. The plugin's threads need not end, but what it prints and logs must be seen."""
    import_module("atexit")._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
