"""Throwaway homes, and the processes that run in them."""

import asyncio
import itertools
import json
import os
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...doubles.model import ModelDouble, serve_model
from ...doubles.upstream import UpstreamRequest, UpstreamStub
from .claims import Claims, filled, text_of
from .environment import cache_folder, system_variables
from .keywords import KEYWORDS
from .process import Died, Probe
from .subject import Subject, copy_folder

OBSERVER = "hermes-testkit-observer"
KEY_NAME = re.compile(r"(?i)(?<!PUBLIC)_(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT|CREDENTIAL|BEARER)$")
ADDRESS_NAME = re.compile("(URL|ENDPOINT|API_BASE)$")
MAX_PROCESSES = min(4, os.cpu_count() or 1)


@dataclass
class PluginHome:
    """A user's home with Hermes's inside it, and the doubles that its processes may call."""

    path: Path
    model: ModelDouble
    upstream: UpstreamStub
    values: dict[str, Any]  # for the placeholders of the claims
    keys: list[str] = field(default_factory=list)  # the plugins under test in it
    events: Path | None = None

    @property
    def hermes(self) -> Path:
        return self.path / ".hermes"

    def add_plugin(self, key: str, code: str) -> None:
        folder = self.hermes / "plugins" / key.replace("/", "-")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plugin.yaml").write_text(json.dumps({"name": key}))
        (folder / "__init__.py").write_text(code, "utf-8")


