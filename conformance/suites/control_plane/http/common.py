"""What the derived checks share: choosing operations, working requests, and grouping findings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .....contracts import Contracts, Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import Blocked
from ....engine.runner import keep_going
from ....resources import RequestTemplate, Resource, ResourceFactory
from ....resources.kinds import Kind, kinds_of
from ....resources.runtimes import offers_external
from ....safety.fields import dig

CONTRACT = "the operation's contract"
SERVER_ERRORS = "RFC 9110 §15.6"
HUGE = 10**20
NOT_SET_UP = (502, 503, 504)
_LISTED_CASES = 6
# Real runtimes are rationed, so none is kept for these until the run ends.
_HOLD_A_RUNTIME = (
    "updateInstance",
    "changeInstanceState",
    "deleteInstance",
    "acquireInstanceLease",
    "releaseInstanceLease",
)


def where(applies: Callable[[Operation], object]) -> Callable[[Contracts], list[str]]:
    """For `each`: the operations that a check applies to."""
    return lambda contracts: [id for id, operation in contracts.operations.items() if applies(operation)]


def in_role(role: str, *, needs: str = "") -> Callable[[Contracts], list[str]]:
    """For `each`: the operations that create, read, list or delete some kind of object."""

    def operations(contracts: Contracts) -> list[str]:
        kinds = [kind for kind in kinds_of(contracts).values() if not needs or getattr(kind, needs)]
        return [id for kind in kinds if (id := getattr(kind, role)) in contracts.operations]

    return operations


def kind_with(factory: ResourceFactory, role: str, id: str) -> Kind | None:
    """Return the kind that an operation creates, reads, lists or deletes, as `role` says."""
    return next((kind for kind in factory.kinds.values() if getattr(kind, role) == id), None)


def id_parameters(operation: Operation) -> list[str]:
    """The path parameters that name a stored object, outermost first. A provider belongs to nobody."""
    names = [part.partition("}")[0] for part in operation.path.split("{")[1:]]
    return [name for name in names if name.lower().endswith("id") and name != "providerId"]


def is_update(operation: Operation) -> bool:
    """Whether an operation changes an object in place."""
    return operation.method in ("PATCH", "PUT")


async def working(target: Target, id: str) -> tuple[ResourceFactory, RequestTemplate]:
    """Return the factory, and a request of the operation that should succeed."""
    factory = await ResourceFactory.of(target)
    return factory, await factory.request(id)


async def untouched(target: Target, id: str) -> tuple[ResourceFactory, RequestTemplate]:
    """A working request that checks only ever send in ways that must have no effect, and so can share."""
    factory = await ResourceFactory.of(target)
    if id in _HOLD_A_RUNTIME and not offers_external(target):
        return factory, await factory.request(id)
    template = await factory.once(("untouched", id), partial(factory.request, id))
    if not await is_intact(factory, template):
        template = await factory.request(id)  # a fault has deleted it, which is not the next check's finding
    return factory, template


async def is_intact(factory: ResourceFactory, template: RequestTemplate) -> bool:
    """Return whether the object that a DELETE is about still exists."""
    resource = template.subject
    read = resource and template.operation.method == "DELETE" and factory.kinds[resource.kind].read
    return not (resource and read) or (await factory.http.call(read, resource.path)).ok


async def plain_exchange(factory: ResourceFactory, id: str) -> tuple[RequestTemplate, HttpResponse]:
    """Return the plainest request of an operation and its reply. It is sent once for all checks."""

    async def exchange() -> tuple[RequestTemplate, HttpResponse]:
        template = await factory.fill(await factory.request(id))
        reply = await factory.send(template)
        await factory.undo(template, reply)
        # A change can leave an object in a shape that only a later read shows.
        resource, changes = template.subject, template.operation.method not in ("GET", "DELETE")
        if resource and changes and (read := factory.kinds[resource.kind].read):
            await factory.http.call(read, resource.path)
        return template, reply

    return await factory.result_of(("plain", id), exchange)


async def confirm(factory: ResourceFactory, id: str) -> None:
    """Block unless the plain request succeeds, since only then does a refusal say something."""
    (await plain_exchange(factory, id))[1].need()


async def probe(factory: ResourceFactory, template: RequestTemplate, **more: Any) -> HttpResponse:
    """Send bad input. The caller judges a 5xx itself, as only it can name the input that caused it."""
    return await factory.send(template, upstream_fails=True, **more)


def declined_in_band(reply: HttpResponse) -> bool:
    """Whether a 200 carries an error of JSON-RPC or of a tool call."""
    own_error = {"invokeHermesRpc": "error", "executeToolCall": "isError"}.get(reply.subject or "")
    return bool(reply.ok and own_error and reply.get(own_error))


async def discard(factory: ResourceFactory, template: RequestTemplate, reply: HttpResponse) -> None:
    """Remove what bad input created, without reading it: it may be in any shape."""
    kind, id = factory.creates(template), reply.get("id")
    if reply.ok and kind and isinstance(id, str) and kind.name not in ("profile", "session", "turn"):
        name = "job" if kind.name == "instance" else kind.name
        await factory.remove(Resource(name, id, template.path | {kind.parameter: id}))


async def written(factory: ResourceFactory, template: RequestTemplate, reply: HttpResponse) -> Resource:
    """The object that a successful create or update wrote, as it reads now."""
    resource = await factory.made(template, reply) if factory.creates(template) else template.subject
    assert resource
    is_just_read = resource is not template.subject and resource.kind == "instance"
    if factory.kinds[resource.kind].read and not is_just_read:
        await factory.read(resource)
    return resource


async def dialled_if_needed(factory: ResourceFactory, template: RequestTemplate) -> None:
    """Block a request that sets up a profile unless the target reaches a double: it needs a runtime."""
    if any(dig(template.body, *path) for path in (["bootstrap"], ["profile"], ["template", "bootstrap"])):
        await factory.reachable()


def need_service(factory: ResourceFactory, template: RequestTemplate, reply: HttpResponse) -> None:
    """Block on a 5xx from what a target may lack: inference, tool callbacks, a real runtime's way out."""
    optional = reply.subject in ("createChatCompletion", "createCompletion", "createToolBinding")
    instance = template.path.get("instanceId")
    goes_out = (
        template.operation.effect == "external"
        and instance
        and not factory.target.state.guard.trust_in(instance).double
    )
    if (optional or goes_out) and reply.status in NOT_SET_UP:
        raise Blocked(f"{reply.subject} answered {reply.summary}: the target is not set up for it")


