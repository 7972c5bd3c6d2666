"""The plugin's tools and skills."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jsonschema_rs

from .....contracts import parse_json
from ....engine.check import SHOULD, Blocked, Failed, Unsupported
from ....safety.fields import dig
from ..keywords import TOOL_KEYWORDS
from ..plugin_runs import Loading, PluginRuns, require_reach, required_variables, unreached
from ..process import Note
from .declare import LOADER, REGISTRY, by_name, for_each, listed
from .signatures import callable_mismatch

_NO_TOOLS = "it registers no tool"
_WHOLE = ("args", "arguments", "params", "parameters", "input", "payload", "data", "request")
_TYPE_ERRORS = ("TypeError", "AttributeError")


async def _tools(runs: PluginRuns) -> dict[str, list[Note]]:
    """What it tried to register, even if it failed later on."""
    return by_name((await runs.best()).tools or (await runs.loaded()).tools)


def schema_problems(name: str, schema: Any) -> Iterator[str]:
    """Yield what would keep a model from using a tool."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        yield "model APIs take only names of 1 to 64 letters, digits, _ and -"
    if not isinstance(schema, dict):
        yield f"it is not a JSON object: {schema!s:.200}"
    elif "parameters" not in schema:
        for key in schema.keys() & {"function", "input_schema", "inputSchema", "properties"}:
            yield f"it has `{key}` where Hermes reads `parameters`, so the model sees no arguments"
    elif not isinstance(parameters := schema["parameters"], dict):
        yield "`parameters` is not an object"
    else:
        try:
            jsonschema_rs.meta.validate({key: item for key, item in parameters.items() if key != "$schema"})
        except jsonschema_rs.ValidationError as error:
            yield f"{'.'.join(map(str, ['parameters', *error.instance_path]))}: {error.message}"
            return
        if parameters.get("type", "object") != "object":
            yield f"`parameters` has the type {parameters['type']}, not object"
        described = parameters.get("properties")
        if described is not None and (unknown := set(parameters.get("required", ())) - described.keys()):
            yield f"`required` names {listed(sorted(unknown))}, which `properties` lacks"


