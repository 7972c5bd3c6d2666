"""Reading and writing the files that users hand us, within stated limits."""

import os
from pathlib import Path
from typing import Any

import orjson

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 64
_CONTAINERS = frozenset((dict, list))


class InputError(ValueError):
    """Something that a user supplied cannot be used. The message names the cause."""


def parse_json(raw: bytes | str, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON, raising ValueError if it is broken or nested past the limit."""
    value = orjson.loads(raw)
    if len(raw) > 2 * max_depth and _brackets(raw) > max_depth:
        level = [value] if type(value) in _CONTAINERS else []
        for _ in range(max_depth):
            level = [
                child
                for node in level
                for child in (node.values() if type(node) is dict else node)
                if type(child) in _CONTAINERS
            ]
        if level:
            raise ValueError(f"nested more than {max_depth} levels deep")
    return value


def _brackets(raw: bytes | str) -> int:
    return raw.count(b"[") + raw.count(b"{") if isinstance(raw, bytes) else raw.count("[") + raw.count("{")


def read_text(path: Path | str, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8 file, with or without a byte order mark."""
    try:
        with open(path, "rb") as file:
            raw = file.read(max_bytes + 1)
        if len(raw) > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // 2**20} MiB")
        return raw.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None


def read_document(path: Path | str, max_bytes: int = MAX_FILE_BYTES) -> Any:
    """Read a JSON file, or any other file as YAML, into plain JSON values."""
    text = read_text(path, max_bytes)
    try:
        if Path(path).suffix.lower() == ".json":
            return parse_json(text)
        from .yaml_reader import parse_yaml

        return parse_yaml(text, MAX_DEPTH)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def json_by_lines(value: Any, depth: int) -> bytes:
    """JSON with a line for each entry down to `depth`: small, and a diff shows what changed."""

    def lines(node: Any, depth: int, indent: bytes) -> bytes:
        if not depth or not node or not isinstance(node, dict | list):
            return orjson.dumps(node)
        inner = indent + b" "
        if isinstance(node, list):
            return b"[" + b",".join(inner + orjson.dumps(item) for item in node) + indent + b"]"
        rows = (
            inner + orjson.dumps(key) + b": " + lines(item, depth - 1, inner) for key, item in node.items()
        )
        return b"{" + b",".join(rows) + indent + b"}"

    return lines(value, depth, b"\n") + b"\n"


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
