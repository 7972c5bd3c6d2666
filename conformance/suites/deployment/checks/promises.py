"""Where EDITH 0.4.0 promises what a deployment check requires. A check that is not listed is a `should`."""

from fnmatch import fnmatchcase

from ....engine.check import MUST, SHOULD, Level

_CONTRACT = "EDITH 0.4.0 control-plane contract"
_README = "EDITH 0.4.0 README.md"
_CONFIGURATION = "EDITH 0.4.0 docs/configuration.md"
_VERIFICATION = "EDITH 0.4.0 docs/verification-2026-09-30.md"
_PRODUCTION = "EDITH 0.4.0 deploy/control-plane/README.md"
_UNPROMISED = "Good practice; EDITH 0.4.0 does not promise it"

# Check ids, which may hold a *, by document and section.
PROMISES = {
    f"{_CONTRACT}: RuntimeIdentity": ["runtime.*.identity", "runtime.patch.replaces"],
    f"{_CONTRACT}: RuntimeSpec": ["runtime.provision.environment", "*.image", "*.limits", "*.volumes"],
    f"{_CONTRACT}: getInstanceConnection": ["runtime.*.connection"],
    f"{_CONTRACT}: changeInstanceState": ["runtime.stop.reported", "runtime.restart.replaces"],
    f"{_CONTRACT}: updateInstance": ["runtime.patch.applies", "runtime.patch.keeps-data"],
    f"{_CONTRACT}: deleteInstance": [
        "runtime.delete.reported",
        "runtime.delete.removes-data",
        "runtime.retain.*",
        "runtime.failed-start.deletable",
    ],
    f"{_CONTRACT}: ProvisioningPhase": ["runtime.provision.ready", "runtime.failed-start.reported"],
    f"{_CONTRACT}: Idempotency-Key": ["postgres.race.key*", "postgres.replicas.key"],
    "RFC 9110 §13.1.1": ["postgres.race.update", "postgres.rows.refused-update"],
    f"{_README}: Quickstart": ["runtime.turn.*", "runtime.tools.apart"],
    f"{_README}: Address the exact target": [
        "runtime.profiles.*",
        "runtime.duplex.calls",
        "runtime.dashboard.reachable",
        "docker.unprivileged",
    ],
    f"{_CONFIGURATION}: Minimal local control plane": ["process.command", "process.home"],
    f"{_CONFIGURATION}: Runtime providers": [
        "runtime.provision.exists",
        "runtime.stop.stops",
        "runtime.delete.removes-runtime",
    ],
    f"{_CONFIGURATION}: State backends": [
        "postgres.capabilities",
        *(f"postgres.rows.{row}" for row in ("instance", "job", "key", "update", "session", "children")),
        *(f"postgres.*-restart.{kept}" for kept in ("resources", "lease", "key")),
        "postgres.replicas.shared",
    ],
    f"{_CONFIGURATION}: Native connection ownership": ["runtime.sessions.live", "postgres.*-restart.session"],
    "EDITH 0.4.0 docs/convenience-api.md: Completeness boundary and verification": [
        "postgres.race.lease*",
        "postgres.lease.*",
        "postgres.replicas.lease",
    ],
    f"{_VERIFICATION}: Real infrastructure and model checks": [
        "runtime.gateway.credential",
        *(f"runtime.{action}.keeps-data" for action in ("stop", "start", "restart")),
    ],
    f"{_VERIFICATION}: Bugs fixed, with regression coverage": ["postgres.delete.*"],
    f"{_PRODUCTION}: Production control plane": ["kubernetes.labels", "kubernetes.secret"],
    f"{_PRODUCTION}: Images": ["kubernetes.command", "kubernetes.exposure"],
    f"{_PRODUCTION}: Failure and scaling behavior": [
        "postgres.isolation.*",
        "postgres.jobs.once",
        "postgres.replicas.jobs",
    ],
    "EDITH 0.4.0 deploy/kubernetes/README.md: Image": ["kubernetes.unprivileged"],
}


def level_and_source(id: str) -> tuple[Level, str]:
    """Return a check's level and what it rests on. Both are the same in every environment."""
    for source, patterns in PROMISES.items():
        if any(fnmatchcase(id, pattern) for pattern in patterns):
            return MUST, source
    return SHOULD, _UNPROMISED