@for_each(_tools, "tools.schema", none=_NO_TOOLS, source="JSON Schema 2020-12; OpenAI API: function tools")
async def schemas_are_valid(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """Each tool has a usable name, and `parameters` that are a JSON Schema of an object."""
    for problem in schema_problems(name, tools[-1]["schema"]):
        raise Failed("a valid tool schema", problem)


@for_each(_tools, "tools.described", none=_NO_TOOLS, level=SHOULD, source=REGISTRY)
async def schemas_are_described(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """Each tool's schema has a description, which is all that the model is told of it."""
    if (
        not isinstance(schema := tools[-1]["schema"], dict)
        or not str(schema.get("description") or "").strip()
    ):
        raise Failed(
            "a `description` in the schema", "there is none", fix="`description=` is not sent to models"
        )


@for_each(_tools, "tools.unshadowed", none=_NO_TOOLS, source=REGISTRY)
async def no_name_is_taken(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """No tool takes the name of a built-in one, or of another of its own."""
    if runs.subject.bundled and any((await runs.idle()).loading.probe.noted("tool")):
        raise Unsupported("its tools are among the built-in ones")
    permitted = tools[-1]["override"] and not (await runs.best()).errors
    if name in (await runs.idle()).facts["tools"] and not permitted:
        fix = "rename it; an override needs override=True, and allow_tool_override in the claims' config"
        raise Failed("a name that Hermes does not use", f"{name} is a built-in tool", fix=fix)
    if len(tools) > 1:
        raise Failed("each name is registered once", f"{name} is registered {len(tools)} times")


async def _keyed_tools(runs: PluginRuns) -> dict[str, list[str]]:
    """Each tool that needs a key, with the key's names."""

    def secrets(entries: Any) -> list[str]:
        return [name for name, secret in required_variables(entries) if secret]

    tools, visible = (await runs.loaded()).tools, (await runs.keyless()).visible
    own = {tool["name"]: names for tool in tools if (names := secrets(tool["requires_env"]))}
    for asked in (await runs.keyless()).probe.noted("asked", "check_fn"):
        if asked["name"] not in visible and not runs.claims.secrets and secrets([asked["variable"]]):
            own.setdefault(asked["name"], [asked["variable"]])
    if own or not (shared := runs.claims.secrets or secrets(runs.subject.manifest.get("requires_env"))):
        return own
    # A key of the whole plugin's need not be for every tool: it is enough that some are hidden.
    hidden = [tool for tool in tools if tool["name"] not in visible]
    return {tool["name"]: shared for tool in hidden or tools}


@for_each(
    _keyed_tools, "tools.hidden-without-key", none="it has no tool that requires a key", source=REGISTRY
)
async def hidden_without_key(runs: PluginRuns, name: str, keys: list[str]) -> None:
    """A tool that requires a key is not offered to the model without it."""
    if name in (await runs.keyless()).visible:
        raise Failed(
            f"it is hidden without {listed(keys)}",
            "it is offered to the model",
            fix="pass a check_fn: Hermes does not enforce requires_env",
        )


def _trial(loading: Loading, name: str) -> Note:
    """Return how the call with made-up arguments ended; nothing if there was none."""
    runs = by_name(loading.probe.noted("ran", "tool")).get(name, [{}])
    return next((ran for ran in runs if ran.get("awaited")), runs[0])


@for_each(_tools, "tools.handler", none=_NO_TOOLS, source=REGISTRY)
async def handlers_fit(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """A handler takes the arguments and Hermes's keywords, and is async only if it says so."""
    handler, is_async = tools[-1]["handler"], tools[-1]["is_async"]
    if problem := callable_mismatch(handler, TOOL_KEYWORDS, positional=True):
        raise Failed("`handler(args, **kwargs)`", problem)
    if handler["coroutine"] and not is_async:
        raise Failed("is_async=True for an async handler", "it is registered as a plain function")
    ran = _trial(await runs.best(), name)
    if ran.get("deferred") and not is_async:
        raise Failed(
            "is_async=True for an async handler",
            "it returns a coroutine, and is registered as a plain function",
        )
    inner = handler["inner"] if "parameters" in handler.get("inner", {}) else handler
    first, fields = inner["parameters"][0][0], dig(tools[-1]["schema"], "parameters", "properties")
    # A name alone proves nothing: a tool may well have an argument called `args`.
    mistakes_it = first in inner["scalars"] or (
        first not in _WHOLE and ran.get("error", "").startswith(_TYPE_ERRORS)
    )
    if isinstance(fields, dict) and first in fields and mistakes_it:
        raise Failed(
            "`handler(args, **kwargs)`",
            f"it takes `{first}` for that argument, and gets the dictionary of all arguments there",
            cause="arguments as parameters",
            fix=f'read args["{first}"]',
        )


@for_each(_tools, "tools.result", none=_NO_TOOLS, source=REGISTRY)
async def results_are_text(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """A handler, called with made-up arguments, returns a string."""
    loading = await runs.loaded()
    ran = _trial(loading, name)
    if ran.get("exits"):
        raise Failed("a string", f"it raised {ran['error']}, which ends Hermes")
    if name not in loading.results and loading.probe.death:
        raise Blocked(loading.probe.death)
    if name not in loading.results or "result" not in ran:
        why = "it is hidden, or made-up arguments gave no result"
        if "error" in ran:
            why = f"with made-up arguments, {name} raised {ran['error']:.200}"
        raise unreached([loading.probe], "tool", name) or Unsupported(f"{why}; add a call to a claims file")
    result = as_json(loading.results[name])
    if isinstance(result, dict) and result.get("error_type") == "tool_result_contract":
        raise Failed("a string", f"it returned {result.get('result_type')}", fix="return json.dumps(result)")
    if why := unreached([loading.probe], "tool", name):
        raise why


@for_each(_tools, "tools.timely", none=_NO_TOOLS, level=SHOULD, source=REGISTRY)
async def tools_return_in_time(runs: PluginRuns, name: str, tools: list[Note]) -> None:
    """A handler, called with made-up arguments, ends within the timeout."""
    loading = await runs.loaded()
    calls = by_name(loading.probe.noted("ran", "tool")).get(name)
    if calls and (name in loading.results or calls[0].get("exits")):
        return
    if loading.probe.death:
        raise Blocked(loading.probe.death)
    if name in loading.results or name not in by_name(loading.probe.noted("enter", "tool")):
        raise Unsupported("it is hidden, or could not be called")
    require_reach([note["what"] for note in loading.probe.noted("refused", "tool") if note["name"] == name])
    raise Failed(
        f"a result within {runs.homes.timeout:g} s", "it hung", fix="if it is only slow, raise --timeout"
    )


async def _skills(runs: PluginRuns) -> dict[str, Any]:
    loading = await runs.loaded()
    if len(loading.skills) < len(by_name(loading.probe.noted("skill"))):
        raise Blocked(loading.probe.death)
    return loading.skills


@for_each(_skills, "skills.load", none="it registers no skill", source=LOADER)
async def skills_load(runs: PluginRuns, name: str, viewed: Any) -> None:
    """Hermes's `skill_view` returns each skill."""
    if not isinstance(view := as_json(viewed), dict) or not view.get("success"):
        for note in (await runs.loaded()).probe.noted("rejected", "register_skill"):
            if name.endswith(f":{note['name']}"):
                raise Failed(
                    "its text", f"register_skill raised {note['error']}", fix="pass the Path of a SKILL.md"
                )
        raise Failed("its text", str(view.get("error") if isinstance(view, dict) else view))
    # Hermes puts a line of its own before the text.
    if not re.sub(r"\A\[Bundle context:.*?\]\n", "", str(view.get("content") or ""), flags=re.DOTALL).strip():
        raise Failed("its text", "it is empty")


def as_json(result: Any) -> Any:
    """A tool's result, parsed if it is JSON."""
    with suppress(ValueError):
        return parse_json(result) if isinstance(result, str) else result
    return result
