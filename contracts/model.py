"""What a set of contracts declares: operations, methods, server requests and notifications."""

from dataclasses import dataclass, field
from typing import Any

from .schema import Schema

UNLABELLED = "unlabelled"  # the effect of an operation or method that nobody has judged


@dataclass(frozen=True, slots=True)
class Source:
    """Where one document came from."""

    name: str
    file: str
    sha256: str
    version: str
    repairs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    """An HTTP operation's input outside the body."""

    name: str
    location: str  # path, query, header or cookie
    required: bool
    schema: Schema
    key: str  # its name; or `location:name`, if an earlier one in another location has that name
    style: str
    explode: bool
    media_type: str | None = None  # of a parameter that has `content` in place of a style
    allows_empty: bool = False  # an empty value counts as none


@dataclass(frozen=True, slots=True, eq=False)
class Content:
    """A body in one media type."""

    declared: str  # as the document has it, so perhaps a range, or with parameters
    schema: Schema
    encoding: dict[str, Any] = field(default_factory=dict)  # of a form's fields


@dataclass(frozen=True, slots=True, eq=False)
class ResponseSpec:
    """One declared response. The first two fields are of its main content, and None without a body."""

    media_type: str | None
    schema: Schema | None
    contents: tuple[Content, ...] = ()  # the main one first
    headers: tuple[Parameter, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """An HTTP operation, as its OpenAPI document declares it."""

    id: str
    document: str
    method: str  # upper case
    path: str
    family: str
    effect: str
    parameters: tuple[Parameter, ...]
    body: Schema | None
    body_required: bool
    body_media_type: str | None
    responses: dict[str, ResponseSpec]  # by "200", "4XX" or "default"
    stream_item: Schema | None = None  # each `data:` of an event stream, if a contract types it
    twins: tuple[str, ...] = ()  # other operations on the same method and path
    bodies: tuple[Content, ...] = ()  # the main one first, which `body` and `body_media_type` describe
    base_paths: tuple[str, ...] = ()  # of its servers, without a last slash
    is_foreign: bool = False  # it is not EDITH's, so only what its document says holds for it

    @property
    def routes(self) -> list[str]:
        """Its path below each base path, and bare."""
        return [base + self.path for base in dict.fromkeys((*self.base_paths, ""))]

    @property
    def success_statuses(self) -> list[int]:
        """The declared 2xx statuses, or 200 if `default` has to stand for them."""
        declared = sorted(int(key.replace("X", "0")) for key in self.responses if key.startswith("2"))
        return declared or ([200] if "default" in self.responses else [])

    @property
    def usual_status(self) -> int:
        """The status of a request that works: its first success, or its redirect, or else 200."""
        others = sorted(int(key.replace("X", "0")) for key in self.responses if key[0] == "3")
        return (self.success_statuses or others or [200])[0]

    def response(self, status: int) -> ResponseSpec | None:
        """The response declared for a status. Beside a declared success, `default` is for errors only."""
        declared = self.responses.get(str(status)) or self.responses.get(f"{status // 100}XX")
        if declared or (status < 400 and any(key.startswith("2") for key in self.responses)):
            return declared
        return self.responses.get("default")

    def parameter(self, name: str) -> Parameter | None:
        return next((item for item in self.parameters if item.name.lower() == name.lower()), None)


@dataclass(frozen=True, slots=True, eq=False)
class Method:
    """A JSON-RPC method or server request. `params` is the schema of the wire `params` object."""

    name: str
    params: Schema
    result: Schema
    effect: str = UNLABELLED
    calls_model: bool = False
    needs_session: bool = False
    session_id_kind: str = "none"  # none, optional, live, stored, live_or_stored or oauth_flow
    pooled: bool = False  # Hermes runs it on a worker, so later calls can overtake it
    positions: tuple[str, ...] | None = None  # the names of its params in order, if it takes a list
    takes_names: bool = True  # whether it takes an object
    has_result: bool = True  # if not, it is only ever sent as a notification
    is_foreign: bool = False  # its catalog is not Hermes's, so only what that says holds for it

    def named(self, params: Any) -> dict[str, Any]:
        """Return wire params by name. ValueError says what they must be."""
        if params is None or (isinstance(params, dict) and self.takes_names):
            return params or {}
        if not isinstance(params, list) or self.positions is None:
            raise ValueError("expected an object" if self.takes_names else "expected an array")
        if len(params) > len(self.positions):
            raise ValueError(f"expected at most {len(self.positions)} values")
        return dict(zip(self.positions, params, strict=False))

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def takes_profile(self) -> bool:
        return "profile" in self.params.properties


@dataclass(frozen=True, eq=False)
class Contracts:
    """Everything that a set of documents declares, by name."""

    operations: dict[str, Operation] = field(default_factory=dict)
    methods: dict[str, Method] = field(default_factory=dict)
    server_requests: dict[str, Method] = field(default_factory=dict)
    notifications: dict[str, Schema] = field(default_factory=dict)  # the payload of each event type
    sources: tuple[Source, ...] = ()
    documents: dict[str, dict] = field(default_factory=dict, repr=False)  # repaired, without prose

    @property
    def has_edith_operations(self) -> bool:
        return not all(operation.is_foreign for operation in self.operations.values())

    @property
    def has_foreign_catalog(self) -> bool:
        return bool(self.methods) and next(iter(self.methods.values())).is_foreign

    @property
    def checksums(self) -> dict[str, str]:
        return {source.name: source.sha256 for source in self.sources}
