"""Notes what the plugin registers, and what happens whenever Hermes runs its code."""

import functools
import inspect
import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any

from . import callback_source, guard, printing
from .channel import note, settings
from .ownership import owner

# Events are credited to a hook by where they stand in their file, so such hooks run one at a time.
_one_at_a_time = threading.RLock() if settings["events"] else nullcontext()
_callbacks: list[tuple[str, Any]] = []
_SCALARS = (str, int, float, bool)


def _events_size() -> int:
    return os.path.getsize(settings["events"]) if os.path.isfile(settings["events"]) else 0


def explain(error: BaseException) -> str:
    """Return an error with the place that raised it."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if last.filename == __file__ else f" ({os.path.basename(last.filename)}:{last.lineno})"
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def running(kind: str, name: str) -> Iterator[dict[str, Any]]:
    """Brackets the plugin's code with notes, so that a hang or a crash has a place too."""
    note("enter", kind=kind, name=name)
    output, written, refusals = printing.position(), _events_size(), len(guard.refused)
    outcome: dict[str, Any] = {}
    token = owner.set((kind, name))
    try:
        yield outcome
    except BaseException as error:
        outcome["error"] = explain(error)
        outcome["exits"] = not isinstance(error, Exception)
        raise
    finally:
        owner.reset(token)
        printed, events = printing.since(output), (written, _events_size())
        refused = guard.refused[refusals:]
        note("ran", kind=kind, name=name, printed=printed, events=events, refused=refused, **outcome)


def _watched(kind: str, name: str, function: Any) -> Any:
    """The same function to Hermes, which reads signatures and tells coroutines from plain functions."""

    async def finish(start: Callable[[], Any], deferred: bool = False) -> Any:
        with running(kind, name) as outcome:
            outcome["awaited"] = deferred
            outcome["result"] = result = await start()
            outcome["type"] = type(result).__name__
            return result

    async def awaited(*args: Any, **keywords: Any) -> Any:
        return await finish(lambda: function(*args, **keywords))

    def called(*args: Any, **keywords: Any) -> Any:
        with _one_at_a_time, running(kind, name) as outcome:
            result = function(*args, **keywords)
            if inspect.iscoroutine(result):  # its work is still to come, and gets a note of its own
                outcome["deferred"] = True
                return finish(lambda: result, deferred=True)
            outcome["result"], outcome["type"] = result, type(result).__name__
            return result

    if not callable(function):
        return function
    return functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else called)


def _shape(function: Any, positional: int = 0) -> dict[str, Any]:
    """Describe a signature, and that of the function behind a decorator which only passes the call on."""
    inner = callback_source.behind_decorators(function, positional)
    shape = _own_shape(function) | {"shows_inner": hasattr(function, "__wrapped__")}
    return shape if inner is function else shape | {"inner": _own_shape(inner)}


def _own_shape(function: Any) -> dict[str, Any]:
    shape = {"callable": callable(function), "coroutine": inspect.iscoroutinefunction(function)}
    with suppress(TypeError, ValueError):
        items = inspect.signature(function, follow_wrapped=False).parameters.values()
        shape |= {
            "parameters": [(item.name, item.kind.name, item.default is item.empty) for item in items],
            "scalars": [
                item.name
                for item in items
                if any(item.annotation is kind or item.annotation == kind.__name__ for kind in _SCALARS)
            ],
        }
    return shape


def _is_checked(manifest: Any) -> bool:
    return (manifest.key or manifest.name) in settings["keys"]


def _tool(context: Any, given: dict[str, Any]) -> None:
    name, required = str(given["name"]), given.get("requires_env") or []
    note(
        "tool",
        name=name,
        toolset=str(given["toolset"]),
        schema=given["schema"],
        requires_env=[required] if isinstance(required, str) else list(required),
        is_async=bool(given.get("is_async")),
        override=bool(given.get("override")),
        handler=_shape(given["handler"], 1),
    )
    given["handler"] = _watched("tool", name, given["handler"])
    given["check_fn"] = _watched("check_fn", name, given.get("check_fn"))


def _hook(context: Any, given: dict[str, Any]) -> None:
    name = str(given["hook_name"])
    note("hook", name=name, callback=_shape(given["callback"]))
    _callbacks.append((name, given["callback"]))
    given["callback"] = _watched("hook", name, given["callback"])


def sources() -> list[dict[str, Any]]:
    """Return what the source of each registered callback reads and returns."""
    return [{"name": name, **callback_source.describe(callback)} for name, callback in _callbacks]


def _skill(context: Any, given: dict[str, Any]) -> None:
    note("skill", name=f"{context.manifest.name}:{given['name']}")


def _command(context: Any, given: dict[str, Any]) -> None:
    note("command", name=str(given["name"]), handler=_shape(given["handler"], 1))


def _intercept(
    context_class: type, method: str, record: Callable[[Any, dict[str, Any]], None] | None
) -> None:
    """Note each use of a method. `record` also sees the arguments, and may replace them."""
    original = getattr(context_class, method)

    @functools.wraps(original)
    def register(self: Any, *args: Any, **keywords: Any) -> Any:
        if not _is_checked(self.manifest):
            return original(self, *args, **keywords)
        note("registered", kind=method.removeprefix("register_"))
        if record is None:
            return original(self, *args, **keywords)
        call = inspect.signature(original).bind(self, *args, **keywords)
        record(self, call.arguments)
        try:
            return original(**call.arguments)
        except Exception as error:  # which the plugin may swallow
            note(
                "rejected",
                kind=method,
                name=call.arguments.get("name"),
                error=f"{type(error).__name__}: {error}",
            )
            raise

    setattr(context_class, method, register)


def install() -> None:
    """Record each registration that the plugin makes."""
    plugins = import_module("hermes_cli.plugins")
    records = {
        "register_tool": _tool,
        "register_hook": _hook,
        "register_skill": _skill,
        "register_command": _command,
    }
    for method in dir(plugins.PluginContext):
        if method.startswith("register_"):
            _intercept(plugins.PluginContext, method, records.get(method))
    load, scan = plugins.PluginManager._load_plugin, plugins.PluginManager._scan_entry_points

    def load_plugin(self: Any, manifest: Any) -> None:
        key = manifest.key or manifest.name
        with running("load", key) if _is_checked(manifest) else nullcontext():
            load(self, manifest)

    def scan_entry_points(self: Any) -> list[Any]:
        return [found for found in scan(self) if found.name not in settings["hidden_entry_points"]]

    plugins.PluginManager._load_plugin = load_plugin
    plugins.PluginManager._scan_entry_points = scan_entry_points


def install_in_gateway() -> None:
    """Record the gateway's own hooks too."""
    registry = import_module("gateway.hooks").HookRegistry
    resolve = registry._resolve_handlers

    def resolve_handlers(self: Any, event: str) -> list[Any]:
        note("fired", name=event)
        return [_watched("hook", event, handler) for handler in resolve(self, event)]

    registry._resolve_handlers = resolve_handlers
