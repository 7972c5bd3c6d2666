"""Runs `verify` against the mock on real back ends: whole from the command line, or in part on a defect."""

import asyncio
import os
import secrets
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.conformance.suites.deployment.run import run_verify
from hermes_testkit.conformance.suites.deployment.setup import KINDS, Setup
from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.backends.options import build_providers
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock
from hermes_testkit.mocks.personalities import all_overrides
from hermes_testkit.reports import read_report
from lab import images, plane, publish, sandbox

TOKENS = (secrets.token_hex(16), secrets.token_hex(16))
# The address of this machine on which an existing engine or cluster reaches it. Empty: the lab's own.
EXISTING = os.environ.get("HERMES_TESTKIT_LAB_ADDRESS", "")
# A wait for what a defect keeps from happening runs to its end, so it is short.
DEFECT_SETTLE = 3


def host_address():
    return EXISTING or sandbox.ADDRESS


def defects(*suites):
    return sorted(name for name, item in all_overrides().items() if item.suite in suites)


def selected(request):
    """The defects whose `test_finds` is in this pytest run."""
    return [
        item.callspec.params["name"] for item in request.session.items if item.originalname == "test_finds"
    ]


def trouble(report):
    """Whatever did not pass, with the reason."""
    return [
        f"{check.id}: {check.status} {check.reason} "
        f"{[(f.expected, f.observed, f.exchange) for f in check.findings]}"
        for check in report.checks
        if check.status != "passed" and "--only" not in check.reason
    ]


def assert_all_passed(report, environment):
    assert not trouble(report), "\n".join(trouble(report))
    assert report.ids("passed") == set(suite_for(environment).checks)
    assert len(report.ids("passed")) >= 24
    assert (report.verdict, report.leftovers) == ("conformant", [])


def assert_caught(report, name):
    assert report.failed == set(all_overrides()[name].found_by), "\n".join(trouble(report))
    # A wait that ran out on something already on its way would show only that the wait was short.
    assert not [
        line for line in trouble(report) if f"after {DEFECT_SETTLE} s" in line and "(terminating)" in line
    ]


def verify_command(environment, url, *options, **variables):
    """The exit code and the report of `hermes-testkit verify`."""
    variables |= {"HERMES_TESTKIT_TOKEN": TOKENS[0], "HERMES_TESTKIT_OTHER_TOKEN": TOKENS[1]}
    owners = [f"--owner={plane.OWNER}", f"--other-owner={plane.OTHER_OWNER}"]
    with tempfile.TemporaryDirectory() as out:
        command = [
            *plane.CLI,
            "verify",
            environment,
            url,
            f"--out={out}",
            "--timeout=60",
            "--settle=40",
            *owners,
            *options,
        ]
        code = subprocess.call(command, env=os.environ | variables, cwd=out)
        return code, read_report(Path(out, "report.json"))


@dataclass
class Verifier:
    """`real` and `quick` name an executable or image: Hermes, and the mock gateway."""

    environment: str
    real: str
    quick: str
    host: str = "127.0.0.1"  # where a runtime reaches this machine
    components: dict = field(default_factory=dict)

    def verify_real(self):
        """The whole verification, as an operator runs it, with real Hermes inside."""
        provider = [f"--provider={self.environment}={self.real}"]
        if self.environment == "kubernetes":
            provider.append(f"--bridge-image={images.BRIDGE}")
        with plane.running(TOKENS, *provider, f"--allow-host={self.host}", host=self.host) as mock:
            # The report names no path of this machine.
            chosen = "hermes" if self.environment == "process" else self.real
            runtime = f"--runtime={KINDS[self.environment]}={chosen}"
            addresses = [f"--listen={self.host}:0", f"--model-listen={self.host}:0"]
            code, report = verify_command(self.environment, mock.url, runtime, "--allow=exec", *addresses)
        assert_all_passed(report, self.environment)
        assert code == 0
        publish.record(report, self.components)
        return report

    async def verify_quick(self, *seeded, only=(), allow=("exec",), like="contract", **setup):
        """A verification in this process, with the mock gateway inside."""
        chosen = [self.quick] if self.environment == "process" else [self.quick, self.real]
        with tempfile.TemporaryDirectory() as root:
            named = [f"{self.environment}={each}" for each in chosen]
            providers = build_providers(named, Path(root), bridge_image=images.BRIDGE, authenticated=True)
            settings = Settings(
                tokens={TOKENS[0]: tuple(plane.OWNER.split("/"))},
                providers=providers,
                like=like,
                defects=seeded,
                allow_hosts=(self.host,),
                seed=secrets.randbits(32),
            )
            async with serve(Mock(settings), self.host) as server:
                options = Options(
                    url=server.url,
                    token=TOKENS[0],
                    owner=plane.OWNER,
                    runtimes={KINDS[self.environment]: self.quick},
                    allow=frozenset(allow),
                    only=only,
                    listen=(self.host, 0),
                    model_listen=(self.host, 0),
                    timeout=60,
                )
                return await run_verify(
                    options, Setup(environment=self.environment, start_timeout=120, **setup)
                )

    def seed_each(self, names, at_once):
        """For each defect, the report of the checks that must find it. Runs mostly wait, so they overlap."""

        async def run(name, turns):
            async with turns:
                return await self.verify_quick(
                    name, only=all_overrides()[name].found_by, settle=DEFECT_SETTLE
                )

        async def run_all():
            turns = asyncio.Semaphore(at_once)
            return await asyncio.gather(*(run(name, turns) for name in names))

        return dict(zip(names, asyncio.run(run_all()), strict=True))