class Findings:
    """Collects the requests that failed for each cause, to report each cause once."""

    def __init__(self) -> None:
        self._causes: dict[str, tuple[str, HttpResponse, list[str]]] = {}

    def add(self, cause: str, expected: str, reply: HttpResponse, case: str) -> None:
        self._causes.setdefault(cause, (expected, reply, []))[2].append(f"{reply.status} for {case}")

    def count(self, cause: str) -> int:
        return len(self._causes[cause][2]) if cause in self._causes else 0

    def unless_refused(self, reply: HttpResponse, cause: str, case: str) -> None:
        if reply.status >= 500:
            self.add("server error", "a refusal (4xx), not a server error", reply, case)
        elif not reply.refused:
            self.add(cause, f"a refusal (4xx): {cause}", reply, case)

    def if_server_error(self, reply: HttpResponse, cause: str, case: str) -> None:
        if reply.status >= 500 and reply.status not in NOT_SET_UP:
            self.add(f"server error on {cause}", "success or a refusal (4xx)", reply, case)

    def __enter__(self) -> "Findings":
        return self

    def __exit__(self, *_: object) -> None:
        for cause, (expected, reply, cases) in self._causes.items():
            more = f"; and {len(cases) - _LISTED_CASES} more" if len(cases) > _LISTED_CASES else ""
            with keep_going():
                raise reply.failure(expected, "; ".join(cases[:_LISTED_CASES]) + more, cause=cause)


def readable_writes(contracts: Contracts) -> list[str]:
    """The operations whose bodies can be read back. Turns and builds show nothing of theirs."""
    kinds = [
        kind for kind in kinds_of(contracts).values() if kind.read and kind.name not in ("turn", "build")
    ]
    creates = {"createInstance", *(kind.create for kind in kinds)}
    routes = {contracts.operations[kind.read].path for kind in kinds if kind.read in contracts.operations}
    return where(lambda op: op.body and (op.id in creates or (is_update(op) and op.path in routes)))(
        contracts
    )
