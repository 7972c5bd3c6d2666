"""The pinned HTTP contracts as one OpenAPI file, for the tools that we compare ourselves with."""

from pathlib import Path

import orjson

from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.control_plane.openapi import openapi_document


def write_openapi(file: Path, *, needs_token: bool = False) -> Path:
    file.write_bytes(orjson.dumps(openapi_document(pinned(), needs_token=needs_token)))
    return file
