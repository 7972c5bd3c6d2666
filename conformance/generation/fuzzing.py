"""Schemathesis as a generator: values for the fuzzable fields of a request, and for no other."""

from typing import Any

import schemathesis
from hypothesis.strategies import SearchStrategy

from ...contracts import Schema
from .examples import Node
from .fuzzable import only_fuzzable


def generated(schema: Node, *, valid: bool) -> SearchStrategy[Any]:
    """JSON values that fit a self-contained schema, or that break it."""
    content = {"application/json": {"schema": schema}}
    post = {"requestBody": {"required": True, "content": content}, "responses": {"200": {"description": ""}}}
    document = {"openapi": "3.1.0", "info": {"title": "", "version": ""}, "paths": {"/": {"post": post}}}
    # A configuration of our own, so that none is read from the user's folder. NUL characters
    # have a check to themselves, and would otherwise hide every other finding.
    config = schemathesis.Config.from_dict({"generation": {"allow-x00": False}})
    mode = schemathesis.GenerationMode.POSITIVE if valid else schemathesis.GenerationMode.NEGATIVE
    operation = schemathesis.openapi.from_dict(document, config=config)["/"]["POST"]
    return operation.as_strategy(generation_mode=mode).map(lambda case: case.body)


def fuzzed_parts(part: Schema, *, valid: bool) -> SearchStrategy[dict[str, Any]]:
    """Generated values for the schema that `fuzzable_schema` made. Anything beyond it is dropped."""
    values = generated(part.json, valid=valid).map(lambda value: only_fuzzable(part.json, value))
    return values.filter(part.is_valid) if valid else values.map(_with_plain_keys)


def _with_plain_keys(value: Any) -> Any:
    """Prism quotes the key of an invalid value in a header, and dies if that is not printable ASCII."""
    if isinstance(value, dict):
        return {ascii(key)[1:-1]: _with_plain_keys(item) for key, item in value.items()}
    return [_with_plain_keys(item) for item in value] if isinstance(value, list) else value
