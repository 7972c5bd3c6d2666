"""Cases as data: their format, and reading the built-in files and the user's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import orjson
from msgspec import Meta, Struct

from ....contracts import InputError, Schema, read_document

T = TypeVar("T")
Json = dict[str, Any]

VERSION = 1
MAX_CASES = 1000  # in one file
MAX_FILE_BYTES = 4 * 1024 * 1024
BUILT_IN = [Path(__file__).with_name(name) for name in ("cases_calls.yaml", "cases_turns.yaml")]
_META_SCHEMA = Schema({"$ref": "https://json-schema.org/draft/2020-12/schema"})
_ID = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class Tool(_Strict):
    """A tool as a case file defines it."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    description: str | None = None
    parameters: Json = msgspec.field(default_factory=lambda: {"type": "object", "properties": {}})


class Match(_Strict):
    """What a value must be like. `contains`, `lacks` and `matches` see other values than strings as JSON."""

    equals: Any = msgspec.UNSET
    contains: str | list[str] = []
    lacks: str | list[str] = []
    matches: str = ""

    def accepts(self, value: Any) -> bool:
        text = as_text(value)
        folded = text.casefold()
        return (
            (self.equals is msgspec.UNSET or self.equals == value)
            and all(part.casefold() in folded for part in listed(self.contains))
            and not any(part.casefold() in folded for part in listed(self.lacks))
            and _pattern(self.matches).is_valid(text)
        )

    def __str__(self) -> str:
        parts = [] if self.equals is msgspec.UNSET else [f"is {self.equals!r}"]
        parts += [f"contains {part!r}" for part in listed(self.contains)]
        parts += [f"lacks {part!r}" for part in listed(self.lacks)]
        return " and ".join(parts + [f"matches /{self.matches}/"] * bool(self.matches)) or "is given"


class Pattern(_Strict):
    """A kind of call, and the result that it is given in place of being run."""

    tool: str | Annotated[list[str], Meta(min_length=1)]
    arguments: Json = {}  # a Match for each, once the file is read
    result: Any = None
    after: Annotated[int, Meta(ge=0)] = 0  # in `allow`: how many wanted calls must have been made
    otherwise: list["Pattern"] = msgspec.field(default_factory=list, name="or")

    def find(self, tool: str, arguments: Json) -> "Pattern | None":
        """This pattern or the alternative that a call fits."""
        if tool in listed(self.tool) and all(
            name in arguments and match.accepts(arguments[name]) for name, match in self.arguments.items()
        ):
            return self
        return next(filter(None, (other.find(tool, arguments) for other in self.otherwise)), None)

    def __str__(self) -> str:
        where = ", ".join(f"{name} {match}" for name, match in self.arguments.items())
        own = " or ".join(listed(self.tool)) + (f" where {where}" if where else "")
        return ", or ".join([own, *map(str, self.otherwise)])


class EarlierCall(_Strict):
    """A call in a case's history, with its result."""

    tool: str
    result: Any
    arguments: Json | str = {}  # a string goes out as it is, JSON or not


class Earlier(_Strict):
    """One message before the reply that is judged."""

    user: str = ""
    assistant: str = ""
    calls: list[EarlierCall] = []


class Spec(_Strict):
    """One case as it is written."""

    id: str
    title: str = ""
    level: str = "must"
    system: str = ""
    tools: list[str] = []
    history: list[Earlier] = []
    prompt: str = ""
    stream: bool = False
    calls: list[Pattern] = []
    together: bool = False
    in_order: bool = False
    allow: list[Pattern] = []
    answer: Any = None  # a Match, once the file is read


class _File(_Strict):
    version: Any = VERSION
    tools: list[Any] = []
    cases: Annotated[list[Any], Meta(max_length=MAX_CASES)] = []


@dataclass(frozen=True)
class Offered:
    """A tool that is offered to the model."""

    definition: Json  # as it is sent
    schema: Schema


@dataclass(frozen=True)
class ModelCase:
    """A case with its tools, ready to play."""

    spec: Spec
    tools: dict[str, Offered]
    source: str


def listed(value: str | list[str]) -> list[str]:
    """Return one string, or several, as a list."""
    return [value] if isinstance(value, str) else value


def as_text(value: Any) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


@cache
def _pattern(expression: str) -> Schema:
    """Compile a pattern with the validator's engine, which unlike `re` takes bounded time on any text."""
    return Schema({"pattern": expression}, "matches")


@cache
def standard_tools() -> dict[str, Offered]:
    """Return the built-in tools by name."""
    path = Path(__file__).with_name("tools.yaml")
    return _tools(_read(path), path)


