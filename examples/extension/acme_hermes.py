"""Adds a check to hermes-testkit, and a personality that fails it."""

from typing import Any

from hermes_testkit.conformance import Target, check
from hermes_testkit.mocks import Personality


@check("acme.pool-name", source="Acme's platform rules, §3", subjects=["createPool"])
async def pool_keeps_its_name(target: Target) -> None:
    """A pool keeps the letter case of its name."""
    name = target.name("Mixed-Case")
    body = {"name": name, "template": {"runtime": {"kind": "process"}}, "desiredSize": 0}
    pool = (await target.http.call("createPool", json=body)).need()
    assert pool["name"] == name, f"it is called {pool['name']}"


ACME = Personality("acme-1.0")


@ACME.departure("pool-names-lowercased", of="createPool", found_by="acme.pool-name")
def lowercase_the_name(inner: Any, call: Any) -> Any:
    """A pool's name is stored in lower case."""
    call.body["name"] = call.body["name"].lower()
    return inner(call)
