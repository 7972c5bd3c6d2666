"""Files that a client sends to the gateway. The mock keeps their names, and has no other files."""

import base64
import posixpath
import re
import struct
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...core.registry import method
from ..home.profile import ROOT
from ..live.session import Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

PNG = b"\x89PNG\r\n\x1a\n"
SIGNATURES = {PNG: ".png", b"\xff\xd8\xff": ".jpg", b"GIF8": ".gif", b"RIFF": ".webp", b"BM": ".bmp"}
IMAGE_SUFFIXES = {*SIGNATURES.values(), ".jpeg", ".tif", ".tiff", ".svg", ".ico"}
TILE_PIXELS, TILE_TOKENS = 512, 85


@dataclass
class Files:
    """The files that clients have sent: by path, what is known of each as an image."""

    known: dict[str, Json] = field(default_factory=dict)
    pastes: int = 0


def _files(call: MethodCall) -> Files:
    return call.gateway.home.default.part(Files)


def _stamp(call: MethodCall) -> str:
    return f"{datetime.fromtimestamp(call.env.clock.now(), UTC):%Y%m%d_%H%M%S}"


def _decoded(text: str, code: int) -> bytes:
    """The bytes of base64 text or of a data URL."""
    try:
        return base64.b64decode("".join(text.rpartition(";base64,")[2].split()), validate=True)
    except ValueError:
        raise RpcError(code, "the data is not base64") from None


def _is_image(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in IMAGE_SUFFIXES


def _size(image: bytes) -> Json:
    """The size of a PNG. Hermes leaves these fields out of an image that it cannot read."""
    if not image.startswith(PNG) or len(image) < 24:
        return {}
    width, height = struct.unpack(">II", image[16:24])
    tiles = -(-width // TILE_PIXELS) * -(-height // TILE_PIXELS)
    return {"width": width, "height": height, "token_estimate": tiles * TILE_TOKENS}


def _leading_file(call: MethodCall, text: str) -> tuple[str, str]:
    """The known file with which a text starts, or else an empty path; and the rest of the text."""
    path, _, rest = (text, "", "") if text in _files(call).known else text.partition(" ")
    return path if path in _files(call).known else "", rest.strip()


def _attach(call: MethodCall, session: Session, path: str, remainder: str) -> Json:
    session.images.append(path)
    name = posixpath.basename(path)
    text = remainder or f"[User attached image: {name}]"
    return {
        "path": path,
        "name": name,
        "count": len(session.images),
        "text": text,
        **_files(call).known[path],
    }


@method("image.attach_bytes")
def attach_image_bytes(call: MethodCall) -> Json:
    session, known = call.session(), _files(call).known
    image = _decoded(call.optional_text("data") or call.text("content_base64", 4015), 4017)
    sniffed = next((suffix for start, suffix in SIGNATURES.items() if image.startswith(start)), ".png")
    named = posixpath.splitext(call.optional_text("filename"))[1] or call.optional_text("ext")
    suffix = "." + (named or sniffed).lower().lstrip(".")
    if suffix not in IMAGE_SUFFIXES:
        raise RpcError(4016, f"{suffix[:20]} is no image type")
    path = f"{session.profile.path}/images/upload_{_stamp(call)}_{len(known) + 1}{suffix}"
    known[path] = _size(image)
    return _attach(call, session, path, "") | {"attached": True, "remainder": "", "bytes": len(image)}


@method("image.attach")
def attach_image(call: MethodCall) -> Json:
    session = call.session()
    path, remainder = _leading_file(call, call.text("path", 4015))
    if not _is_image(path):
        raise RpcError(4016, "image not found; the mock has only those that were sent to it")
    return _attach(call, session, path, remainder) | {"attached": True, "remainder": remainder}


@method("image.detach")
def detach_image(call: MethodCall) -> Json:
    session, path = call.session(), call.text("path", 4015)
    detached = path in session.images
    session.images = [other for other in session.images if other != path]
    return {"detached": detached, "count": len(session.images)}


@method("file.attach")
def attach_file(call: MethodCall) -> Json:
    session, known, path = call.session(), _files(call).known, call.optional_text("path")
    if uploaded := path not in known:
        _decoded(call.text("data_url", 5028 if path else 4015), 5028)
        stem, suffix = posixpath.splitext(
            posixpath.basename(call.optional_text("name") or path) or "attachment"
        )
        stem = f"{session.profile.path}/attachments/{stem}"
        path = f"{stem}-{len(known) + 1}{suffix}" if stem + suffix in known else stem + suffix
        known[path] = {}
    relative = path.removeprefix(f"{session.stored.cwd}/")
    return {
        "attached": True,
        "name": posixpath.basename(path),
        "path": path,
        "ref_path": relative,
        "ref_text": f"@file:`{relative}`" if re.search(r"\s", relative) else f"@file:{relative}",
        "uploaded": uploaded,
    }


@method("input.detect_drop")
def detect_drop(call: MethodCall) -> Json:
    session = call.session()
    path, remainder = _leading_file(call, call.optional_text("text"))
    if not path:
        return {"matched": False}
    if _is_image(path):
        return {"matched": True, "is_image": True} | _attach(call, session, path, remainder)
    text = f"[User attached file: {path}]\n{remainder}".strip()
    return {"matched": True, "is_image": False, "path": path, "name": posixpath.basename(path), "text": text}


@method("paste.collapse")
def collapse_paste(call: MethodCall) -> Json:
    if not (text := str(call.params.get("text") or "")):
        raise RpcError(4004, "text required")
    files, lines = _files(call), text.count("\n") + 1
    files.pastes += 1
    path = f"{ROOT}/pastes/paste_{files.pastes}_{_stamp(call)[-6:]}.txt"
    files.known[path] = {}
    return {
        "placeholder": f"[Pasted text #{files.pastes}: {lines} lines → {path}]",
        "path": path,
        "lines": lines,
    }
