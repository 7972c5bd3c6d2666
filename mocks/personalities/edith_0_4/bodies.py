"""How EDITH 0.4.0 departs from the contracts on request bodies, which it does not validate."""

import re
from typing import Any

from ....contracts import Operation, parse_json
from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.operations import pools, provisioning
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core import routing, validation
from ...core.environment import Environment
from ...core.messages import Problem, Request, Response
from ...core.registry import Handler
from . import departure

_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_READ_BY_JOB = ("provisionUserInstance", "startImageBuild")


@departure(
    "bodies-unchecked", of=(validation.check_body, runtimes.check_runtime), found_by="http.body.invalid"
)
def accept_any_body(inner: Handler, *_: object) -> None:
    """Bodies are not validated: a missing field gives 500, and anything else is stored and echoed."""


@departure("bodies-unchecked", of=OperationCall.fields, also=True)
def keep_every_field(inner: Handler, call: OperationCall) -> dict[str, Any]:
    return {key: value for key, value in call.body.items() if key != "id" and key[:1] != "_"}


@departure("bodies-unchecked", of=routing.crashed, also=True)
def expected_crash(inner: Handler, env: Environment, request: Request, error: Exception) -> Response:
    if isinstance(error, LookupError | TypeError | AttributeError | ValueError):
        return internal_error().response()
    return inner(env, request, error)


@departure("bodies-unchecked", of=("actOnSession", "actOnMcpServer"), also=True)
async def crash_without_type(inner: Handler, call: OperationCall) -> Any:
    if "type" not in call.body:
        raise internal_error()
    return await inner(call)


@departure("bodies-unchecked", of="updateInstance", also=True)
async def keep_null_labels(inner: Handler, call: OperationCall) -> Document:
    labels = {**call.instance()["labels"], **(call.body.pop("labels", None) or {})}
    updated = await inner(call)
    return (
        call.update("instance", updated["id"], {"labels": labels})
        if call.peek("instance", updated["id"])
        else updated
    )


@departure("bodies-unchecked", of=pools.check_sizes, also=True)
def crash_on_size_that_is_no_number(inner: Handler, scope: Scope, pool: Document) -> None:
    if not isinstance(pool.get("desiredSize", pool.get("minimumSize", 0)), int | float):
        raise internal_error()
    # A null is refused like any size that is no integer.
    inner(scope, {key: None if isinstance(value, float) else value for key, value in pool.items()})


@departure("bodies-unchecked", of="acquireInstanceLease", also=True)
def read_lease_loosely(inner: Handler, call: OperationCall) -> Any:
    if not isinstance(call.body.get("stickyKey") or "", str):
        raise internal_error()
    if call.body.get("profile") == {}:
        raise Problem(422, "Native Hermes rejected the request", "A profile needs a name")
    if not isinstance(call.body.get("profile", {}), dict):
        del call.body["profile"]
    if not call.body.get("requiredLabels", True):
        del call.body["requiredLabels"]
    return inner(call)


@departure("bodies-unchecked", of="provisionUserInstance", also=True)
def fail_the_job_instead(inner: Handler, call: OperationCall) -> Document:
    try:
        return inner(call)
    except (LookupError, TypeError, ValueError):
        return provisioning.queue(call, {"runtime": {"kind": ""}})


@departure("broken-json-accepted", of=validation.read_body, found_by="http.body.malformed")
def broken_json_is_empty(inner: Handler, env: Environment, operation: Operation, request: Request) -> Any:
    """Broken JSON and `[]` count as an empty object. Invalid UTF-8 and half a surrogate pair give 500."""
    if operation.body is None:
        return None
    try:
        body = parse_json(request.body.decode().encode())
    except ValueError as error:
        if isinstance(error, UnicodeDecodeError) or _SURROGATE.search(request.body):
            raise internal_error() from None
        return {}
    return {} if operation.id in _READ_BY_JOB and not isinstance(body, dict) else body or {}


@departure("unknown-profile-field-refused", of="createProfile", suite="none")
async def pass_unknown_fields_on(inner: Handler, call: OperationCall) -> Document:
    """createProfile passes fields that the contract lacks to Hermes, which refuses them: 422."""
    native = call.env.contracts.methods["profiles.create"].params.properties
    if unknown := {
        key: call.body[key] for key in call.body if key not in call.declared and key not in native
    }:
        await call.plane.links.get(call.instance()).call("profiles.create", **unknown)
    return await inner(call)
