"""Valid and invalid params. Only flags and free text are generated; every other field gets fixed values."""

from collections.abc import Awaitable, Callable
from typing import Any

import orjson

from ....contracts import Contracts, Method, Schema
from ...clients.rpc_response import INVALID_PARAMS, NO_SUCH_METHOD, RpcResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Failed
from ...engine.omissions import if_possible
from ...engine.runner import keep_going
from ...safety.fields import GATEWAY_ACTS_ON, KEPT_ON, is_fuzzable_param
from ...safety.rpc_policy import PROBE_KEY, TITLES
from .method_calls import probe, setup_for
from .method_setup import MethodSetup
from .under_test import CATALOG, gateway_check, gateway_of

Change = dict[str, Any]

# Their recipes set what is set already, so sending one again takes back a mistyped value.
_SETTINGS = ("config.set", "delegation.pause")
_SIZES = [1, 80]
_TEXT = {"type": "string", "maxLength": 40}
_MESSAGE = {
    "type": "object",
    "properties": {"role": {"enum": ["user", "assistant"]}, "content": _TEXT},
    "required": ["role", "content"],
    "additionalProperties": False,
}


def _methods(contracts: Contracts, *effects: str) -> list[Method]:
    """A lax gateway would act on whatever it accepts, so nothing here runs, dials or prompts."""
    methods = contracts.methods.values()
    return [method for method in methods if method.effect in effects and not method.calls_model]


def _with_options(contracts: Contracts) -> list[str]:
    return [method.name for method in _methods(contracts, "read", "session") if _optional(method)]


def _with_required(contracts: Contracts) -> list[str]:
    return [method.name for method in _methods(contracts, "read", "session", "write") if _omissible(method)]


def _with_typed(contracts: Contracts) -> list[str]:
    methods = _methods(contracts, "read", "session", "write")
    return [method.name for method in methods if _mistyped(method, "x")]


@gateway_check("native.params.valid", source=CATALOG, each=_with_options, kind="property")
async def valid_params_are_taken(target: Target, name: str) -> None:
    """Params that fit the schema, nulls included, are not refused as invalid and crash nothing."""
    async with await setup_for(target, name) as setup:
        method, base = setup.method, await setup.params()

        async def attempt(change: Change) -> RpcResponse:
            params = base | change
            if (title := TITLES.get(name)) in change:
                params[title] = f"{target.name('title')} {change[title]}"
            answer = (await setup.call(name, params)).handled()
            # A handler may insist on one of several optional fields, such as those of its recipe.
            is_taken = answer.code != INVALID_PARAMS or change.keys() & base.keys()
            return answer.require(is_taken, "valid params to be taken as valid")

        async def holds(change: Change) -> None:
            if method.params.is_valid(base | change):
                answer = await attempt(change)
                answer.require(not answer.crashed, "a result or a refusal", f"internal {answer.summary}")

        # Each null is first sent alone. A crash is then the invariant's finding, and is not sought again.
        nullable = [field for field in _optional(method) if method.params.is_valid(base | {field: None})]
        if (await attempt({})).crashed:
            raise Blocked("its handler crashes")
        taken = [field for field in nullable if not (await attempt({field: None})).crashed]
        if "messages" in method.params.properties:
            with if_possible("generated messages"):
                await setup.gateway.require_store()
        fields = _variety(method, taken, await setup.gateway.may_store())
        if any(node != {"type": "null"} for node in fields.values()):
            target.allow_literal(_SIZES)
            await _search(target, fields, holds, valid=True)


@gateway_check("native.params.required", source=f"{CATALOG}: required", level=SHOULD, each=_with_required)
async def required_params_are_enforced(target: Target, name: str) -> None:
    """A call without one of its required params is refused."""
    async with await _setup_for_junk(target, name) as setup:
        base = await setup.params()
        for field in _omissible(setup.method):
            with keep_going():
                params = {key: value for key, value in base.items() if key != field}
                _expect_refusal(await setup.call(name, params), f"a call without {field}", "missing")


@gateway_check(
    "native.params.types", source=f"{CATALOG}: type", level=SHOULD, each=_with_typed, kind="property"
)
async def param_types_are_enforced(target: Target, name: str) -> None:
    """A param of the wrong type is refused."""
    async with await _setup_for_junk(target, name) as setup:
        method, base = setup.method, await setup.params()

        async def holds(change: Change) -> None:
            if not method.params.is_valid(base | change):
                _expect_refusal(await setup.call(name, base | change), "a mistyped param", "mistyped")

        for field, value in _mistyped(method, setup.name).items():
            answer = await setup.call(name, base | {field: value})
            if answer.ok and name in _SETTINGS:
                await setup.call(name, base)
            _expect_refusal(answer, f"a mistyped {field}", "mistyped")
        fuzzable = {
            field: node
            for field, node in method.params.properties.items()
            if is_fuzzable_param(method, field)
            and field not in (TITLES.get(name), "messages")
            and "anyOf" in node
        }
        if fuzzable:
            await _search(target, fuzzable, holds, valid=False)


