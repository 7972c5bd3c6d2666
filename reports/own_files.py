"""Telling the report files that hermes-testkit wrote, and nobody has edited, from all others.

Each file carries a checksum of itself, so that it is still known after a copy or a checkout.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..contracts import InputError, write_atomically

_SEAL = re.compile(rb"(?<=hermes-testkit sha256:)[0-9a-f]{64}")
# Release 0.1.0 wrote no checksum. Its files are known by these marks, and an edit to one cannot be seen.
_UNSEALED = {
    ".json": rb'\A\{\s*"format": ?"hermes-testkit-report"',
    ".html": rb'<p class="quiet">(<a href="[./]*index.html">All reports</a> \S+ )?hermes-testkit '
    rb'|<p class="quiet">The latest verdict of each target in each environment\.',
    ".xml": rb'<testsuite name="hermes-testkit ',
    ".md": rb"(?s)\A# (Conformant|Partial|Nonconformant): .*\n- Run: `+ ?hermes-testkit ",
    ".svg": rb'\A<svg [^>]*height="20" role="img"><title>(hermes-testkit|checks passed|operations|methods): ',
}


def why_not_ours(file: Path) -> str:
    """The reason to leave a file alone, or nothing if it is absent or may be replaced."""
    try:
        content = file.read_bytes().replace(b"\r\n", b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    if seals := list(_SEAL.finditer(content)):
        start, end = seals[-1].span()
        intact = _checksum(content[:start] + content[end:]).encode() == seals[-1][0]
        return "" if intact else "was edited after hermes-testkit wrote it"
    return "" if re.search(_UNSEALED[file.suffix], content) else "was not written by hermes-testkit"


def require_ours(files: Iterable[Path]) -> None:
    """Raise InputError if replacing or deleting these files would lose someone's work."""
    for file in files:
        if reason := why_not_ours(file):
            raise InputError(f"{file} {reason}; move it, or choose another --out")


def write_files(out: Path, files: Mapping[str, str]) -> list[Path]:
    """Write the files into a folder, or none if one would replace what is not ours. Returns their paths."""
    paths = [out / name for name in files]
    require_ours(paths)
    for path, content in zip(paths, files.values(), strict=True):
        write_atomically(path, _sealed(content, path.suffix))
    return paths


def _sealed(content: str, suffix: str) -> str:
    if suffix == ".json":
        head, tail = content.rstrip().removesuffix("}").rstrip() + ',\n "checksum": "', '"\n}\n'
    else:
        head, tail = content.rstrip() + "\n\n<!-- ", " -->\n"
    head += "hermes-testkit sha256:"
    return head + _checksum((head + tail).encode().replace(b"\r\n", b"\n")) + tail


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
