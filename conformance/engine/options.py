"""What a run is asked to do. Each field is a command-line option of the same name."""

from dataclasses import dataclass, field
from pathlib import Path

CONCURRENCY = 8
UNLOCKABLE = ("write", "junk", "exec", "model", "external")
DISPOSABLE = frozenset({"write", "junk", "exec"})
STDIO_URL = "stdio:"  # stands for the URL of a gateway on a child's pipes
RUNTIME_KINDS = ("external", "process", "container", "kubernetes", "nous_cloud")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Which checks of a suite are run, under any command."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None

    @property
    def is_gateway(self) -> bool:
        """Whether the target is a gateway with no control plane before it."""
        return False


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """The options of `check` and `verify`."""

    # The target. Without a URL it is an embedded mock.
    url: str | None = field(default=None, repr=False)
    stdio_command: str | None = field(default=None, repr=False)  # starts a gateway, in place of a URL
    url_for: dict[str, str] = field(default_factory=dict)  # contract document -> its own base URL
    share_token: tuple[str, ...] = ()  # the documents whose own hosts get the credentials too
    base_path: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    ca_file: Path | None = None
    contracts: Path | str | None = None  # a text is a path, or the name of a shipped release
    gateway_version: str | None = None  # picks the catalog. None: ask the gateway. Empty: it did not say
    wait: float = 0

    # Who is asking. An owner is TENANT/SUBJECT.
    token: str | None = field(default=None, repr=False)
    token_command: str | None = field(default=None, repr=False)
    login: str | None = None  # the user of a gateway's dashboard
    password: str | None = field(default=None, repr=False)
    owner: str | None = None
    other_token: str | None = field(default=None, repr=False)
    other_token_command: str | None = field(default=None, repr=False)
    other_owner: str | None = None

    # What the run may do.
    allow: frozenset[str] = frozenset()
    instance: str | None = None
    runtimes: dict[str, str | None] = field(default_factory=dict)  # kind -> image, endpoint or executable
    max_runtimes: int = 10
    base_image: str | None = None
    image_repository: str | None = None

    # Where the suite's doubles listen, and how the target reaches them.
    listen: tuple[str, int] | None = None
    advertise: str | None = None
    model_listen: tuple[str, int] | None = None

    # How hard the target is tried.
    seed: int = 0
    examples: int = 8
    timeout: float = 30
    concurrency: int | None = None  # None lets the run choose
    rate: float | None = None

    # The embedded mock.
    like: str = "contract"
    defects: tuple[str, ...] = ()
    variant: bool = False
    store: str = field(default="memory", repr=False)

    out: Path | None = None  # holds the ledger; without it the ledger stays in memory
    run_id: str | None = None  # only to clean up after an earlier run

    def __post_init__(self) -> None:
        if self.stdio_command and self.url is None:
            object.__setattr__(self, "url", STDIO_URL)

    @property
    def is_gateway(self) -> bool:
        return bool(self.url and self.url.lower().startswith(("ws", STDIO_URL)))

    @property
    def at_once(self) -> int:
        """How many checks run at once, unless the target is a distant one."""
        return self.concurrency or CONCURRENCY

    @property
    def case_timeout(self) -> float:
        """Ten full waits, and the time that 500 requests queue for under `--rate`."""
        return 10 * self.timeout + (500 * self.at_once / self.rate if self.rate else 0)
