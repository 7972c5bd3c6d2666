"""Values made from a schema: plausible ones that depend only on a seed, and the smallest one."""

import math
import re
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import Any, Literal

from .documents import InputError
from .schema import Schema, merge_schemas

ATTEMPTS = 40
FULL_DEPTH = 4  # below this, optional fields and list items are left out, which also ends recursion
MAX_DEPTH = 12  # ends a schema that requires itself
EPOCH = 1_767_225_600  # 2026-01-01T00:00:00Z

_FORMATS = {
    "date-time": "2026-01-01T00:00:00Z",
    "date": "2026-01-01",
    "time": "00:00:00Z",
    "duration": "PT1M",
    "email": "user@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/resource",
    "uri-reference": "about:blank",
    "byte": "c2FtcGxl",
    "ipv4interface": "192.0.2.1/24",
    "ipv4network": "192.0.2.0/24",
    "ipv6interface": "2001:db8::1/32",
    "ipv6network": "2001:db8::/32",
    "json-pointer": "/example",
    "relative-json-pointer": "0/example",
    "json-string": "{}",
    "int64": "1",  # as text, which Google's APIs use for large numbers
}
# Other names for them: JSON Schema's, Pydantic's, Google's and some that are only usual.
_FORMATS |= {
    alias: _FORMATS[name]
    for name, aliases in {
        "email": "idn-email name-email",
        "hostname": "idn-hostname",
        "uri": "iri url multi-host-uri",
        "byte": "base64 base64url",
        "date-time": "google-datetime",
        "ipv4": "ipvanyaddress",
        "ipv4interface": "ipvanyinterface",
        "ipv4network": "ipvanynetwork",
        "int64": "int32 uint32 uint64 decimal",
    }.items()
    for alias in aliases.split()
}
_UUID = re.compile(r"uuid([1-8]?)|guid")
_BY_LAST_WORD = {
    "url": "https://example.com/resource",
    "at": _FORMATS["date-time"],
    "path": "/opt/data/example",
    "cwd": "/opt/data",
    "dir": "/opt/data",
    "version": "1.0.0",
    "model": "Hermes-4-70B",
    "provider": "custom",
    "status": "ok",
}
_BAD_NEWS = re.compile(r"error|fail|warning|blocked|truncated|denied", re.IGNORECASE)


def sample(
    schema: Schema,
    seed: int | str = 0,
    *,
    optional: bool = True,
    direction: Literal["request", "response"] = "response",
) -> Any:
    """A valid value. `optional` fills in optional fields too, but for those that report a failure.

    A response leaves out write-only fields, and a request read-only ones.
    """
    hidden = "writeOnly" if direction == "response" else "readOnly"
    for attempt in range(ATTEMPTS):
        sampler = _Sampler(schema, Random(f"{seed}/{attempt}"), attempt, optional, hidden)
        try:
            value = sampler.value(schema.json, "value", 0)
        except RecursionError:
            continue
        if schema.is_valid(value):
            return value
    raise InputError(f"{schema.where}: found no value that fits the schema; add an example to it")


def has_sample(schema: Schema) -> bool:
    """Return whether `sample` finds a value, as it cannot for a `oneOf` whose branches are the same."""
    try:
        sample(schema, optional=False)
    except InputError:
        return False
    return True


def least(schema: Schema) -> Any:
    """A valid result that says as little as it can: required fields only, each null, empty, zero or off."""
    value = _Least(schema).value(schema.json, "value", 0)
    return value if schema.is_valid(value) else sample(schema, optional=False)


