"""The claims file: what a plugin promises, beyond what every plugin must do."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from ....contracts import InputError, read_document
from ...doubles.upstream import UpstreamReply
from .stories import StoryName, story_for

VERSION = 1
MAX_BYTES = 2**20
MAX_CALLS = 500

Name = Annotated[str, Meta(min_length=1)]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")]
Scalar = str | int | float | bool
Count = Annotated[int, Meta(ge=0)]

_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


class _Strict(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Upstream(_Strict):
    """The service that the plugin calls."""

    headers: dict[str, Scalar] = {}
    replies: list[UpstreamReply] = []


class ClaimedStep(_Strict):
    """One call of a tool, and what must come of it."""

    tool: Name
    arguments: dict[str, Any] = {}
    replies: list[UpstreamReply] = []
    expect: dict[str, Any] = {}
    contains: list[str] = []
    lacks: list[Name] = []
    requests: list[Name] | None = None
    sent_once: list[Name] = []
    save: dict[Variable, Name] = {}
    blocked: bool | None = None
    returns: Any = msgspec.UNSET

    @property
    def has_stand_in(self) -> bool:
        """Whether the claim is about the plugin's hooks, so that the tool itself does not run."""
        return self.blocked is not None or self.returns is not msgspec.UNSET


class ClaimedCall(ClaimedStep, kw_only=True):
    """A step that stands alone."""

    name: Name
    without_modules: list[Name] = []


class Resume(_Strict):
    """Steps that each run in a new process."""

    name: Name
    steps: Annotated[list[ClaimedStep], Meta(min_length=2, max_length=10)]
    new_home: bool = False


class ClaimedEvent(_Strict):
    """An event that the plugin must produce."""

    event: Name
    hook: Name | None = None
    where: dict[str, Any] = {}
    times: Count | None = None
    per_session: Name | None = None
    story: StoryName | None = field(default=None, name="in")

    @property
    def told_in(self) -> StoryName:
        return self.story or story_for(self.hook or "")

    @property
    def label(self) -> str:
        source = self.hook or f"{'each session of ' if self.per_session else ''}{self.told_in}"
        return f"{source} -> {self.event}"


class Events(_Strict):
    """Where the plugin's events go: a file of JSON lines in its home, or else the upstream."""

    expect: Annotated[list[ClaimedEvent], Meta(min_length=1)]
    file: Name | None = None
    name_field: Name = "type"


class Claims(_Strict):
    """What a Hermes plugin promises."""

    version: Literal[1]
    key: Annotated[str, Meta(pattern=r"^\w[\w./-]*$")] | None = None
    modes: list[Literal["entry-point", "directory"]] = []
    shim: Name | None = None
    recipes: dict[Name, Name] = {}
    secrets: list[Variable] = []
    env: dict[Variable, Scalar] = {}
    config: dict[str, Any] = {}
    toolset: Name | None = None
    tools: list[Name] = []
    skills: list[Name] = []
    hooks: list[Name] = []
    context: Name | None = None
    upstream: Upstream = field(default_factory=Upstream)
    calls: Annotated[list[ClaimedCall], Meta(max_length=MAX_CALLS)] = []
    resumes: Annotated[list[Resume], Meta(max_length=20)] = []
    events: Events | None = None


def read_claims(path: Path) -> Claims:
    """Read and validate a claims file."""
    data = read_document(path, MAX_BYTES)
    if not isinstance(data, dict) or "version" not in data:
        raise InputError(f"{path}: not a claims file: it must be a mapping with `version: {VERSION}`")
    if data["version"] != VERSION:
        raise InputError(f"{path}: version {data['version']!r} is unknown; it must be the number {VERSION}")
    for name in (name for name, value in data.items() if value is None):
        raise InputError(f"{path}: it has no value; give it one, or remove it - at `$.{name}`")
    try:
        claims = msgspec.convert(data, Claims)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
    for place, problem in _problems(claims):
        raise InputError(f"{path}: {problem} - at `$.{place}`")
    return claims


def _problems(claims: Claims) -> Iterator[tuple[str, str]]:
    for section, items in (("calls", claims.calls), ("resumes", claims.resumes)):
        names = [item.name for item in items]
        for index, name in enumerate(names):
            if name in names[:index]:
                yield f"{section}[{index}].name", f"the name {name!r} is used twice"
    if claims.toolset and not claims.tools:
        yield "toolset", "it is checked for each of `tools`, and there are none"
    known = {"upstream", "home", *claims.secrets}
    for name in ("env", "config", "upstream"):
        yield from _unknown_placeholders(name, getattr(claims, name), known)
    for index, call in enumerate(claims.calls):
        yield from _step_problems(f"calls[{index}]", call, known)
    for index, resume in enumerate(claims.resumes):
        saved = set(known)
        for number, step in enumerate(resume.steps):
            yield from _step_problems(f"resumes[{index}].steps[{number}]", step, saved)
            saved |= step.save.keys()
    for name, code in {"shim": claims.shim, **{f"recipes.{k}": v for k, v in claims.recipes.items()}}.items():
        try:
            compile(code or "", name, "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            yield name, f"not Python: {error}"
    if claims.events:
        file = Path((claims.events.file or "").removeprefix("~/"))
        if file.anchor or ".." in file.parts:
            yield "events.file", "it must lie in the throwaway home, as in ~/.example/events.jsonl"


def _step_problems(place: str, step: ClaimedStep, known: set[str]) -> Iterator[tuple[str, str]]:
    said = step.expect or step.contains or step.lacks or step.save or step.sent_once
    if not said and step.requests is None and step.blocked is None:
        keys = "`expect`, `contains`, `lacks`, `requests`, `sent_once`, `blocked` or `save`"
        yield place, f"it claims nothing: give it {keys}"
    yield from _unknown_placeholders(place, step, known)


def _unknown_placeholders(place: str, value: Any, known: set[str]) -> Iterator[tuple[str, str]]:
    for name in _PLACEHOLDER.findall(msgspec.json.encode(value).decode()):
        if name not in known:
            yield place, f"${{{name}}} is none of: {', '.join(sorted(known))}"


def filled(value: Any, values: Mapping[str, Any]) -> Any:
    """A copy with each `${name}` replaced. One that is a whole string keeps the type of its value."""
    if isinstance(value, str):
        if whole := _PLACEHOLDER.fullmatch(value):
            return values[whole[1]]
        return _PLACEHOLDER.sub(lambda match: text_of(values[match[1]]), value)
    if isinstance(value, list):
        return [filled(item, values) for item in value]
    if isinstance(value, dict):
        return {name: filled(item, values) for name, item in value.items()}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **filled(msgspec.structs.asdict(value), values))
    return value


def text_of(value: Any) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def pick(value: Any, path: str) -> Any:
    """The part at a dotted path; UNSET if there is none."""
    for part in path.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(part, msgspec.UNSET) if isinstance(value, dict) else msgspec.UNSET
    return value


def holds(actual: Any, wanted: Any) -> bool:
    """Whether `actual` is `wanted`, leaving aside keys that `wanted` does not name."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            name in actual and holds(actual[name], item) for name, item in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return actual == wanted and isinstance(actual, bool) == isinstance(wanted, bool)
