"""Reading OpenAPI and OpenRPC documents from disk."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .bundling import Bundler
from .discriminators import with_discriminators_spelled_out
from .documents import InputError, read_document, read_text
from .effects import read_labels
from .foreign import mark_foreign
from .inlining import with_entries_inlined
from .loader import build
from .model import Contracts, Source
from .prose import without_prose
from .refs import Resolver, document_name, references
from .repairs import repaired
from .schema import Schema
from .unsupported import left_out, refused_in_document, refused_in_operation

_PATHS = re.compile(r"""^ {0,4}["']?paths["']?\s*:\s*\{?\s*["']?/""", re.MULTILINE)
_MARKER = re.compile(r"""["']?(openapi|openrpc|swagger)["']?\s*:\s*["']?\d""")


@dataclass(frozen=True)
class Imported:
    """What an import found: the contracts, their effect labels and notices for the user."""

    contracts: Contracts
    labels: dict[str, Any]
    notices: list[str]  # what the files declare and the contracts do not hold


def read_contracts(paths: list[Path]) -> Imported:
    """Find the contracts in these files and folders, strip and repair them, and see that they work."""
    files = [file for path in paths for file in _files(path)]
    label_files = [file for file in files if file.name.lower() in ("effects.tsv", "effects.json")]
    raw = {
        file: read_document(file)
        for file in files
        if file not in label_files and _MARKER.search(read_text(file))
    }
    raw = {file: document for file, document in raw.items() if _is_contract(file, document)}
    if not raw:
        raise InputError(f"no OpenAPI or OpenRPC document in {', '.join(map(str, paths))}")
    passed_over = _other_catalogs([file for file, document in raw.items() if "openrpc" in document])
    raw = {file: document for file, document in raw.items() if file not in passed_over}
    notices = [f"Passed over {file.name}, another version of the catalog." for file in passed_over]
    names = _names(raw)
    folders = [(path if path.is_dir() else path.parent).resolve() for path in paths]
    read = {file.resolve(): document for file, document in raw.items()}
    by_place = {file.resolve(): name for file, name in names.items()}
    bundled, parts = {}, {}
    for file in raw:
        with _blaming(file):
            bundler = Bundler(file.resolve(), read, by_place, [*folders, file.resolve().parent])
            bundled[names[file]], parts[file] = bundler.bundled(), bundler.parts
    notices += [
        f"Passed over {file.name}, which has paths but no `openapi` version."
        for file in files
        if file.resolve() not in read and file not in passed_over and _PATHS.search(read_text(file))
    ]
    resolver = Resolver(bundled)
    for file in raw:
        _check_refs(resolver, names[file], file)
    documents, sources = {}, []
    for file in sorted(raw, key=names.__getitem__):
        with _blaming(file):
            notices += _refuse(file, refused_in_document(bundled[names[file]]))
            whole = with_entries_inlined(resolver, names[file])
            spelled = with_discriminators_spelled_out(whole)  # before they go with the prose
            document, repairs = repaired(without_prose(spelled))
            repairs += ("discriminators",) * (spelled != whole)
        documents[names[file]] = document
        sources.append(_source(names[file], [file, *parts[file]], document, repairs))
    labels = read_labels(label_files)
    contracts = _usable(documents, sources, labels)
    mark_foreign(contracts, labels, read_labels(label_files, inherit=False))
    for file, name in names.items():
        own = [operation for operation in contracts.operations.values() if operation.document == name]
        notices += _refuse(file, [part for operation in own for part in refused_in_operation(operation)])
        if unused := [*dict.fromkeys(left_out(contracts, name))]:
            notices.append(f"{file.name}: neither served nor checked: {'; '.join(unused)}.")
    return Imported(contracts, labels, notices)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    except (AttributeError, TypeError, LookupError) as error:
        raise InputError(f"{file}: not laid out as OpenAPI 3 or OpenRPC ({error})") from None


def _refuse(file: Path, parts: list[str]) -> list[str]:
    """Refuse a document for these parts. What an earlier import saved must open, so it gets a notice."""
    message = f"{file}: not supported: {'; '.join(dict.fromkeys(parts))}"
    if parts and not file.with_name("sources.json").exists():
        raise InputError(message)
    return [f"{message}."] if parts else []


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if (file.suffix.lower() in (".json", ".yaml", ".yml") or file.name.lower() == "effects.tsv")
        and file.is_file()
        and not any(part[0] == "." or part == "node_modules" for part in file.relative_to(path).parts)
    )


def _is_contract(file: Path, document: Any) -> bool:
    if isinstance(document, dict) and "swagger" in document:
        raise InputError(f"{file}: Swagger 2 is not supported; convert it to OpenAPI 3")
    return isinstance(document, dict) and ("openapi" in document or "openrpc" in document)


def _other_catalogs(catalogs: list[Path]) -> list[Path]:
    """A gateway has one catalog. Of several, it is the one whose name carries no version."""
    versioned = [file for file in catalogs if re.search(r"\d", file.name)]
    if len(catalogs) > 1 and len(catalogs) - len(versioned) != 1:
        raise InputError(f"more than one gateway catalog ({', '.join(map(str, catalogs))}); keep or name one")
    return versioned if len(catalogs) > 1 else []


def _names(raw: dict[Path, Any]) -> dict[Path, str]:
    names: dict[str, Path] = {"sources": Path("the index"), "effects": Path("the effect labels")}
    for file in raw:
        if names.setdefault(document_name(file.name), file) != file:
            raise InputError(f"{file} has the same name as {names[document_name(file.name)]}; rename it")
    return {file: document_name(file.name) for file in raw}


def _check_refs(resolver: Resolver, name: str, file: Path) -> None:
    for pointer, node in references(resolver.documents[name]):
        try:
            resolver.follow(name, node)
        except LookupError as error:
            raise InputError(f"{file}#{pointer}: the $ref {node['$ref']} {error}") from None


def _source(name: str, files: list[Path], document: dict[str, Any], repairs: tuple[str, ...]) -> Source:
    """The checksum is of the texts with Unix line ends, so that a checkout on Windows has the same one."""
    checksum = hashlib.sha256("".join(map(read_text, files)).replace("\r\n", "\n").encode()).hexdigest()
    return Source(name, files[0].name, checksum, document.get("info", {}).get("version", ""), repairs)


def _usable(documents: dict[str, Any], sources: list[Source], labels: dict[str, Any]) -> Contracts:
    try:
        return _compiled(build(documents, sources, labels))
    except (LookupError, AttributeError, TypeError) as error:
        files = ", ".join(source.file for source in sources)
        raise InputError(f"{files}: an entry lacks a required key or has the wrong shape ({error})") from None


def _compiled(contracts: Contracts) -> Contracts:
    """Compile every schema now, so that no fault waits for a request."""
    names = [*contracts.operations, *contracts.methods, *contracts.server_requests, *contracts.notifications]
    names += [item.name for operation in contracts.operations.values() for item in operation.parameters]
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"the name {wrong[0]!r} is not text")
    for name, method in contracts.methods.items():
        if "session_id" not in method.params.properties:  # an inherited label may no longer hold
            contracts.methods[name] = replace(method, needs_session=False, session_id_kind="none")
    schemas: list[Schema | None] = list(contracts.notifications.values())
    for method in (*contracts.methods.values(), *contracts.server_requests.values()):
        schemas += [method.params, method.result]
    for operation in contracts.operations.values():
        schemas += [item.schema for item in (*operation.parameters, *operation.bodies)]
        for spec in operation.responses.values():
            schemas += [item.schema for item in (*spec.contents, *spec.headers)]
    for schema in filter(None, schemas):
        _ = schema.validator
    return contracts