def smallest(schema: Schema, text: str, number: int = 1) -> Any:
    """The least that a schema asks for, with `text` for each string and `number` where no minimum is set.

    It invents nothing that could name a real file or host, so it may break a pattern: the caller validates.
    What is malformed in the schema, as it may be in a plugin's, is taken as absent.
    """

    def keyword(node: dict[str, Any], name: str, default: Any) -> Any:
        return node[name] if isinstance(node.get(name), type(default)) else default

    def value(node: Any, depth: int) -> Any:
        try:
            node = schema.flatten(node)
        except (AttributeError, LookupError, TypeError, RecursionError):
            node = {}
        if depth > MAX_DEPTH:
            return None
        if choices := [node["const"]] if "const" in node else keyword(node, "enum", []):
            return choices[0]
        if "properties" not in node and (
            branches := keyword(node, "anyOf", []) or keyword(node, "oneOf", [])
        ):
            return value(branches[0], depth + 1)
        match node.get("type", "object" if "properties" in node else "string"):
            case "object":
                fields, required = keyword(node, "properties", {}), keyword(node, "required", [])
                return {
                    name: value(fields.get(name), depth + 1) for name in required if isinstance(name, str)
                }
            case "array":
                return [value(node.get("items"), depth + 1) for _ in range(keyword(node, "minItems", 0))]
            case "integer" | "number":
                return max(node["minimum"], 0) if isinstance(node.get("minimum"), int | float) else number
            case "boolean":
                return False
        return text

    return value(schema.json, 0)


def fitted(schema: Schema, value: Any) -> Any:
    """The value if it is valid; else the nearest valid one, with the least in missing or wrong fields."""
    if schema.is_valid(value):
        return value
    value, sampler = deepcopy(value), _Least(schema)
    for _ in range(ATTEMPTS):
        problems = schema.problems(value)
        if not problems:
            return value
        for problem in filter(lambda problem: problem.path, problems):
            *parents, last = problem.path
            holder, node = value, schema.json
            with suppress(LookupError, TypeError):  # an earlier repair has replaced its parent
                for key in parents:
                    holder, node = holder[key], _child(schema, node, key)
                if problem.keyword == "additionalProperties":
                    del holder[last]
                else:
                    holder[last] = sampler.value(_child(schema, node, last), str(last), 0)
    return least(schema)


def _child(schema: Schema, node: Any, key: str | int) -> Any:
    node = schema.flatten(node)
    for branch in (node, *map(schema.flatten, node.get("anyOf") or node.get("oneOf") or ())):
        child = branch.get("items") if isinstance(key, int) else branch.get("properties", {}).get(key)
        if child is not None:
            return child
    return node.get("additionalProperties", True)


