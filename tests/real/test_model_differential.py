"""`model` passes a kind of server if and only if real Hermes completes a tool turn on it."""

import asyncio
import json
from contextlib import AsyncExitStack
from pathlib import Path

import lab.hermes
from hermes_testkit.conformance.suites.model.tool_checks import TWO_CALLS
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.suites.model.kinds import ANSWER, KINDS
from tests.conformance.suites.model.servers import run, serving


async def hermes_turns(home):
    async with AsyncExitStack() as stack:
        urls = [await stack.enter_async_context(serving(kind.handler())) for kind in KINDS.values()]
        jobs = [(f"{url}/v1", kind.model, TWO_CALLS) for url, kind in zip(urls, KINDS.values(), strict=True)]
        process = await asyncio.create_subprocess_exec(
            lab.hermes.venv() / "bin" / "python",
            "-P",
            Path(__file__).with_name("hermes_turns.py"),
            json.dumps(jobs),
            env=lab.hermes.prepare(home) | {"AWS_EC2_METADATA_DISABLED": "true"},
            cwd=home,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(), 600)
        finally:
            if process.returncode is None:
                process.kill()
    return dict(zip(KINDS, json.loads(output.splitlines()[-1]), strict=True))


async def test_model_and_hermes_agree_on_every_kind_of_server(tmp_path):
    disagreements = {}
    for name, turn in (await hermes_turns(tmp_path)).items():
        kind = KINDS[name]
        has_read = any("localhost" in result for result in turn["results"])  # /etc/hosts
        completes = bool(turn["completed"] and has_read and turn["answer"] == ANSWER)
        report = await run(kind.handler(), "wire", model=kind.model)
        if not completes == (exit_code(report) == 0) == (not kind.fails):
            disagreements[name] = (completes, str(turn["answer"])[:200], report.failed)
    assert not disagreements, json.dumps(disagreements, default=list, indent=1)
