"""The process in which Hermes and the plugin run. It does what hermes-testkit asks, a line at a time."""

import os
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from . import guard, observer, recorder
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
    sys.exit(import_module("hermes_cli.main").main())


def gateway(messages: list[str]) -> None:
    """Run Hermes's messaging gateway, and send it these messages."""
    observer.messages += messages
    recorder.install_in_gateway()
    sys.argv = ["gateway"]
    import_module("gateway.run").main()


_ACTIONS: dict[str, Callable[..., Any]] = {
    action.__name__: action
    for action in (load, facts, enable, visible, skill, call, try_out, hermes, gateway)
}


def main() -> None:
    """Set up the process, and carry out each command."""
    redirect()
    guard.install()
    blocked: dict[str, Any] = dict.fromkeys(settings["without_modules"])
    sys.modules.update(blocked)
    recorder.install()
    for command in commands():
        note("reply", value=_ACTIONS[command.pop("do")](**command))
    # The plugin's threads need not end, but what it prints and logs must be seen.
    import_module("atexit")._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