class PluginHomes:
    """Makes the homes and processes of a run, and keeps them for the checks that come last."""

    def __init__(
        self, subject: Subject, claims: Claims, scratch: Path, timeout: float, external: bool
    ) -> None:
        self.subject, self.claims, self.scratch = subject, claims, scratch
        self.timeout, self.external = timeout, external
        self.canaries = {name: new_canary() for name in claims.secrets}  # of the declared keys
        self._canary_seed = new_canary()
        self.placeholders: set[str] = set()  # variables that it requires and that are not secret
        self.probes: list[Probe] = []
        self.made: list[PluginHome] = []
        self.bytecode = cache_folder() / "bytecode"
        self._numbers = itertools.count(1)
        self._slots = asyncio.Semaphore(MAX_PROCESSES)

    @property
    def mode(self) -> str:
        """How the plugin is loaded, unless a check says otherwise; empty if there is no way."""
        if self.claims.shim:
            return "shim"
        if self.subject.bundled:
            return "bundled"
        return "entry-point" if self.subject.entry_points else "directory" if self.subject.folder else ""

    @property
    def received(self) -> list[UpstreamRequest]:
        return [request for home in self.made for request in home.upstream.received]

    @property
    def all_canaries(self) -> dict[str, str]:
        """The canaries of the declared keys, and of those that the plugin asked for as it ran."""
        asked = (note for probe in self.probes for note in probe.noted("asked"))
        return {note["variable"]: note["canary"] for note in asked if note["canary"]} | self.canaries

    def keys(self, mode: str) -> list[str]:
        if mode == "entry-point":
            return [entry.key for entry in self.subject.entry_points]
        if mode == "shim":
            return [self.claims.key or self.subject.name]
        return [self.subject.folder_key] if mode else []

    @asynccontextmanager
    async def home(
        self, mode: str, *, enabled: bool = True, keys: Sequence[str] = ()
    ) -> AsyncIterator[PluginHome]:
        folder = self.scratch / "homes" / str(next(self._numbers))
        path = folder / "home"
        for name in (".hermes/plugins", "tmp"):
            (path / name).mkdir(parents=True)
        bodies = folder / "upstream.jsonl"
        async with serve_model() as model, UpstreamStub(bodies) as upstream:
            values = {"upstream": upstream.url, "home": str(path), **self.canaries}
            home = PluginHome(path, model, upstream, values, list(keys) or self.keys(mode))
            self.made.append(home)
            upstream.replies = filled(self.claims.upstream.replies, values)
            if events := self.claims.events:
                home.events = path / events.file.removeprefix("~/") if events.file else bodies
            self._install(home, mode)
            self._configure(home, [OBSERVER, *home.keys] if enabled else [])
            yield home

    def _install(self, home: PluginHome, mode: str) -> None:
        home.add_plugin(OBSERVER, "from hermes_testkit_probe.observer import register\n")
        if mode == "shim":
            home.add_plugin(home.keys[0], self.claims.shim or "")
        elif mode == "directory" and self.subject.folder:
            copy_folder(self.subject.folder, home.hermes / "plugins" / self.subject.folder.name)
        # A gateway fires agent:step only if it has a hook, whatever that listens to.
        (idle := home.hermes / "hooks" / OBSERVER).mkdir(parents=True)
        (idle / "HOOK.yaml").write_text("events: [never]")
        (idle / "handler.py").write_text("def handle(event, context): ...")
        for number, folder in enumerate(self.subject.gateway_hooks):
            copy_folder(folder, home.hermes / "hooks" / f"{folder.name}-{number}")

    def _configure(self, home: PluginHome, enabled: list[str]) -> None:
        """Settings under which Hermes downloads nothing and calls the model only for a turn."""
        model = {"provider": "custom", "default": "scripted", "api_key": "none", "context_length": 131072}
        ours = {
            "model": model | {"base_url": home.model.url},
            "plugins": {"enabled": enabled},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "updates": {"check": False},
            "model_catalog": {"enabled": False},
            "auxiliary": {"title_generation": {"enabled": False}},
            "approvals": {"destructive_slash_confirm": False, "timeout": 1},
            "terminal": {"backend": "local", "cwd": str(home.path)},
            "platforms": {"testkit": {"enabled": True}},
        }
        theirs = filled(self.claims.config, home.values)
        for name, section in ours.items():
            theirs[name] = (theirs[name] if isinstance(theirs.get(name), dict) else {}) | section
        (home.hermes / "config.yaml").write_text(json.dumps(theirs))

    def _variables(self, home: PluginHome, keyed: bool) -> dict[str, str]:
        given = {name: text_of(value) for name, value in filled(self.claims.env, home.values).items()}
        if keyed:
            stand_ins = {
                name: home.upstream.url if ADDRESS_NAME.search(name) else "hermes-testkit"
                for name in self.placeholders
            }
            given = stand_ins | self.canaries | given
        else:
            given = {name: value for name, value in given.items() if name not in self.canaries}
        variables = system_variables()
        programs = [Path(self.subject.environment.python).parent, variables.get("PATH", os.defpath)]
        return {
            **variables,
            "PATH": os.pathsep.join(map(str, programs)),
            "LANG": "C.UTF-8",
            **given,
            **dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home.path)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(home.path / "tmp")),
            "HERMES_HOME": str(home.hermes),
            "TESTKIT_ALLOWED_USERS": "user",
            # Python would otherwise write bytecode into the user's environment.
            "PYTHONPYCACHEPREFIX": str(self.bytecode),
        }

    @asynccontextmanager
    async def probe(
        self, label: str, home: PluginHome, *, keyed: bool = True, settings: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Probe]:
        probe = Probe(label, self.scratch / "output" / str(next(self._numbers)), self.timeout)
        entry_points = self.subject.entry_points
        defaults = {
            "keys": home.keys,
            "modules": [entry.module for entry in entry_points],
            "hidden_entry_points": [entry.key for entry in entry_points if self.claims.shim],
            "without_modules": [],
            "observed": [],
            "canary_seed": self._canary_seed if keyed else "",
            "key_pattern": KEY_NAME.pattern,
            "events": str(home.events or ""),
            "external": self.external,
            "ports": [home.model.port, home.upstream.port],
            "writable": [str(self.scratch), os.path.realpath(self.bytecode)],
        }
        python = [self.subject.environment.python, "-P", "-u", "-X", "utf8"]
        async with self._slots:
            await probe.start(
                python, defaults | dict(settings or {}), self._variables(home, keyed), home.path
            )
            self.probes.append(probe)
            try:
                yield probe
                with suppress(Died):
                    await probe.finish()
            finally:
                await probe.kill()

    def observing(self, hooks: Iterable[str]) -> dict[str, Any]:
        """The settings of a probe that notes the firings of these hooks, the claimed and the usual ones."""
        claimed = [event.hook for event in self.claims.events.expect] if self.claims.events else []
        return {"observed": [*KEYWORDS, *claimed, *hooks]}

    def forget_bytecode(self) -> None:
        """Remove what was compiled from the scratch folder, which no later run can use."""
        shutil.rmtree(self.bytecode / self.scratch.relative_to(self.scratch.anchor), ignore_errors=True)


def new_canary() -> str:
    """Return a made-up key. With a familiar prefix, Hermes would mask it in its logs and hide a leak."""
    return f"canary{secrets.token_hex(14)}"
