"""Hermes finds the plugin, waits to be told to enable it, and loads it."""

from typing import Any

from ....engine.check import Blocked, Failed, Unsupported, check
from ....engine.omissions import leave_out
from ....engine.runner import evidence
from ..plugin_runs import PROVIDER, PROVIDER_KINDS, Loading, PluginRuns
from .declare import LOADER, by_name, for_each, listed


def require_loaded(loading: Loading, expected: str) -> None:
    """Fail with the loader's first error, if it has one."""
    for error in loading.errors.values():
        loading.require_reach()
        fix = "if the plugin's instructions say to install it, add it with --with" * (
            "No module named" in error
        )
        raise Failed(expected, error, cause=error, fix=fix)


@check("discovery.entry-point", source=LOADER)
async def found_by_entry_point(runs: PluginRuns) -> None:
    """Hermes finds the package by an entry point that names a module."""
    if not runs.homes.mode:
        raise Failed(
            "an entry point in the group hermes_agent.plugins, or a folder with plugin.yaml and __init__.py",
            f"{runs.subject.name} has neither",
            fix="add one; if users are to write a plugin around it, put that in the claims file as `shim`",
        )
    if runs.homes.mode != "entry-point":
        raise Unsupported("it is not loaded by an entry point")
    plugins = (await runs.idle()).loading.plugins
    for entry in runs.subject.entry_points:
        if ":" in entry.value and (await runs.best()).errors.get(entry.key) == "no register() function":
            raise Failed(
                "an entry point that names a module",
                f"{entry.key} = {entry.value}",
                fix=f"Hermes looks for `register` on what it names: write {entry.module}",
            )
        if not entry.path:
            raise Failed(
                "an entry point that names an installed module", f"there is no module {entry.module}"
            )
        if (source := plugins.get(entry.key, {}).get("source")) != "entrypoint":
            seen = f"the key belongs to a {source} plugin" if source else "Hermes does not list it"
            raise Failed(f"{entry.key} among Hermes's plugins", seen)
        evidence(f"{entry.key} = {entry.value}")


@check("discovery.directory", source=LOADER)
async def found_as_directory(runs: PluginRuns) -> None:
    """Hermes finds the plugin as a folder with plugin.yaml and __init__.py."""
    subject = runs.subject
    if subject.folder is None:
        raise Unsupported("it has no folder with a plugin.yaml")
    key, is_its_mode = subject.folder_key, runs.homes.mode in ("directory", "bundled")
    loading = (await runs.idle()).loading if is_its_mode else await runs.as_directory()
    if loading.plugins.get(key, {}).get("source") != ("bundled" if subject.bundled else "user"):
        raise Failed(
            f"{key} among Hermes's plugins",
            "Hermes does not list it",
            fix="the folder needs a plugin.yaml that is a YAML mapping with a `name`",
        )
    if not (subject.folder / "__init__.py").is_file():
        raise Failed("an __init__.py beside plugin.yaml", "there is none")
    if not is_its_mode and (await runs.best()).errors:
        leave_out("loading it from its folder", Blocked("it does not load from its package either"))
    elif not is_its_mode:
        require_loaded(loading, "it loads from its folder as it does from its package")
    evidence(f"listed as {key}")


async def _keys(runs: PluginRuns) -> dict[str, Any]:
    if not runs.homes.mode:
        raise Blocked("Hermes has no way to find the plugin")
    plugins = (await runs.idle()).loading.plugins
    keys = {key: plugins[key] for key in runs.homes.keys(runs.homes.mode) if key in plugins}
    if not keys:
        raise Blocked("Hermes does not list the plugin")
    return {key: item for key, item in keys.items() if item["kind"] not in PROVIDER_KINDS}


@for_each(_keys, "loading.opt-in", none=PROVIDER, source=LOADER)
async def opt_in(runs: PluginRuns, key: str, listing: dict[str, Any]) -> None:
    """None of it runs until `hermes plugins enable` accepts its key."""
    idle = await runs.idle()
    if runs.subject.bundled and listing["enabled"]:
        raise Unsupported("Hermes enables its own back ends and platforms")
    if listing["enabled"] or idle.loading.modules:
        seen = "it was loaded" if listing["enabled"] else f"{listed(idle.loading.modules)} was imported"
        raise Failed("nothing runs while it is not in plugins.enabled", seen, fix="look for a .pth file")
    if idle.refusals[key]:
        raise Failed(f"`hermes plugins enable {key}` succeeds", idle.refusals[key])


@for_each(_keys, "loading.register", none=PROVIDER, source=LOADER)
async def register_succeeds(runs: PluginRuns, key: str, _: Any) -> None:
    """The plugin imports, and its `register(ctx)` registers something and returns."""
    loading = await runs.best()
    if key in loading.errors:
        require_loaded(loading, "`register(ctx)` returns")
    kinds = {note["kind"] for note in loading.probe.noted("registered")}
    if not (kinds or runs.subject.gateway_hooks):
        loading.require_reach()
        raise Blocked("it registered nothing: it may want a program, or `env` or `config`", "--claims FILE")
    if others := sorted(kinds - {"tool", "hook", "skill"}):
        evidence(f"registered, and not exercised: {listed(others)}")
    hooks, tools = (listed(by_name(notes)) for notes in (loading.hooks, loading.tools))
    evidence(f"tools: {tools}; hooks: {hooks}; skills: {listed(loading.skills)}")
