"""The run of `hermes-testkit verify`."""

from collections.abc import Awaitable
from dataclasses import replace

from ....contracts import InputError
from ....reports import Report
from ...clients.target import Target
from ...engine.check import Body, Suite
from ...engine.options import Options
from ...engine.run import Description, Run
from ...safety.guard import origin
from ..run import TargetRunner
from .checks import suite_for
from .lifecycle import Lifecycle
from .setup import KINDS, Setup
from .steps import Deployment
from .storage import Storage


def _fitted(options: Options, setup: Setup) -> Options:
    """Refuse what cannot be verified. Naming the environment is the consent to start its runtime."""
    if not (options.url or "").lower().startswith("http"):
        raise InputError("verify needs the http(s) URL of a control plane")
    if setup.replica and (
        not origin(setup.replica) or setup.replica.rstrip("/") == str(options.url).rstrip("/")
    ):
        raise InputError("--replica needs the http(s) URL of another replica")
    kind = KINDS.get(setup.environment)
    if kind in ("container", "kubernetes") and not options.runtimes.get(kind):
        raise InputError(f"verify {setup.environment} needs the image to run: --runtime {kind}=IMAGE")
    if not kind and "process" in options.runtimes:
        raise InputError("verify postgres takes no process runtime: a control plane's restart ends it")
    runtimes = {kind: options.runtimes.get(kind)} if kind else options.runtimes
    return replace(options, concurrency=1, runtimes=runtimes)


class DeploymentRunner(TargetRunner):
    """Runs the checks of one environment, which share one `Deployment`."""

    def __init__(self, options: Options, setup: Setup) -> None:
        self._setup = setup
        self._deployment: Deployment | None = None
        checks = [
            replace(check, body=check.body and self._bound(check.body), timeout=3 * setup.start_timeout)
            for check in suite_for(setup.environment).checks.values()
        ]
        super().__init__(_fitted(options, setup), Suite("verify", checks))

    def _bound(self, body: Body) -> Body:
        def in_deployment(target: Target) -> Awaitable[None]:
            kind = Storage if self._setup.environment == "postgres" else Lifecycle
            self._deployment = self._deployment or kind(target, self._setup)
            return body(self._deployment)

        return in_deployment

    def describe(self, run: Run[Target]) -> Description:
        # Whether each reply fits its contract is for `check` to say: it is no verdict on a deployment.
        for invariant in [check for check in run.results.checks if check.body is None]:
            run.results.forget(invariant)
        description = super().describe(run)
        description.target.environment = self._setup.environment
        return description


async def run_verify(options: Options, setup: Setup) -> Report:
    """Verify, and clean up. Raises `InputError` if the run cannot be made."""
    return await DeploymentRunner(options, setup).run()
