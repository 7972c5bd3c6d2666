"""The kinds of object in the control plane, and the records that the factory hands to checks."""

from dataclasses import dataclass, field, replace
from typing import Any

from ...contracts import Contracts, Operation
from ..doubles.gateway import GatewayDouble
from ..engine.check import Blocked

UNREACHABLE = "the target cannot reach the suite's doubles"
HOW_TO_REACH = "--listen HOST:PORT --advertise URL"


@dataclass(frozen=True)
class Kind:
    """A kind of object, named as in the ledger, and the operations on it."""

    name: str
    parameter: str  # its path parameter
    parent: str | None  # what must exist first
    create: str | None = None
    read: str | None = None
    list: str | None = None
    delete: str | None = None


def _kind(name: str, parent: str | None, operations: str, parameter: str = "") -> tuple[str, Kind]:
    ids = [None if id == "-" else id for id in operations.split()]
    return name, Kind(name, parameter or f"{name}Id", parent, *ids)


KINDS = dict(
    [
        _kind("instance", None, "provisionUserInstance getInstance listInstances deleteInstance"),
        _kind("job", "instance", "- getProvisioningJob"),
        _kind("profile", "instance", "createProfile getProfile listProfiles deleteProfile"),
        _kind("session", "profile", "createSession getSession listSessions deleteSession"),
        _kind("turn", "session", "submitTurn getTurn"),
        _kind("pool", None, "createPool getPool listPools deletePool"),
        _kind("lease", "pool", "acquireInstanceLease - - releaseInstanceLease"),
        _kind("bundle", None, "createToolBundle getToolBundle listToolBundles deleteToolBundle"),
        _kind("binding", "profile", "createToolBinding getToolBinding listToolBindings deleteToolBinding"),
        _kind("server", None, "createMcpServer getMcpServer listMcpServers deleteMcpServer"),
        _kind("recipe", None, "createImageRecipe getImageRecipe listImageRecipes deleteImageRecipe"),
        _kind("build", None, "startImageBuild getImageBuild listImageBuilds"),
        _kind("image", "build", "- getManagedImage listManagedImages deleteManagedImage"),
        _kind("provider", "profile", "- getAuthProvider listAuthProviders"),
        _kind("login", "provider", "startProviderLogin getProviderLogin"),
        _kind("account", "provider", "- - listProviderAccounts removeProviderAccount", "accountIndex"),
    ]
)


def kinds_of(contracts: Contracts) -> dict[str, Kind]:
    """The known kinds, and one for each other collection of a user's own contract."""
    kinds = dict(KINDS)
    routes = {(operation.method, operation.path): id for id, operation in contracts.operations.items()}
    for path in sorted({path for _, path in routes if path.endswith("}")}):
        collection, _, parameter = path.removesuffix("}").rpartition("/{")
        by_parameter = {kind.parameter: name for name, kind in kinds.items()}
        if parameter not in by_parameter and (create := routes.get(("POST", collection))):
            parent = by_parameter.get(collection.rpartition("{")[2].partition("}")[0])
            others = [routes.get(route) for route in (("GET", path), ("GET", collection), ("DELETE", path))]
            name = parameter.removesuffix("Id")
            kinds[name] = Kind(name, parameter, parent, create, *others)
    return kinds


@dataclass(eq=False)
class Resource:
    """An object that exists on the target."""

    kind: str
    id: str
    path: dict[str, str]  # the path parameters of it and its parents
    doc: dict[str, Any] = field(default_factory=dict)  # as last read
    sent: Any = None  # the body that made it
    parent: "Resource | None" = None
    behind: GatewayDouble | None = None
    model: dict[str, str] | None = None  # the settings by which its profiles reach the scripted model
    at_first: dict[str, Any] = field(default_factory=dict)  # as it read once it was ready
    is_spent: bool = False  # a request has been aimed at it that cannot be sent twice

    @property
    def double(self) -> GatewayDouble:
        """The mock gateway behind its instance or pool."""
        if self.behind:
            return self.behind
        if self.parent:
            return self.parent.double
        raise Blocked(UNREACHABLE, HOW_TO_REACH)

    def up(self, kind: str) -> "Resource":
        """Itself, or its ancestor of a kind."""
        if self.kind == kind:
            return self
        assert self.parent, f"no {kind} above it"
        return self.parent.up(kind)

    @property
    def scope(self) -> dict[str, str]:
        """Its profile, as the scope of a tool binding or the target of a tool call."""
        return {"level": "profile"} | self.up("profile").path


@dataclass(frozen=True)
class RequestTemplate:
    """A request that has not been sent. Its texts may hold placeholders such as `<name>`."""

    operation: Operation
    path: dict[str, str] = field(default_factory=dict)
    body: Any = None
    query: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str | None] = field(default_factory=dict)  # None leaves a header out
    raw: bytes | None = None  # sent in place of the body
    subject: Resource | None = None  # the innermost object that it is about
    label: str = ""  # what sets it apart from the operation's plainest request
    refusable: bool = False  # valid, yet a server may decline it
    option: str = ""  # the one field or header that it adds, if that is all
    base: Any = None  # the body without that option

    def sets(self, field: str) -> bool:
        """Return whether its option is a field, or holds it."""
        return f"{field}.".startswith(f"{self.option}.")

    def but(self, **changes: Any) -> "RequestTemplate":
        return replace(self, **changes)

    def with_parameter(self, name: str, value: Any) -> "RequestTemplate":
        """With a declared parameter set, wherever it goes; None leaves it out."""
        parameter = self.operation.parameter(name)
        assert parameter, f"{self.operation.id} has no parameter {name}"
        if parameter.location == "path":
            return self.but(path=self.path | {name: value})
        if parameter.location == "header":
            return self.but(headers=self.headers | {name: value})
        query = self.query | {name: value}
        return self.but(query={key: item for key, item in query.items() if item is not None})


def as_instance(document: dict[str, Any]) -> Resource:
    """Return the instance that a document with its `id` describes."""
    return Resource("instance", str(document.get("id")), {"instanceId": str(document.get("id"))}, document)
