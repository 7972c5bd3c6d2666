"""What a verification is told about the deployment, beyond the options of every run."""

from dataclasses import dataclass, field
from typing import Any

# The runtime kind that each environment provisions.
KINDS = {"process": "process", "docker": "container", "kubernetes": "kubernetes"}
ENVIRONMENTS = (*KINDS, "postgres")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The options of `verify` that `check` does not have."""

    environment: str
    observe: bool = True
    start_timeout: float = 660  # EDITH 0.4.0 gives a pod 600 s
    settle: float = 90  # how long the observer waits to see a change that the API has accepted

    context: str | None = None
    namespace: str | None = None
    model_url: str | None = None  # the scripted model, as the runtime reaches it
    model_config: dict[str, Any] | None = field(default=None, repr=False)  # None: the scripted model

    dsn: str | None = field(default=None, repr=False)
    replica: str | None = None
    restart_control_plane_command: str | None = field(default=None, repr=False)
    restart_database_command: str | None = field(default=None, repr=False)
