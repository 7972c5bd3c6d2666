"""The pinned wire facts, and loading, validating, sampling, importing and comparing contracts."""

from .choosing import load
from .documents import InputError, parse_json, read_document, write_atomically
from .loader import pinned
from .model import UNLABELLED, Contracts, Method, Operation, Parameter, ResponseSpec, Source
from .releases import RELEASES, release_for, shipped
from .sampling import sample
from .schema import Schema, SchemaProblem

__all__ = [
    "RELEASES",
    "UNLABELLED",
    "Contracts",
    "InputError",
    "Method",
    "Operation",
    "Parameter",
    "ResponseSpec",
    "Schema",
    "SchemaProblem",
    "Source",
    "load",
    "parse_json",
    "pinned",
    "read_document",
    "release_for",
    "sample",
    "shipped",
    "write_atomically",
]
