"""Writing imported contracts to a folder, without losing what the user has there."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .documents import InputError, json_by_lines, read_document, write_atomically
from .effects import LABELS_FORMAT, read_labels
from .importer import Imported
from .model import UNLABELLED

FORMAT = 1
_INDEX, _LABELS = "sources.json", "effects.json"
_PLACEHOLDERS = (UNLABELLED, {"effect": UNLABELLED})


def write_contracts(imported: Imported, out: Path) -> tuple[list[str], int]:
    """Write the set, the same bytes for the same input, over nothing but an unedited earlier import.

    Returns the names whose labels were kept from the folder's `effects.json`, and how many have no label.
    """
    contracts, earlier = imported.contracts, _earlier_files(out)
    labels: dict[str, Any] = {
        "format": LABELS_FORMAT,
        "operations": {name: item.effect for name, item in sorted(contracts.operations.items())},
        "methods": {
            name: imported.labels["methods"].get(name, {"effect": UNLABELLED})
            for name in sorted(contracts.methods)
        },
    }
    files = {f"{name}.json": json_by_lines(content, 3) for name, content in contracts.documents.items()}
    files[_LABELS] = json_by_lines(labels, 2)
    listing = {
        "format": FORMAT,
        "sources": [asdict(source) for source in contracts.sources],
        "written": {name: _checksum(content) for name, content in files.items()},
    }
    files[_INDEX] = json_by_lines(listing, 3)
    kept: list[str] = []
    for name in sorted(name for name in {*files, *earlier} if (out / name).exists()):
        if name not in earlier or not (out / name).is_file():
            raise InputError(f"{out / name} is not from an earlier import; choose another --out")
        unchanged = earlier[name] == _checksum((out / name).read_bytes())
        if name == _LABELS and not unchanged:
            kept = _keep_edits(out / name, labels)
            files[name] = json_by_lines(labels, 2)
        elif earlier[name] and not unchanged:
            raise InputError(f"{out / name} was edited after its import; move it, or choose another --out")
    for name, content in files.items():
        write_atomically(out / name, content)
    for name in earlier.keys() - files:
        (out / name).unlink(missing_ok=True)
    return kept, sum(
        label in _PLACEHOLDERS for kind in ("operations", "methods") for label in labels[kind].values()
    )


def _earlier_files(folder: Path) -> dict[str, str]:
    """The files of an earlier import, each with its checksum if the index has one."""
    index = read_document(folder / _INDEX) if (folder / _INDEX).is_file() else None
    try:
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            return {}
        names = [Path(f"{entry['name']}.json").name for entry in index["sources"]]
        return {name: index.get("written", {}).get(name, "") for name in (*names, _LABELS, _INDEX)}
    except (LookupError, TypeError, AttributeError):
        return {}


def _keep_edits(file: Path, labels: dict[str, Any]) -> list[str]:
    """Lay the file's entries over the labels. Returns the names for which that made a difference."""
    read_labels([file])  # refuses a broken file
    own, kept = read_document(file), []
    for kind in ("operations", "methods"):
        for name, label in own.get(kind, {}).items():
            new = labels[kind].get(name)
            bare_exec = label in ("exec", {"effect": "exec"})
            if bare_exec and "format" not in own and new in (None, *_PLACEHOLDERS):
                continue  # how format 1 spelled "no label"
            if label != new and (new or label not in _PLACEHOLDERS):
                labels[kind][name] = label
                kept.append(name)
    labels.update({key: value for key, value in own.items() if key not in labels})
    return kept


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")).hexdigest()
