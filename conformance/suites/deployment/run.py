"""One whole verification: options in, report out."""

from collections.abc import Awaitable
from dataclasses import replace

from ....contracts import InputError
from ....reports import Report, TargetInfo
from ...clients.target import Target
from ...engine.check import Body, Suite
from ...engine.options import Options
from ...safety.guard import origin
from ..contract_suite import suite as contract_suite
from ..run import run_check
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


class Verification:
    """The options, the suite and the description that `run_check` needs, for one run."""

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options, self._setup = _fitted(options, setup), setup
        self._scenario: Deployment | None = None
        self.suite = Suite("verify")
        for check in suite_for(setup.environment).checks.values():
            assert check.body
            self.suite.add(replace(check, body=self._bound(check.body), timeout=3 * setup.start_timeout))

    def _bound(self, body: Body) -> Body:
        def in_scenario(target: Target) -> Awaitable[None]:
            kind = Storage if self._setup.environment == "postgres" else Lifecycle
            self._scenario = self._scenario or kind(target, self._setup)
            return body(self._scenario)

        return in_scenario

    def describe(self, target: Target, info: TargetInfo) -> None:
        # Whether each reply fits its contract is for `check` to say: it is no verdict on a deployment.
        for watch in contract_suite.checks.values():
            target.results.forget(watch)
        info.environment = self._setup.environment


async def run_verify(options: Options, setup: Setup) -> Report:
    """Verify, and clean up. Raises `InputError` if the run cannot be made."""
    verification = Verification(options, setup)
    return await run_check(verification.options, verification.suite, describe=verification.describe)
