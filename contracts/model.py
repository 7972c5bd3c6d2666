"""What a set of contracts declares: operations, methods, server requests and notifications."""

from dataclasses import dataclass, field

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


@dataclass(frozen=True, slots=True, eq=False)
class ResponseSpec:
    """One declared response. Without a body, both fields are None."""

    media_type: str | None
    schema: Schema | None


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

    @property
    def success_statuses(self) -> list[int]:
        return sorted(int(key.replace("X", "0")) for key in self.responses if key.startswith("2"))

    def response(self, status: int) -> ResponseSpec | None:
        """The response declared for a status. `default` stands for errors only."""
        declared = self.responses.get(str(status)) or self.responses.get(f"{status // 100}XX")
        return declared or (self.responses.get("default") if status >= 400 else None)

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
    def checksums(self) -> dict[str, str]:
        return {source.name: source.sha256 for source in self.sources}