def load_cases(paths: Iterable[Path] = ()) -> list[ModelCase]:
    """The built-in cases, then those of each file."""
    cases: dict[str, ModelCase] = {}
    for path in (*BUILT_IN, *paths):
        file = _read(path)
        if not file.cases:
            raise InputError(f"{path}: it has no `cases`")
        tools = standard_tools() | _tools(file, path)
        for number, data in enumerate(file.cases, 1):
            name = f" ({data['id']})" if isinstance(data, dict) and "id" in data else ""
            try:
                spec = _convert(data, Spec)
                spec.tools = spec.tools or list(standard_tools() if path in BUILT_IN else tools)
                spec = _checked(spec, tools)
                if spec.id in cases:
                    raise InputError("another case has this id")
            except InputError as error:
                raise InputError(f"{path}: case {number}{name}: {error}") from None
            offered = {name: tools[name] for name in spec.tools}
            source = "hermes-testkit case, model-labelled" if path in BUILT_IN else path.name
            cases[spec.id] = ModelCase(spec, offered, source)
    return list(cases.values())


def _convert(data: Any, shape: type[T], where: str = "") -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise InputError(where + str(error).replace(" - at `$.", ", at `")) from None


def _read(path: Path) -> _File:
    data = read_document(path, MAX_FILE_BYTES)
    if not isinstance(data, dict):
        raise InputError(f"{path}: a case file is an object with `version` and a list of `cases`")
    if str(data.get("version", VERSION)) != str(VERSION):
        raise InputError(f"{path}: this release reads case file version {VERSION}, not {data['version']!r}")
    return _convert(data, _File, f"{path}: ")


def _tools(file: _File, path: Path) -> dict[str, Offered]:
    tools: dict[str, Offered] = {}
    for number, data in enumerate(file.tools, 1):
        where = f"{path}: tool {number}"
        # A definition pasted from a request has OpenAI's wrapper.
        tool = _convert(data.get("function", data) if isinstance(data, dict) else data, Tool, f"{where}: ")
        if tool.name in tools:
            raise InputError(f"{where}: another tool is called {tool.name}")
        if problems := _META_SCHEMA.problems(tool.parameters):
            raise InputError(f"{where} ({tool.name}): parameters.{problems[0]}")
        schema = Schema(tool.parameters, where)
        schema.is_valid({})  # compiles it
        tool.description = tool.description or ""
        tools[tool.name] = Offered({"type": "function", "function": msgspec.to_builtins(tool)}, schema)
    return tools


def _checked(spec: Spec, tools: dict[str, Offered]) -> Spec:
    spec.id, spec.level = spec.id.strip().lower(), spec.level.strip().lower()
    if not _ID.fullmatch(spec.id) or spec.id.partition(".")[0] == "wire":
        raise InputError("an id is words joined by dots, such as mine.reads-a-file; `wire` is taken")
    if spec.level not in ("must", "should"):
        raise InputError(f"`level` is must or should, not {spec.level!r}")
    if any(bool(item.user) == bool(item.assistant or item.calls) for item in spec.history):
        raise InputError("each item of `history` has either `user`, or `assistant` and/or `calls`")
    if not spec.prompt.strip() and not (spec.history and spec.history[-1].calls):
        raise InputError("give a `prompt`, or a `history` that ends with `calls`")
    if spec.together and (len(spec.calls) < 2 or spec.in_order):
        raise InputError("`together` needs two or more `calls`, and excludes `in_order`")
    if any(pattern.after for pattern in spec.calls):
        raise InputError("`after` is for `allow`; to order `calls`, use `in_order`")
    if unknown := set(spec.tools) - tools.keys():
        raise InputError(f"`tools`: {min(unknown)!r} is none of: {', '.join(tools)}")
    for pattern in (*spec.calls, *spec.allow):
        _prepare(pattern, {name: tools[name] for name in spec.tools})
    if spec.answer is not None:
        given = spec.answer if isinstance(spec.answer, dict | list) else as_text(spec.answer)
        spec.answer = _match(given if isinstance(given, dict) else {"contains": given}, "answer")
    return spec


def _prepare(pattern: Pattern, offered: dict[str, Offered]) -> None:
    """Turn its arguments into matches, and refuse what no model could satisfy."""
    for tool in listed(pattern.tool):
        if tool not in offered:
            raise InputError(f"the tool {tool!r} is none of those offered: {', '.join(offered)}")
        known = offered[tool].schema.properties
        if known and (unknown := pattern.arguments.keys() - known.keys()):
            raise InputError(f"{tool} has no argument {min(unknown)!r}, only: {', '.join(known)}")
    pattern.arguments = {
        name: _match(value if isinstance(value, dict) else {"equals": value}, f"argument {name}")
        for name, value in pattern.arguments.items()
    }
    for other in pattern.otherwise:
        other.result = pattern.result if other.result is None else other.result
        _prepare(other, offered)


def _match(data: Json, where: str) -> Match:
    match = _convert(data, Match, f"{where} (takes equals, contains, lacks, matches): ")
    try:
        _pattern(match.matches).is_valid("")
    except InputError:
        raise InputError(f"{where}: {match.matches!r} is not a regular expression") from None
    return match
