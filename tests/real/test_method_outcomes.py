"""The mock and real Hermes give the same outcome, a result or an error code, for every method."""

import re
from pathlib import Path

from hermes_testkit.contracts import pinned
from hermes_testkit.contracts.sampling import smallest
from tests.real.side_by_side import side_by_side

DOCS = Path(__file__).parents[2] / "docs" / "gateway.md"
LISTED = re.compile(r"^\| `([\w.]+)` \| ([\w-]+) \| (result|-?\d+) \| (result|-?\d+) \|", re.MULTILINE)
SAFE_PARAMS = {"shell.exec": {"command": "true"}}


def cases(method):
    """Params by kind of case. A method that reaches outside gets only those refused before it acts."""
    minimal = smallest(method.params, "x") | SAFE_PARAMS.get(method.name, {})
    takes_session = "session_id" in method.params.properties
    if takes_session and method.session_id_kind in ("live", "live_or_stored"):
        minimal["session_id"] = "$session.create.session_id"
    stays_inside = method.effect != "external" and method.name != "wake.status"
    found = {}
    if method.params.closed:
        found["unknown-key"] = {"no_such_key": 1}
    if stays_inside or method.needs_session:
        found["empty"] = {}
        if takes_session:
            found["unknown-session"] = minimal | {"session_id": "deadbeef"}
    if stays_inside:
        found["minimal"] = minimal
        if method.takes_profile:
            found["unknown-profile"] = minimal | {"profile": "nobody"}
    return found


async def open_session(caller):
    """A session whose agent is built: Hermes answers `process.list` only then."""
    await caller.request("session.create", {})
    assert "result" in await caller.request("process.list", {"session_id": "$session.create.session_id"})


async def outcomes(caller):
    seen = {}
    await open_session(caller)
    for method in pinned().methods.values():
        for kind, params in cases(method).items():
            reply = await caller.request(method.name, params)
            seen[method.name, kind] = "result" if "result" in reply else str(reply["error"]["code"])
        if method.name in ("session.close", "session.create") or (
            method.calls_model and method.needs_session
        ):
            await caller.request("session.close", {"session_id": "$session.create.session_id"})
            await open_session(caller)
    return seen


async def test_outcomes_agree_except_as_documented(start_hermes):
    async with side_by_side(start_hermes) as (real_caller, mock_caller):
        mock = await outcomes(mock_caller)
        real = await outcomes(real_caller)
    differences = {(*case, real[case], mock[case]) for case in real if real[case] != mock[case]}
    print(f"{len(real) - len(differences)} of {len(real)} cases agree")
    assert {name for name, _ in real} == set(pinned().methods)
    unexpected = differences ^ set(LISTED.findall(DOCS.read_text()))
    assert not unexpected, "\n".join(" | ".join(row) for row in sorted(unexpected))
    assert len(differences) <= 0.03 * len(real)
