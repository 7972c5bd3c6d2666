"""Builds real objects on a target. A fault on the way blocks the check that asked; it fails none."""

from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from ..clients.availability import Interrupted
from ..clients.http import HttpClient
from ..clients.http_response import HttpResponse
from ..clients.target import Target
from ..doubles.listener import Doubles
from ..doubles.tool_host import ToolHost
from ..engine.check import Blocked, Excluded, NotRun, Stopped
from ..engine.scope import scoped
from ..safety.fields import dig
from . import custom_kinds, readiness, restoring, runtimes, scripted_model, templates
from .bodies import BODIES, USEFUL
from .kinds import HOW_TO_REACH, KINDS, UNREACHABLE, Kind, RequestTemplate, Resource
from .lending import Lender
from .placeholders import filled
from .reader import ResourceReader

T = TypeVar("T")

_GO_WITH_THEIR_INSTANCE = ("profile", "session", "turn")


class ResourceFactory(ResourceReader):
    """Creates objects on a target, and valid requests inside them.

    Its instances are `external`, each with a double of its own, wherever the target can reach one.
    Otherwise profiles and what they hold are made on `--instance` or `--runtime`, as in `named`.
    """

    def __init__(self, target: Target, doubles: Doubles, *, on_named: bool = False) -> None:
        super().__init__(target)
        self.doubles = doubles
        self._on_named = on_named
        self._spares = 2 if runtimes.offers_external(target) else 1  # real runtimes are rationed
        self._failed_start: Blocked | None = None

    @staticmethod
    async def of(target: Target) -> "ResourceFactory":
        return await target.once(_create)

    @cached_property
    def named(self) -> "ResourceFactory | None":
        """A factory that builds inside the runtime that the user named, if they did."""
        options = self.target.options
        wanted = options.instance or (options.runtimes and not self.target.state.embedded)
        if wanted and not runtimes.offers_external(self.target):
            return self
        return (
            ResourceFactory(self.target, self.doubles, on_named=True)
            if wanted and not self._on_named
            else None
        )

    @cached_property
    def host(self) -> ToolHost:
        """The tool host of bundles and MCP servers that were given no other."""
        return self.doubles.tool_host()

    @cached_property
    def dialled_instances(self) -> Lender:
        """Lends instances to checks that look at a double, or script it."""
        return Lender(self.target, partial(self.fresh, "instance"), restoring.double, most=5)

    @cached_property
    def spare_instances(self) -> Lender:
        """Lends instances to be patched or stopped. Each has the name and labels that it was last given."""
        return Lender(
            self.target, partial(self.fresh, "instance"), partial(restoring.instance, self), most=self._spares
        )

    @cached_property
    def pools(self) -> dict[int, Lender]:
        """By size: lends pools whose members are all ready and free."""
        return {
            size: Lender(
                self.target,
                partial(self.fresh, "pool", desiredSize=size, maximumSize=size),
                partial(restoring.pool, self),
                most=self._spares if size == 1 else 1,
            )
            for size in (1, 2)
        }

    async def once(self, key: Hashable, make: Callable[[], Awaitable[Any]]) -> Any:
        """What `make` gives, made once for each key."""
        return await self.target.once(lambda _: make(), key=(self, key))

    async def result_of(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Return what `work` gives, done once for each key. The objects that it makes go when it ends."""

        async def tidily() -> T:
            async with scoped(self.target, is_awaited=True):
                return await work()

        return await self.once(key, tidily)

    # The doubles.

    async def reachable(self) -> Resource:
        """Return an instance whose double the target has dialled.

        Raises `Excluded` if the target was given no way to a double, and `Blocked` if it did not take one.
        """
        if not runtimes.offers_external(self.target):
            raise Excluded("it needs a double, and the target has no external runtime to put one behind")
        if not self.doubles.addressable:
            raise Excluded("it needs a way from the target back to the suite's doubles", HOW_TO_REACH)
        instance = await self.target.once(_first_instance)
        if not instance.behind:
            raise Blocked(UNREACHABLE, HOW_TO_REACH)
        return instance

    async def instances_work(self) -> None:
        """Raise unless more instances can be made. That is tried with one, before many are asked for."""
        if runtimes.offers_external(self.target):
            await self.target.once(_first_instance)
            return
        await self.target.once(_named_instance)
        await self.second_instance()
        if self._failed_start:
            raise self._failed_start

    async def second_instance(self) -> Resource:
        """Return a real instance that runs beside the named one. Not every host has room for it."""
        return await self.target.once(_second_instance)

    async def tool_host(self) -> ToolHost:
        """A new tool host that the target can reach."""
        await self.reachable()
        return self.doubles.tool_host()

    def runtime(self) -> dict[str, Any]:
        """A runtime for one new instance or pool."""
        external = runtimes.offers_external(self.target)
        return self.doubles.gateway().runtime if external else runtimes.named_runtime(self.target)

    # Objects.

    async def shared(self, kind: str) -> Resource:
        """One object of a kind for every check. Nobody may change or delete it."""
        return await self.once(kind, partial(self._make_shared, kind))

    async def fresh(
        self, kind: str, parent: Resource | None = None, *, wait: bool = True, **fields: Any
    ) -> Resource:
        """A new object, once it is ready. `fields` replace those of its body; None drops one."""
        if kind in ("instance", "pool"):
            await self.instances_work()
        if kind == "account":  # it is put straight into a double
            await self.reachable()
        parent = parent or await self.parent_for(kind)
        if self.kinds[kind].create is None:
            return await readiness.found_in(self, kind, parent)  # pyright: ignore[reportArgumentType]
        resource = await self.build(kind, parent, fields, wait=wait)
        if token := dig(resource.sent.get("template", resource.sent), "runtime", "authorization", "token"):
            with suppress(Blocked, Excluded):
                await self.reachable()
                resource.behind = self.doubles.gateways.get(token)
        return resource

    async def parent_for(self, kind: str) -> Resource | None:
        """Where a new object goes: in a parent of its own, unless it disturbs no neighbour."""
        parent = self.kinds[kind].parent
        if kind == "profile":
            return await self._dialled_instance()
        if kind == "session":
            return await self.shared("profile")
        if kind == "lease":
            return await self.pools[1].borrow()
        if kind == "job":
            shared = await self.shared("instance")
            return shared if shared.parent else await self.fresh("instance")
        return await self.fresh(parent) if parent else None

    async def build(
        self, kind: str, parent: Resource | None, fields: dict[str, Any], wait: bool = True
    ) -> Resource:
        if parent and kind != "lease" and self._is_undialled(parent):
            await self.reachable()
        template = templates.template_in(self, self.kinds[kind].create or "", parent)
        if template.body is not None:
            given = templates.literal(self, USEFUL.get(kind, {})) | fields
            if kind == "profile" and parent and parent.model:
                given["config"] = given.get("config", {}) | {"model": parent.model}
            template = template.but(body={k: v for k, v in (template.body | given).items() if v is not None})
        template = await self.fill(template)
        reply = await self.send(template)
        if kind == "instance" and not reply.ok:  # there are two ways to make one
            template = template.but(operation=self.operation("createInstance"))
            reply = await self.send(template)
        try:
            resource = await self.made(template, reply.need(), wait=wait)
            if kind == "instance" and resource.doc.get("status") == "failed":
                raise Blocked("the instance failed to start")
        except Blocked as why:
            is_real = kind == "instance" and dig(template.body, "runtime", "kind") != "external"
            if not is_real or not reply.ok or isinstance(why, Interrupted | Stopped):
                raise
            reason = f"a runtime did not start, so no more were asked for: {why.reason}"
            self._failed_start = self._failed_start or Blocked(reason, why.unlock)
            raise self._failed_start from None
        return resource

    def creates(self, template: RequestTemplate) -> Kind | None:
        id = "provisionUserInstance" if template.operation.id == "createInstance" else template.operation.id
        return next((kind for kind in self.kinds.values() if kind.create == id), None)

    async def made(self, template: RequestTemplate, reply: HttpResponse, *, wait: bool = True) -> Resource:
        """The object that a successful create made."""
        kind = self.creates(template)
        assert kind, f"{template.operation.id} creates nothing"
        if kind.name == "instance":
            resource = await readiness.instance_of(self, reply)
        else:
            id = readiness.id_of(reply)
            resource = Resource(
                kind.name, id, template.path | {kind.parameter: id}, reply.json, parent=template.subject
            )
        resource.sent = template.body or {}
        if wait:
            await readiness.settle(self, resource)
        resource.at_first = resource.doc
        return resource

    async def close(self, session: Resource) -> None:
        """Prompt a session and close it: Hermes resumes or deletes no other."""
        await self.fresh("turn", session)
        (await self.http.call("actOnSession", session.path, json={"type": "close"})).need()

    async def remove(self, resource: Resource) -> None:
        """Remove an object now, not at the end of the run. What resists is left to the final cleanup."""
        if resource.kind == "build" and resource.doc.get("status") not in readiness.BUILD_ENDS:
            await self.http.housekeeping().call("cancelImageBuild", resource.path)
        elif resource.kind in KINDS:
            await self.target.remove(resource.id, resource.kind)
        elif entry := self.target.state.ledger.get(resource.id, resource.kind):
            await custom_kinds.remove(self, entry)

    # Requests.

    async def request(
        self, operation_id: str, subject: Resource | None = None, *, own: bool = False
    ) -> RequestTemplate:
        """A valid request inside real objects: shared ones for a read, and others for a change.

        An instance may have been changed by an earlier check, unless it is to be the request's `own`.
        """
        subject = subject or await templates.subject_for(self, self.operation(operation_id), own)
        return templates.template_in(self, operation_id, subject)

    async def fill(self, template: RequestTemplate) -> RequestTemplate:
        """Fix a template's placeholders, so that it can be sent twice as the same request."""
        body, headers = await filled(self, [template.body, template.headers], template.subject)
        return template.but(body=body, headers=headers)

    async def send(
        self, template: RequestTemplate, http: HttpClient | None = None, **more: Any
    ) -> HttpResponse:
        """Send a template, with further keywords of `HttpClient.call`."""
        template = await self.fill(template)
        more |= (
            {"json": template.body}
            if template.raw is None and template.body is not None
            else {"raw": template.raw}
        )
        more |= {"query": template.query, "headers": template.headers}
        reply = await (http or self.http).call(template.operation.id, template.path, **more)
        if reply.ok and (kind := self.creates(template)) and kind.name not in KINDS:
            custom_kinds.adopt(self, kind, template, reply)
        return reply

    async def undo(self, template: RequestTemplate, reply: HttpResponse) -> None:
        """Take back what a request created, so that it can be sent again."""
        if reply.ok and (kind := self.creates(template)):
            try:
                if kind.name == "instance" and self.target.state.ledger.owns(reply.get("id"), "job"):
                    return await self.target.remove(reply["id"], "job")
                resource = await self.made(template, reply, wait=kind.name != "build")
                if kind.name not in _GO_WITH_THEIR_INSTANCE:
                    await self.remove(resource)
            except Stopped:
                raise
            except NotRun:
                pass

    async def _make_shared(self, kind: str) -> Resource:
        if kind == "instance":
            if self._on_named or not runtimes.offers_external(self.target):
                return await self.target.once(_named_instance)
            return await self.target.once(_first_instance)
        if kind == "profile":
            instance = await self._dialled_instance()
            return await (self.fresh(kind, instance) if instance.behind else self.first_profile(instance))
        if kind == "pool":
            return await self.fresh(kind, desiredSize=1)
        if kind == "lease":
            return await self.fresh(kind, await self.shared("pool"))
        own_parent = kind in ("binding", "login", "account")
        parent = self.kinds[kind].parent
        return await self.fresh(kind, None if own_parent or not parent else await self.shared(parent))

    async def _dialled_instance(self) -> Resource:
        if self._on_named:
            return await self.shared("instance")
        try:
            return await self.reachable()
        except (Blocked, Excluded) as why:
            if self.named:
                return await self.named.shared("instance")
            if isinstance(why, Excluded) and not why.unlock:
                raise Excluded("it needs a runtime", "--instance ID or --runtime KIND") from None
            raise

    def _is_undialled(self, resource: Resource) -> bool:
        """Whether its runtime is a double, which the target may never have dialled."""
        return self.target.state.guard.trust_in(resource.path.get("instanceId")).double and not self._on_named


async def _create(target: Target) -> ResourceFactory:
    factory = ResourceFactory(target, await Doubles.start(target))
    target.defer(partial(custom_kinds.remove_all, factory), before_cleanup=True)
    return factory


async def _named_instance(target: Target) -> Resource:
    """The instance of `--instance`, or else a new one of `--runtime`."""
    factory = await ResourceFactory.of(target)
    if id := target.options.instance:
        instance = Resource("instance", id, {"instanceId": id})
        await factory.read(instance)
        return instance
    instance = await factory.build("instance", None, {"runtime": runtimes.named_runtime(target)})
    await scripted_model.install(factory, instance)
    return instance


async def _second_instance(target: Target) -> Resource:
    factory = await ResourceFactory.of(target)
    try:
        return await factory.build("instance", None, {"runtime": runtimes.named_runtime(target)})
    except Blocked as why:
        why.unlock = why.unlock or ("" if target.options.instance else "--max-runtimes 1")
        raise


async def _first_instance(target: Target) -> Resource:
    """Adopt a double and see whether it is dialled: a server may call an instance ready unseen."""
    factory = await ResourceFactory.of(target)
    double = factory.doubles.gateway()
    try:
        instance = await factory.build("instance", None, {"runtime": double.runtime})
    except Blocked as error:
        if double.requests or error.unlock or isinstance(error, Interrupted | Stopped):
            raise
        ending = Blocked if factory.doubles.addressable else Excluded
        raise ending(f"{error.reason}; perhaps {UNREACHABLE}", HOW_TO_REACH) from error
    if factory.doubles.addressable:
        # A server that cannot dial answers these with a 5xx, which is no fault of its own.
        http = factory.http.housekeeping()
        try:
            profile = await factory.first_profile(instance)
            await http.call("invokeHermesRpc", profile.path, json=BODIES["invokeHermesRpc"])
        except Interrupted:
            raise
        except (NotRun, KeyError):
            pass
        if not double.requests:
            await http.call("createProfile", instance.path, json={"name": target.name("probe")})
    instance.behind = double if double.requests else None
    return instance
