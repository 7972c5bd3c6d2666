"""What Hermes keeps in its home directory, held in memory: the profiles and their settings."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

DEFAULT_PROFILE = "default"
DEFAULT_MODEL = "mock-model"
ROOT = "/opt/data"

Part = TypeVar("Part")


class Config:
    """A profile's `config.yaml`: nested mappings, addressed by dotted paths."""

    def __init__(self, tree: dict[str, Any] | None = None) -> None:
        self.tree: dict[str, Any] = tree or {}
        self.writes: int = 0

    def get(self, path: str, default: Any = None) -> Any:
        """The value at `path`, or `default` if it is absent or null."""
        node: Any = self.tree
        for key in path.split("."):
            if not isinstance(node, dict) or (node := node.get(key)) is None:
                return default
        return node

    def section(self, path: str) -> dict[str, Any]:
        """The mapping at `path`, to be changed. It replaces whatever else stands in its way."""
        self.writes += 1
        node = self.tree
        for key in filter(None, path.split(".")):
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        return node

    def set(self, path: str, value: Any) -> None:
        parent, _, key = path.rpartition(".")
        self.section(parent)[key] = value

    def unset(self, path: str) -> None:
        parent, _, key = path.rpartition(".")
        if isinstance(self.get(parent) if parent else self.tree, dict):
            self.section(parent).pop(key, None)


@dataclass(eq=False)
class Profile:
    """One profile. Nothing in it is shared with another."""

    name: str
    config: Config = field(default_factory=Config)
    env: dict[str, str] = field(default_factory=dict)
    description: str = ""
    soul: str = ""
    sessions: dict[str, Any] = field(default_factory=dict)
    has_had_session: bool = False
    _parts: dict[type, Any] = field(default_factory=dict)

    def part(self, kind: type[Part]) -> Part:
        """This profile's one instance of `kind`, made on first use: a method family's state."""
        if kind not in self._parts:
            self._parts[kind] = kind()
        return self._parts[kind]

    @property
    def path(self) -> str:
        return ROOT if self.name == DEFAULT_PROFILE else f"{ROOT}/profiles/{self.name}"

    @property
    def model(self) -> str:
        return str(self.config.get("model.default", ""))

    @property
    def provider(self) -> str:
        return str(self.config.get("model.provider", ""))

    @property
    def is_fast(self) -> bool:
        return self.config.get("agent.service_tier") in ("fast", "priority")

    @property
    def busy_mode(self) -> str:
        """What a prompt does to a running turn: `interrupt`, `queue` or `steer`."""
        return self.choice("display.busy_input_mode", "interrupt", "queue", "steer")

    @property
    def approval_mode(self) -> str:
        """`manual`, `smart` or `off`. YAML reads a bare `off` as false."""
        if self.config.get("approvals.mode") is False:
            return "off"
        return self.choice("approvals.mode", "manual", "smart", "off")

    @property
    def mcp_servers(self) -> dict[str, dict[str, Any]]:
        """The saved MCP servers by name."""
        saved = self.config.get("mcp_servers")
        entries = saved.items() if isinstance(saved, dict) else ()
        return {name: entry for name, entry in entries if isinstance(entry, dict)}

    def seconds(self, path: str, default: float) -> float:
        """The duration at `path`, or `default` if that is no number."""
        try:
            return float(self.config.get(path, default))
        except (TypeError, ValueError):
            return default

    def choice(self, path: str, default: str, *others: str) -> str:
        """The word at `path` if it is one of `others`, else `default`."""
        word = str(self.config.get(path, "")).strip().lower()
        return word if word in others else default


class Home:
    """The profiles of one gateway."""

    def __init__(self) -> None:
        config = Config({"model": {"provider": "custom", "default": DEFAULT_MODEL}})
        self.default: Profile = Profile(DEFAULT_PROFILE, config)
        self.profiles: dict[str, Profile] = {DEFAULT_PROFILE: self.default}
        # The process environment: the default profile's `.env` as it was last loaded.
        self.environment: dict[str, str] = {}
        self.yolo: bool = False

    def find(self, name: object) -> Profile | None:
        """The profile that a `profile` param names; a blank one names the default."""
        return self.profiles.get(str(name or "").strip().lower() or DEFAULT_PROFILE)
