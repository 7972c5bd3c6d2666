"""What a run would do and what could remain of it, worked out from reads alone."""

import math
from collections import defaultdict
from collections.abc import Iterator

from ...contracts import UNLABELLED
from ..cleanup.inventory import take_inventory
from ..clients.target import Target
from ..doubles import listener
from ..engine.options import UNLOCKABLE
from ..engine.selection import Selection
from ..resources.kinds import HOW_TO_REACH
from .open_target import reach
from .run import TargetRunner

# From a whole default run on the mock, to which a test holds them.
REQUESTS_A_CASE, JOBS_A_CASE, MOST_INSTANCES = 5.9, 0.13, 40
_ONLY_WHERE = {
    "write": "only on runtimes that the run starts, and on its own doubles",
    "junk": "not sent, since the owner has other objects",
    "exec": "not sent",
    "model": "only where the model is the scripted one",
    "external": "only where the far end is one of the run's own doubles",
}


async def plan(runner: TargetRunner) -> list[str]:
    """Return the lines that `check --plan` prints."""
    async with reach(runner.options, runner.contracts) as target:
        for client in target.principals:
            await take_inventory(client.housekeeping())
        lines = [*_scope(target, runner.selection), "", *_effects(target), "", *_remains(target)]
        return [target.state.redactor.text(line) for line in lines]


def _scope(target: Target, selection: Selection) -> Iterator[str]:
    options = target.options
    checks = {case.check for case in selection.cases}
    where = "an embedded mock" if target.state.embedded else str(options.url).partition("?")[0]
    yield f"A run would try {len(checks)} checks ({len(selection.cases)} cases) on {where}."
    if options.is_gateway:
        yield "It would create sessions of its own there, and touch no other."
        return
    yield _load(selection)
    yield f"It would spare the {len(target.state.guard.existing)} objects that are there now."
    yield "It would create and delete pools, leases, recipes, tool bundles and MCP server records,"
    yield "and external instances on its own doubles, each marked with the run's id."
    if not (options.advertise or options.listen or listener.is_local(target.url)):
        yield "The target cannot call this machine back, so the checks that need a double would be excluded."
        yield f"{HOW_TO_REACH} runs them all; --instance ID or --runtime KIND runs some of them."
    if options.instance:
        yield f"It would open sessions on instance {options.instance}, and not stop, patch or delete it."
    kinds = ", ".join(f"{kind} ({value})" if value else kind for kind, value in options.runtimes.items())
    yield f"Runtimes: {kinds}; at most {options.max_runtimes} at once." if kinds else "Runtimes: none."


def _load(selection: Selection) -> str:
    """Estimate the load from the cases: they average out over any but the smallest selections."""
    cases = sum(case.check.applies_to == "control-plane" for case in selection.cases)
    requests, jobs = (math.ceil(cases * each) for each in (REQUESTS_A_CASE, JOBS_A_CASE))
    return (
        f"Expect about {max(round(requests, -2), 100):,} requests and {jobs + 1} provisioning jobs, "
        f"with at most {min(jobs + 1, MOST_INSTANCES)} instances at once; fewer where checks are excluded."
    )


def _effects(target: Target) -> Iterator[str]:
    operations, methods = defaultdict(list), defaultdict(list)
    for operation in target.contracts.operations.values() if target.url else ():
        operations[operation.effect].append(operation.id)
    for method in target.contracts.methods.values():
        methods[method.effect].append(method.name)
        methods["model"] += [method.name] if method.calls_model and method.effect != "model" else []
    yield "read: always; never another agent's transcript, nor the whole configuration"
    yield "session: only on what the run created"
    for effect in UNLOCKABLE:
        allowed = target.state.guard.allows(effect)
        yield f"{effect}: " + ("allowed" if allowed else f"{_ONLY_WHERE[effect]} (--allow {effect})")
        if names := operations[effect] + methods[effect]:
            yield "    " + ", ".join(names)
    if names := operations[UNLABELLED] + methods[UNLABELLED]:
        allowed = target.state.guard.allows(UNLABELLED)
        yield f"{UNLABELLED}: " + ("allowed" if allowed else "not sent (--allow exec,external)")
        yield "    " + ", ".join(names)


def _remains(target: Target) -> Iterator[str]:
    options, allows = target.options, target.state.guard.allows
    shared = options.instance or options.runtimes.get("external")
    remains = {
        "records of provisioning jobs and idempotency keys, which the API cannot delete": target.url,
        "records of image builds, and the images that they pushed": target.url and allows("write"),
        "profiles that ran a turn on a runtime that was there before": shared and allows("write"),
        "settings and files that write methods change": (shared or not target.url) and allows("write"),
        "whatever a command, a turn or a provider did": any(map(allows, ("exec", "model", "external"))),
        "log lines": True,
    }
    yield "What could remain:"
    yield from (f"    {what}" for what, applies in remains.items() if applies)
