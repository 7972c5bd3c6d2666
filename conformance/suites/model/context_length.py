"""The context length that Hermes 0.21.4 takes a server to have: the same places, in the same order."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from ...safety.fields import dig
from .cases import Json
from .endpoint import ChatResponse
from .model_run import ModelRun

_KEYS = (
    "context_length",
    "context_window",
    "context_size",
    "max_context_length",
    "max_position_embeddings",
    "max_model_len",
    "max_input_tokens",
    "max_sequence_length",
    "max_seq_len",
    "n_ctx_train",
    "n_ctx",
    "ctx_size",
)
_PLAUSIBLE = range(1024, 10_000_001)
# The names for which Hermes assumes too small a context when the server declares none.
_SMALL_BY_NAME = {r"gemma(?![-.][34]|4)": 8192, "grok-2-vision": 8192, r"solar-mini(?![^-:.@])": 32_768}
_LOCAL_SUFFIXES = (".local", ".docker.internal", ".containers.internal", ".lima.internal")


@dataclass(frozen=True)
class Declared:
    """A context length, and the reply that gave it."""

    tokens: int
    reply: ChatResponse


def assumed_context(model: str) -> int | None:
    """Return the context that Hermes infers from a model's name, if it is one of the small ones."""
    return next((size for name, size in _SMALL_BY_NAME.items() if re.search(name, model.lower())), None)


class ContextLookup:
    """Asks a server for its context length. Every request stays at the server's origin."""

    def __init__(self, run: ModelRun) -> None:
        self.model, self.url, self.get = run.model, run.endpoint.url, run.look_up
        self.root = self.url.removesuffix("/v1")
        self.studio_url = f"{self.root.removesuffix('/api')}/api/v1/models"
        self.is_local = _is_local(urlsplit(self.url).hostname or "")

    async def declared(self) -> Declared | None:
        """Return the length that Hermes holds against its minimum."""
        found = await self._in_listing()
        found = found or (await self._of_local_server() if self.is_local else None)
        found = found or await self._of_ollama(trained_first=True)
        return max(filter(None, (found, await self.num_ctx())), key=lambda one: one.tokens, default=None)

    async def num_ctx(self) -> Declared | None:
        """Return the length that Hermes asks a local Ollama for in every request."""
        return await self._of_ollama(trained_first=False) if await self._kind() == "ollama" else None

    async def _kind(self) -> str:
        if not self.is_local:
            return ""
        if (await self.get(self.studio_url)).status == 200:
            return "lm-studio"
        if dig((await self.get(f"{self.root}/api/tags")).json, "models") is not None:
            return "ollama"
        return "llama.cpp" if b"default_generation_settings" in (await self._props()).body else ""

    async def _props(self, model: str = "") -> ChatResponse:
        query = f"?model={quote(model, safe='')}" if model else ""
        reply = await self.get(f"{self.root}/v1/props{query}")
        return reply if reply.ok else await self.get(f"{self.root}/props{query}")

    async def _in_listing(self) -> Declared | None:
        if await self._kind() == "lm-studio":
            reply = await self.get(self.studio_url)
            models = _objects(reply.json, "models")
            return self._pick({str(m.get("key") or m.get("id")): _loaded(m, reply) for m in models})
        reply = await self.get(f"{self.url}/models")
        if not reply.ok and reply.status not in (401, 403):
            reply = await self.get(
                f"{self.root}/v1/models" if self.root == self.url else f"{self.root}/models"
            )
        models = _objects(reply.json, "data")
        sizes = {str(m.get("id")): _first(_nested_sizes(m), reply) for m in models}
        if any(m.get("owned_by") == "llamacpp" for m in models):
            props = await self._props()
            name = str(dig(props.json, "model_alias"))
            if not props.ok:  # a router, which has properties for each model
                name, props = self.model, await self._props(self.model)
            if name in sizes:
                sizes[name] = _allocated(props) or sizes[name]
        return self._pick(sizes)

    def _pick(self, sizes: dict[str, Declared | None]) -> Declared | None:
        """Return the entry of the model's name, or the only one, or the first of a like name."""
        names = [name for name in sizes if self.model == name]
        names += [name for name in sizes if self.model == name.partition("/")[2]]
        names += [name for name in sizes if len(sizes) == 1 or name in self.model or self.model in name]
        return sizes[names[0]] if names else None

    async def _of_local_server(self) -> Declared | None:
        found = await self.num_ctx()
        if await self._kind() == "llama.cpp":
            found = _allocated(await self._props(self.model)) or _allocated(await self._props())
        if found:
            return found
        reply = await self.get(f"{self.root}/v1/models/{quote(self.model, safe='/:')}")
        if reply.ok and (found := _first(_flat_sizes(reply.json), reply)):
            return found
        reply = await self.get(f"{self.root}/v1/models")
        models = _objects(reply.json, "data")
        named = (m for m in models if self.model in (m.get("id"), str(m.get("id")).rpartition("/")[2]))
        entry = next(named, models[0] if len(models) == 1 else {})
        places = (entry, entry.get("meta"))
        sizes = [dig(place, "n_ctx") for place in places]
        return _first(sizes + [size for place in places for size in _flat_sizes(place)], reply)

    async def _of_ollama(self, trained_first: bool) -> Declared | None:
        reply = await self.get(f"{self.root}/api/show", {"name": self.model})
        chosen = re.findall(r"num_ctx[ \t]+(\d{1,9})", str(dig(reply.json, "parameters")))
        info = dig(reply.json, "model_info")
        trained = [info[key] for key in info if "context_length" in key] if isinstance(info, dict) else []
        sizes = list(map(int, chosen))
        return _first(trained + sizes if trained_first else sizes + trained, reply)


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)


def _objects(body: Any, key: str) -> list[Json]:
    items = dig(body, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _first(sizes: Iterable[Any], reply: ChatResponse) -> Declared | None:
    numbers = (int(size) for size in sizes if isinstance(size, int | float) and size >= 1)
    return next((Declared(number, reply) for number in numbers), None)


def _plausible(value: Any) -> int | None:
    digits = re.fullmatch(r"(\d{1,9})(\.\d+)?", str(value).strip().replace(",", ""))
    return int(digits[1]) if digits and int(digits[1]) in _PLAUSIBLE else None


def _flat_sizes(entry: Any) -> list[Any]:
    return [*(_plausible(dig(entry, key)) for key in _KEYS), dig(entry, "max_tokens")]


def _nested_sizes(node: Any) -> Iterator[int | None]:
    """Yield the lengths in an entry in the order written, an object's own before those inside it."""
    if isinstance(node, dict):
        yield from (_plausible(value) for key, value in node.items() if key.lower() in _KEYS)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _nested_sizes(child)


def _loaded(model: Json, reply: ChatResponse) -> Declared | None:
    return _first(
        (dig(one, "config", "context_length") for one in _objects(model, "loaded_instances")), reply
    )


def _allocated(props: ChatResponse) -> Declared | None:
    return _first([dig(props.json, "default_generation_settings", "n_ctx")], props)
