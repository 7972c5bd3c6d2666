"""Valid and invalid requests for a foreign operation, made from its schemas alone.

A request is kept only if reading it back shows it to be what it is meant to be: on the wire, 7 is "7" too.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from ...contracts import InputError, Operation, Parameter, sample
from ...contracts.bodies import is_readable, read_body, write_body
from ...contracts.media_types import is_json
from ...contracts.model import Content
from ...contracts.parameters import read_parameters, write_parameters, write_text
from ..clients.foreign_http import ForeignRequest
from .violations import shallow_violations

MOST_REQUESTS = 24  # of one kind, for one operation
_NOT_EMPTY = {"minItems": 1, "minProperties": 1}


def _values(parameter: Parameter) -> Iterator[Any]:
    """Yield a value for each alternative. None is null or empty, which most styles cannot send."""
    for branch in parameter.schema.branches:
        with suppress(InputError):
            value = sample(parameter.schema.part(_NOT_EMPTY | branch), direction="request")
            if value is not None and parameter.schema.is_valid(value):
                yield value


def _bodies(content: Content) -> Iterator[tuple[str, Any]]:
    for optional in (False, True) if is_readable(content) else ():
        with suppress(InputError):
            label = f"a body in {content.declared}" + (" with its optional fields" if optional else "")
            value = sample(content.schema, optional=optional, direction="request")
            if write_body(content, value)[1] and _body_fits(content, value):
                yield label, value


def _body_fits(content: Content, value: Any) -> bool:
    try:
        return content.schema.is_valid(read_body(content, *write_body(content, value)))
    except ValueError:
        return False


def _parameters_fit(operation: Operation, values: dict[str, Any]) -> bool:
    target, headers = write_parameters(operation, values)
    path, _, query = target.partition("?")
    in_path = [item for item in operation.parameters if item.location == "path"]
    ids = {item.name: unquote(write_text(item, values[item.key])) for item in in_path}
    read = read_parameters(
        operation, path, ids, query, {name.lower(): text for name, text in headers.items()}
    )
    return all(
        item.schema.is_valid(read[item.key]) if item.key in read else not item.required
        for item in operation.parameters
    )


@lru_cache(maxsize=4096)
def valid_requests(operation: Operation) -> list[ForeignRequest]:
    """Return the plainest request and then its variations; none if there is no plainest."""
    options = {item: [*_values(item)] for item in operation.parameters}
    bodies = [(label, write_body(item, value)) for item in operation.bodies for label, value in _bodies(item)]
    if any(item.required and not values for item, values in options.items()):
        return []
    required = {item.key: values[0] for item, values in options.items() if item.required}
    if (operation.body_required and not bodies) or not _parameters_fit(operation, required):
        return []
    plain = ForeignRequest("the plainest request", required, bodies[0][1] if bodies else None)
    requests = [plain]
    for item, values in options.items():
        for value in values[item.required :]:
            if _parameters_fit(operation, changed := required | {item.key: value}):
                requests.append(replace(plain, label=f"the parameter {item.name}", values=changed))
    distinct = {body: label for label, body in bodies if body != plain.body}
    return requests + [replace(plain, label=label, body=body) for body, label in distinct.items()]


def invalid_parameters(operation: Operation) -> Iterator[ForeignRequest]:
    """Yield requests that break one rule of one parameter."""
    for plain in valid_requests(operation)[:1]:
        for item in operation.parameters:
            for working in islice(_values(item), 1):
                holder = {"type": "object", "properties": {item.key: item.schema.json}}
                schema = item.schema.part(holder | {"required": [item.key] if item.required else []})
                for violation in islice(shallow_violations(schema, {item.key: working}), MOST_REQUESTS):
                    values = plain.values | {item.key: violation.value.get(item.key)}
                    # An empty segment names another route.
                    lost = item.location == "path" and write_text(item, values[item.key]).strip(".") == ""
                    lost = lost or (item.location == "path" and values[item.key] is None)
                    if not lost and not _parameters_fit(operation, values):
                        yield replace(plain, label=str(violation), values=values, is_valid=False)


def invalid_bodies(operation: Operation) -> Iterator[ForeignRequest]:
    """Yield requests whose body breaks one rule, in each media type."""
    for plain in valid_requests(operation)[:1]:
        for content in operation.bodies:
            for _, working in [*_bodies(content)][-1:]:
                for violation in islice(shallow_violations(content.schema, working), MOST_REQUESTS):
                    body = write_body(content, violation.value)
                    if body[1] and not _body_fits(content, violation.value):
                        yield replace(
                            plain, label=f"{violation} in {content.declared}", body=body, is_valid=False
                        )


def malformed_bodies(operation: Operation) -> Iterator[ForeignRequest]:
    """Yield requests whose JSON body is cut off or, if it is required, left out."""
    for plain in valid_requests(operation)[:1]:
        if plain.body and is_json(plain.body[0]):
            yield replace(
                plain, label="JSON that is cut off", body=(plain.body[0], b'{"name": '), is_valid=False
            )
            if operation.body_required:
                yield replace(plain, label="no body", body=None, is_valid=False)