async def _search(
    target: Target, fields: dict[str, Any], holds: Callable[[Change], Awaitable[None]], *, valid: bool
) -> None:
    """Try generated values of some fields. Of a failure, only the fields that it needs are kept."""
    from ...generation.fuzzing import generated
    from ...generation.worker import for_all

    failing: Change = {}

    async def attempt(value: Any) -> None:
        nonlocal failing
        change = {key: value[key] for key in fields if key in value} if isinstance(value, dict) else {}
        try:
            if _is_plain_json(change):
                await holds(change)
        except Failed:
            failing = change
            raise

    strategy = generated(
        {"type": "object", "properties": fields, "additionalProperties": not valid}, valid=valid
    )
    try:
        await for_all(strategy, attempt, seed=target.seed, examples=target.options.examples)
    except Failed as found:
        failure = found
        # Shrinking is cut short, since each try is a real call.
        for field in list(failing):
            try:
                await attempt({key: value for key, value in failing.items() if key != field})
            except Failed as smaller:
                failure = smaller
        raise failure from None


async def _setup_for_junk(target: Target, name: str) -> MethodSetup:
    setup = await setup_for(target, name)
    if setup.method.effect == "write" and not setup.gateway.policy.trust.private:
        setup.gateway.policy.require("junk")
    return setup


def _expect_refusal(answer: RpcResponse, what: str, fault: str) -> None:
    if answer.code == NO_SUCH_METHOD:
        answer.handled()
    if answer.ok:
        raise answer.failure(f"an error for {what}", cause=f"a {fault} param is accepted")
    if answer.crashed:
        observed = f"internal {answer.summary}"
        raise answer.failure(f"a refusal of {what}", observed, cause=f"a {fault} param crashes the handler")


def _is_plain_json(value: Any) -> bool:
    """Huge integers and lone surrogates are about the parser, not about types."""
    try:
        return bool(orjson.dumps(value))
    except TypeError:
        return False


def _optional(method: Method) -> list[str]:
    fixed = (*method.params.required, "profile", KEPT_ON.get(method.name))
    return [field for field in method.params.properties if field not in fixed]


def _omissible(method: Method) -> list[str]:
    """A change that named no session could reach someone else's."""
    spared = ("profile",) if method.effect == "read" else ("profile", "session_id")
    return [field for field in method.params.required if field not in spared]


def _mistyped(method: Method, word: str) -> dict[str, Any]:
    """For each field, a fixed value of a type that it does not take. It names nothing, read in any way."""
    wrong = {}
    for field, node in method.params.properties.items():
        schema = Schema(node | {"$defs": method.params.json.get("$defs", {})})
        refused = [value for value in (word, [word], {"name": word}) if _is_wrong_type(schema, value)]
        if refused and field not in GATEWAY_ACTS_ON and field != "profile":  # a relay overwrites it
            wrong[field] = refused[0]
    return wrong


def _is_wrong_type(schema: Schema, value: Any) -> bool:
    return any(problem.keyword == "type" and not problem.path for problem in schema.problems(value))


def _variety(method: Method, nullable: list[str], may_store: bool) -> dict[str, Any]:
    """The schema of what may vary in each optional field."""
    fields = {}
    for field in _optional(method):
        node = method.params.properties[field]
        kind = node.get("anyOf", [node])[0]
        branches: list[Any] = [{"type": "null"}] if field in nullable else []
        if field == "messages" and is_fuzzable_param(method, field):
            branches += [{"type": "array", "items": _MESSAGE, "maxItems": 3}] if may_store else []
        elif is_fuzzable_param(method, field) or "enum" in kind:
            branches.append(kind if "enum" in kind or kind.get("type") == "boolean" else _TEXT)
        elif kind.get("type") == "integer" and not field.endswith("_id"):
            branches.append({"enum": _SIZES})
        if branches:
            fields[field] = {"anyOf": branches} if len(branches) > 1 else branches[0]
    return fields


def _closed_methods(contracts: Contracts) -> list[str]:
    return [name for name, method in contracts.methods.items() if method.params.closed]


@gateway_check("native.params.unknown-key", source=f"{CATALOG}: additionalProperties", each=_closed_methods)
async def unknown_key_is_refused(target: Target, name: str) -> None:
    """A key that a method's schema forbids is refused by name."""
    gateway = await gateway_of(target)
    is_witness = name == await gateway.noop_method()
    answer = await gateway.unknown_key_proof() if is_witness else await probe(gateway, name)
    observed = "a result" if answer.ok else f"{answer.summary}, which does not name it"
    answer.handled().require(answer.names(PROBE_KEY), "an error that names the unknown key", observed)