class _Sampler:
    """One attempt. The first takes the most natural choices; later ones vary them."""

    def __init__(self, schema: Schema, random: Random, attempt: int, optional: bool, hidden: str) -> None:
        self.schema, self.random, self.attempt, self.hidden = schema, random, attempt, hidden
        self.optional = optional if attempt < 2 else attempt % 2 == 0

    def pick(self, choices: list[Any]) -> Any:
        return self.random.choice(choices) if self.attempt > 1 else choices[0]

    def prefers_null(self, name: str, depth: int) -> bool:
        return depth > FULL_DEPTH or bool(_BAD_NEWS.search(name))

    def value(self, node: Any, name: str, depth: int) -> Any:
        node = self.schema.flatten(node)
        if "const" in node:
            return node["const"]
        if "enum" in node:
            return self.pick([item for item in node["enum"] if item is not None] or [None])
        if node.get("examples") and self.attempt < ATTEMPTS // 2:
            return node["examples"][0]
        for keyword in ("oneOf", "anyOf"):
            if keyword in node:
                branches = [self.schema.flatten(branch) for branch in node[keyword]]
                empty = self.prefers_null(name, depth)
                branches.sort(key=lambda branch: ((branch.get("type") == "null") != empty, not branch))
                rest = {key: value for key, value in node.items() if key != keyword}
                return self.value(merge_schemas(self.pick(branches), rest), name, depth)
        kinds = node.get("type", "object" if "properties" in node or "required" in node else "string")
        kind = kinds if isinstance(kinds, str) else self.pick(sorted(kinds, key="null".__eq__))
        if kind == "object":
            return self.object(node, depth)
        if kind == "array":
            return self.array(node, name, depth)
        if kind in ("integer", "number"):
            return self.number(node, name, kind)
        if kind == "boolean":
            return (
                not _BAD_NEWS.search(name) if name == "ok" or "default" not in node else bool(node["default"])
            )
        return None if kind == "null" else self.string(node, name)

    def object(self, node: dict[str, Any], depth: int) -> dict[str, Any]:
        properties, required = node.get("properties", {}), node.get("required", ())
        full = self.optional and depth < FULL_DEPTH
        names = [
            name
            for name, child in properties.items()
            if name in required
            or (full and not _BAD_NEWS.search(name) and not self.schema.flatten(child).get(self.hidden))
        ]
        names += [name for name in required if name not in properties]
        names += [f"key{index}" for index in range(len(names), node.get("minProperties", 0))]
        other = node.get("additionalProperties", True)
        return {name: self.value(properties.get(name, other), name, depth + 1) for name in names}

    def array(self, node: dict[str, Any], name: str, depth: int) -> list[Any]:
        wanted = self.optional and depth < FULL_DEPTH and not _BAD_NEWS.search(name)
        head = node.get("prefixItems", [])
        size = min(max(node.get("minItems", 0), len(head), wanted), node.get("maxItems", math.inf))
        items = node.get("contains", node.get("items", True))
        return [
            self.value(head[i] if i < len(head) else items, name.removesuffix("s"), depth + 1)
            for i in range(size)
        ]

    def number(self, node: dict[str, Any], name: str, kind: str) -> float:
        if isinstance(node.get("default"), int | float) and not self.attempt:
            return node["default"]
        low = max(node.get("minimum", -math.inf), node.get("exclusiveMinimum", -math.inf))
        high = min(node.get("maximum", math.inf), node.get("exclusiveMaximum", math.inf))
        step = node.get("multipleOf", 1)
        if kind == "number" and high - low <= step and "multipleOf" not in node:
            return (low + high) / 2
        value = EPOCH if _last_word(name) in ("at", "created", "timestamp") else self.random.randint(1, 9)
        value = math.ceil(min(max(value, low), high) / step) * step
        if value == node.get("exclusiveMinimum"):
            return value + step
        return value - step if value > high or value == node.get("exclusiveMaximum") else value

    def string(self, node: dict[str, Any], name: str) -> str:
        word, digits = _last_word(name), f"{self.random.getrandbits(128):032x}"
        form = str(node.get("format") or node.get("contentEncoding"))
        # Later attempts go by the pattern, which the format's usual value may not fit.
        if "pattern" not in node or self.attempt < ATTEMPTS // 4:
            if uuid := _UUID.fullmatch(form):
                start = f"{digits[:8]}-{digits[8:12]}-{uuid[1] or 4}{digits[13:16]}"
                return f"{start}-8{digits[17:20]}-{digits[20:]}"
            if form in _FORMATS:
                return _FORMATS[form]
        if isinstance(node.get("default"), str) and node["default"] and not self.attempt:
            return node["default"]
        text = digits[:12] if word == "id" else _BY_LAST_WORD.get(word, f"{word}-{digits[:4]}")
        text = text.ljust(node.get("minLength", 0), "x")[: node.get("maxLength")]
        if "pattern" in node and not Schema({"pattern": node["pattern"]}).is_valid(text):
            from .patterns import matching_text

            return matching_text(node["pattern"], self.random, node.get("minLength", 0))
        return text


class _Least(_Sampler):
    """Takes the empty value of each type, unless the schema sets a bound or a form."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema, Random(0), 0, False, "writeOnly")

    def prefers_null(self, name: str, depth: int) -> bool:
        return True

    def value(self, node: Any, name: str, depth: int) -> Any:
        flat = self.schema.flatten(node)
        empties = {"null": None, "string": "", "integer": 0, "number": 0, "boolean": name == "ok"}
        kinds = flat.get("type", list(empties))
        if depth > MAX_DEPTH:
            return None
        if flat.keys() <= {"type", "title", "description", "default", "examples", "maxLength"}:
            for kind, empty in empties.items():
                if kind in ([kinds] if isinstance(kinds, str) else kinds):
                    return empty
        return super().value(node, name, depth)

    def number(self, node: dict[str, Any], name: str, kind: str) -> float:
        return node["minimum"] if node.get("minimum", -1) >= 0 else super().number(node, name, kind)


def _last_word(name: str) -> str:
    return (re.findall(r"[A-Z]?[a-z0-9]+", name) or ["value"])[-1].lower()
