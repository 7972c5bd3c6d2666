"""What is done with the plugin. Each run happens once, when a check first asks for it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ....contracts import InputError, Schema, sample
from ....contracts.sampling import smallest
from ...engine.check import Blocked, Excluded, NotRun
from ...engine.once import Once, once
from .homes import ADDRESS_NAME, KEY_NAME, PluginHome, PluginHomes, new_canary
from .process import Died, Note, Probe
from .stories import PROMPTS, SCRIPTS, StoryName

PROVIDER_KINDS = {"exclusive", "model-provider"}
PROVIDER = "it is a memory or model provider, which the plugin loader lists but does not run"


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
    sources: list[Note] = field(default_factory=list)  # what each callback reads and returns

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


def unreached(probes: Iterable[Probe], kind: str, name: str | None = None) -> Excluded | None:
    """Return why a piece of the plugin is not judged, if the guard refused it a connection."""
    notes = (note for probe in probes for note in probe.noted("refused", kind))
    refused = sorted({note["what"] for note in notes if name in (None, note["name"])})
    if connections := [what for what in refused if what.startswith("a connection")]:
        reason = f"hermes-testkit refused {', '.join(connections[:3])}, so only its error branch ran"
        return Excluded(reason, "--allow external")
    return None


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
        self.homes.placeholders.update(_needed_addresses(loading))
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
                loading.sources = await probe.ask("sources")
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
    async def story(self, kind: StoryName) -> Story:
        """Tell a story in a home of its own. The gateway's ends with `/new`: a shutdown ends no session."""
        loading = await self.loaded()
        keyed, settings = loading.keyed, self.homes.observing(hook["name"] for hook in loading.hooks)
        async with self.homes.home(self._mode()) as home:
            story = Story(home)
            if kind == "kanban":
                async with self.homes.probe("kanban", home, keyed=keyed, settings=settings) as probe:
                    story.probes.append(probe)
                    if await probe.become("kanban"):
                        story.trouble = f"the kanban board failed: {probe.last_words()}"
                return story
            home.model.script(PROMPTS[0], SCRIPTS[kind])
            if kind == "gateway":
                async with self.homes.probe("gateway", home, keyed=keyed, settings=settings) as probe:
                    story.probes.append(probe)
                    await probe.become("gateway", messages=[*PROMPTS[:2], "/new", PROMPTS[2], "/new"])
                    if not probe.noted("talked"):
                        story.trouble = f"the gateway ended early: {probe.last_words()}"
                return story
            for prompt in PROMPTS[: 2 if kind == "cli" else 1]:
                resume = ["--resume", story.sessions[0]] if story.sessions else []
                asked = len(story.requests)
                async with self.homes.probe("turn", home, keyed=keyed, settings=settings) as probe:
                    story.probes.append(probe)
                    code = await probe.become("hermes", arguments=["chat", "-Q", "-q", prompt, *resume])
                if (code and kind != "failure") or len(story.requests) == asked:
                    how = f"exited with code {code}" if code else "never called the model"
                    story.trouble = f"`hermes chat` {how}: {probe.last_words()}"
                    break
            return story

    async def told(self, kind: StoryName = "cli") -> Story:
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
            yield name, bool(entry.get("secret") or entry.get("password") or KEY_NAME.search(name))


def _made_up_arguments(schema: Any) -> Any:
    parameters = schema.get("parameters") if isinstance(schema, dict) else None
    if not isinstance(parameters, dict):
        return {}
    arguments = smallest(whole := Schema(parameters), "hermes-testkit")
    with suppress(InputError, AttributeError, LookupError, TypeError):  # the schema may be malformed
        for name in {str(problem.path[0]) for problem in whole.problems(arguments) if problem.path}:
            arguments[name] = sample(whole.child(name), optional=False, direction="request")
    return arguments


def _needed_addresses(keyless: Loading) -> Iterator[str]:
    """Yield the addresses for want of which a tool hid or the plugin registered nothing."""
    is_idle = keyless.errors or not keyless.probe.noted("registered")
    for asked in keyless.probe.noted("asked"):
        hides = asked["kind"] == "check_fn" and asked["name"] not in keyless.visible
        if (hides or is_idle) and ADDRESS_NAME.search(asked["variable"]):
            yield asked["variable"]
