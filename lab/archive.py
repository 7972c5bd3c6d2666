"""Writes images in the format of `docker save`, so that building needs no engine or registry."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Image:
    """An image's name, its layers from the bottom up, and what it runs."""

    name: str
    layers: Sequence[Path]
    entrypoint: Sequence[str]


def _add(archive: tarfile.TarFile, name: str, content: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), mode
    archive.addfile(entry, io.BytesIO(content))


def write_layer(
    path: Path,
    trees: Mapping[str, Path],
    *,
    scripts: Mapping[str, str] | None = None,
    leave_out: Sequence[str] = (),
) -> Path:
    """Write a layer of `trees` and executable `scripts`, each keyed by its path in the image."""

    def keep(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        # The containers do not run as the files' owner.
        entry.mode |= 0o055 if entry.mode & 0o100 else 0o044
        return None if entry.name in leave_out else entry

    partial = path.with_suffix(".partial")
    with tarfile.open(partial, "w", format=tarfile.GNU_FORMAT) as layer:
        for name, source in trees.items():
            layer.add(source, name, filter=keep)
        for name, text in (scripts or {}).items():
            _add(layer, name, text.encode(), 0o755)
    return partial.replace(path)


def _digest(layer: Path) -> str:
    with layer.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def write_archive(path: Path, images: Sequence[Image], variables: Mapping[str, str]) -> Path:
    """Write one archive that both `docker load` and `ctr images import` read."""
    digests = {layer: _digest(layer) for layer in {layer for image in images for layer in image.layers}}
    manifest = []
    with tarfile.open(path, "w") as archive:
        for layer, digest in digests.items():
            archive.add(layer, f"{digest}.tar")
        for image in images:
            config = {
                "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                "os": "linux",
                "config": {"Entrypoint": image.entrypoint, "Env": [f"{k}={v}" for k, v in variables.items()]},
                "rootfs": {
                    "type": "layers",
                    "diff_ids": [f"sha256:{digests[layer]}" for layer in image.layers],
                },
            }
            content = json.dumps(config).encode()
            name = f"{hashlib.sha256(content).hexdigest()}.json"
            _add(archive, name, content)
            layers = [f"{digests[layer]}.tar" for layer in image.layers]
            manifest.append({"Config": name, "RepoTags": [image.name], "Layers": layers})
        _add(archive, "manifest.json", json.dumps(manifest).encode())
    return path
