"""What is done with the plugin. Each run happens once, when a check first asks for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....contracts import Schema
from ....contracts.sampling import smallest
from ...engine.check import Blocked, Excluded, NotRun
from ...engine.once import Once, once
from .homes import PluginHome, PluginHomes, new_canary
from .process import Died, Note, Probe

PROVIDER_KINDS = {"exclusive", "model-provider"}
PROVIDER = "it is a memory or model provider, which the plugin loader lists but does not run"
PROMPTS = ("Which skills are there?", "And what about now?", "Start afresh, please.")
# Built-in tools that change nothing and start no shell: one call that succeeds, and one that fails.
SCRIPT = [{"tool": "skills_list"}, {"tool": "skill_view", "arguments": {"name": "no-such-skill"}}, "Done."]

_SECRET = re.compile(r"(?<!PUBLIC)_(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SECRET_IN_CODE = re.compile(rb"""["']([A-Z][A-Z0-9_]*_(?:API_?KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD))["']""")
# Hermes itself reads and stores these, so a canary in them would say nothing about the plugin.
_HERMES_OWN = (
    "HERMES_",
    "OPENAI_",
    "OPENROUTER_",
    "ANTHROPIC_",
    "GITHUB_",
    "GH_",
    "TELEGRAM_",
    "DISCORD_",
    "SLACK_",
)


@dataclass
class Loading:
    """One run of the loader."""

    probe: Probe
    keys: list[str]
    keyed: bool = True
    plugins: dict[str, Note] = field(default_factory=dict)  # Hermes's own listing
    modules: list[str] = field(default_factory=list)  # those of the plugin's that were imported
    visible: list[str] = field(default_factory=list)
    skills: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def tools(self) -> list[Note]:
        return self.probe.noted("tool")

    @property
    def hooks(self) -> list[Note]:
        return self.probe.noted("hook")

    @property
    def errors(self) -> dict[str, str]:
        listed = {key: self.plugins.get(key, {"error": "Hermes does not list it"}) for key in self.keys}
        return {
            key: item["error"] or "an error with no message"
            for key, item in listed.items()
            if not item.get("enabled")
        }

    def require_reach(self) -> None:
        """Block the check if loading failed for want of the network: too little was shown for exit 0."""
        for ran in self.probe.noted("ran", "load"):
            require_reach(ran["refused"], Blocked)


@dataclass
class Idle:
    """Hermes with the plugin in place but not enabled."""

    loading: Loading
    facts: Note
    refusals: dict[str, str]  # of `hermes plugins enable`


@dataclass
class Story:
    """The scripted turns of one story, and what was seen of them."""

    home: PluginHome
    probes: list[Probe] = field(default_factory=list)
    trouble: str = ""

    def noted(self, note: str, kind: str | None = None) -> list[Note]:
        return [item for probe in self.probes for item in probe.noted(note, kind)]

    @property
    def sessions(self) -> list[str]:
        return list(dict.fromkeys(n["session"] for n in self.noted("fired") if n["name"] == "pre_llm_call"))

    @property
    def requests(self) -> list[Note]:
        """What the agent sent to the model, side jobs apart."""
        return [request for request in self.home.model.requests if request.get("tools")]


def require_reach(refused: list[str], ending: type[NotRun] = Excluded) -> None:
    """End the check without a verdict if the guard refused the failed code a connection."""
    for what in refused:
        if what.startswith("a connection"):
            raise ending(f"it failed after hermes-testkit refused {what}", "--allow external")


async def load(probe: Probe, keys: list[str], keyed: bool = True) -> Loading:
    """Have a probe run Hermes's plugin loader."""
    found = await probe.ask("load")
    return Loading(probe, keys, keyed, {item["key"]: item for item in found["plugins"]}, found["modules"])


class PluginRuns:
    """What each plugin check is given."""

    def __init__(self, homes: PluginHomes) -> None:
        self.homes, self.subject, self.claims = homes, homes.subject, homes.claims
        self.shared = Once()

    async def close(self) -> None:
        await self.shared.close()

    def _mode(self) -> str:
        if not self.homes.mode:
            raise Blocked("Hermes has no way to find the plugin")
        return self.homes.mode

    @once
    async def idle(self) -> Idle:
        async with (
            self.homes.home(self.homes.mode, enabled=False) as home,
            self.homes.probe("not enabled", home, keyed=False) as probe,
        ):
            loading = await load(probe, home.keys)
            facts = await probe.ask("facts")
            return Idle(loading, facts, {key: await probe.ask("enable", key=key) for key in home.keys})

    @once
    async def keyless(self) -> Loading:
        """Enabled, without its keys. This tells which keys it wants."""
        async with (
            self.homes.home(self._mode()) as home,
            self.homes.probe("no key", home, keyed=False) as probe,
        ):
            loading = await load(probe, home.keys, keyed=False)
            loading.visible = await probe.ask("visible", names=[tool["name"] for tool in loading.tools])
        declared = [
            self.subject.manifest.get("requires_env"),
            *(tool["requires_env"] for tool in loading.tools),
        ]
        for name, secret in (item for entries in declared for item in required_variables(entries)):
            if secret:
                self.homes.canaries.setdefault(name, new_canary())
            else:
                self.homes.placeholders.add(name)
        for name in _secrets_in_code(self.subject.files):
            self.homes.canaries.setdefault(name, new_canary())
        return loading

    @once
    async def exercised(self, keyed: bool) -> Loading:
        """Enabled, with a canary for each key if `keyed`; its skills are read and its tools tried out."""
        await self.keyless()
        builtin = (await self.idle()).facts["tools"]
        async with (
            self.homes.home(self._mode()) as home,
            self.homes.probe("tools", home, keyed=keyed) as probe,
        ):
            loading = await load(probe, home.keys, keyed)
            with suppress(Died):
                loading.visible = await probe.ask("visible", names=[tool["name"] for tool in loading.tools])
                for skill in probe.noted("skill"):
                    loading.skills[skill["name"]] = await probe.ask("skill", name=skill["name"])
                calls = {
                    tool["name"]: _made_up_arguments(tool["schema"])
                    for tool in loading.tools
                    if tool["name"] in loading.visible and tool["name"] not in builtin
                }
                if calls:
                    seconds = self.homes.timeout
                    longer = seconds * len(calls)
                    loading.results = await probe.ask("try_out", longer=longer, calls=calls, seconds=seconds)
            return loading

    async def best(self) -> Loading:
        """The loading with keys, unless only the one without them worked: a made-up key may be refused."""
        keyless, keyed = await self.keyless(), await self.exercised(True)
        return await self.exercised(False) if keyed.errors and not keyless.errors else keyed

    async def loaded(self) -> Loading:
        """The best loading, for checks that need the plugin to be running."""
        loading = await self.best()
        kinds = {loading.plugins.get(key, {}).get("kind") for key in loading.keys}
        if kinds and kinds <= PROVIDER_KINDS:
            raise Blocked(PROVIDER)
        if loading.errors:
            loading.require_reach()
            raise Blocked("the plugin did not load")
        return loading

    async def own_tools(self) -> list[str]:
        """The tools that are safe to call: under a built-in's name, the built-in might answer."""
        builtin = [] if self.subject.bundled else (await self.idle()).facts["tools"]
        tools = (await self.loaded()).tools
        return [tool["name"] for tool in tools if tool["override"] or tool["name"] not in builtin]

    @once
    async def as_directory(self) -> Loading:
        """A pip package's folder, copied into the home as a user would."""
        await self.keyless()
        entries = self.subject.entry_points
        settings = {"hidden_entry_points": [entry.key for entry in entries]}
        if "directory" in self.claims.modes:  # then it must do without its pip package
            settings["without_modules"] = [entry.module.partition(".")[0] for entry in entries]
        async with (
            self.homes.home("directory") as home,
            self.homes.probe("as a directory", home, settings=settings) as probe,
        ):
            return await load(probe, home.keys)

    @once
    async def story(self, kind: str) -> Story:
        """`cli`: a turn with two tool calls, then one more in the resumed session.

        `gateway`: the same two turns, `/new`, one more turn, and `/new` again: a shutdown ends no session.
        """
        keyed, settings = (await self.loaded()).keyed, self.homes.observing()
        async with self.homes.home(self._mode()) as home:
            story = Story(home)
            home.model.script(PROMPTS[0], SCRIPT)
            if kind == "gateway":
                async with self.homes.probe("gateway", home, keyed=keyed, settings=settings) as probe:
                    story.probes.append(probe)
                    await probe.become("gateway", messages=[*PROMPTS[:2], "/new", PROMPTS[2], "/new"])
                    if not probe.noted("talked"):
                        story.trouble = f"the gateway ended early: {probe.last_words()}"
                return story
            for prompt in PROMPTS[:2]:
                resume = ["--resume", story.sessions[0]] if story.sessions else []
                asked = len(story.requests)
                async with self.homes.probe("turn", home, keyed=keyed, settings=settings) as probe:
                    story.probes.append(probe)
                    code = await probe.become("hermes", arguments=["chat", "-Q", "-q", prompt, *resume])
                if code or len(story.requests) == asked:
                    how = f"exited with code {code}" if code else "never called the model"
                    story.trouble = f"`hermes chat` {how}: {probe.last_words()}"
                    break
            return story

    async def told(self, kind: str = "cli") -> Story:
        """A story that reached its end."""
        if (story := await self.story(kind)).trouble:
            raise Blocked(story.trouble)
        return story


def required_variables(entries: Any) -> Iterator[tuple[str, bool]]:
    """The names in a `requires_env`, and whether each is a secret."""
    for entry in entries if isinstance(entries, list) else []:
        entry = entry if isinstance(entry, dict) else {"name": entry}
        name = str(entry.get("name"))
        if name.isidentifier() and not entry.get("optional") and entry.get("required") is not False:
            yield name, bool(entry.get("secret") or entry.get("password") or _SECRET.search(name))


def _made_up_arguments(schema: Any) -> Any:
    parameters = schema.get("parameters") if isinstance(schema, dict) else None
    return smallest(Schema(parameters), "hermes-testkit") if isinstance(parameters, dict) else {}


def _secrets_in_code(files: list[Path]) -> list[str]:
    code = (file.read_bytes() for file in files if file.suffix == ".py" and file.is_file())
    names = {name.decode() for text in code for name in _SECRET_IN_CODE.findall(text)}
    return sorted(name for name in names if not name.startswith(_HERMES_OWN))
