"""Attachments: the images that wait for a session's next prompt, and the files that a client uploads."""

from base64 import b64decode
from collections.abc import Iterator

from ....clients.gateway import RunSession
from ..recipes import PIXEL
from .family import TEXT, Family, Read, StateModel, StateStep
from .patterns import Is, Json, mentioning

_IMAGE = {"width": 1, "height": 1}


class Attachments(StateModel):
    """The pending images of two sessions."""

    has_neighbour = False

    async def open(self) -> None:
        self.sessions: dict[str, RunSession] = {}
        self.images: dict[str, list[str]] = {}  # paths, by session

    def reads(self) -> Iterator[Read]:
        for key, session in self.sessions.items():  # only detaching nothing tells how many there are
            shows = {"detached": False, "count": len(self.images[key])}
            yield Read("image.detach", session.ids | {"path": f"/{self.name}.png"}, shows)

    async def start_session(self, key: str) -> None:
        self.sessions[key], self.images[key] = (await self.new_session())[0], []

    async def _add(self, key: str, method: str, params: Json, shows: Json) -> None:
        shows = shows | _IMAGE | {"count": len(self.images[key]) + 1}
        self.images[key].append((await self.write(method, self.sessions[key].ids | params, shows))["path"])

    async def upload_image(self, key: str, suffix: str, **params: str) -> None:
        path = Is(f"a path that ends in {suffix}", lambda path: str(path).endswith(suffix))
        shows = {"attached": True, "bytes": len(b64decode(PIXEL)), "path": path}
        await self._add(key, "image.attach_bytes", params, shows)

    async def attach_image(self, key: str, owner: str, index: int) -> None:
        path = self.images[owner][index]
        await self._add(key, "image.attach", {"path": path}, {"attached": True, "path": path})
        await self.refuse_unknown("image.attach", self.sessions[key].ids, "path")

    async def drop_image(self, key: str, owner: str, index: int) -> None:
        path = self.images[owner][index]
        shows = {"matched": True, "is_image": True, "path": path, "text": TEXT}
        await self._add(key, "input.detect_drop", {"text": f"{path} {TEXT}"}, shows)
        await self.write("input.detect_drop", self.sessions[key].ids | {"text": TEXT}, {"matched": False})

    async def detach(self, key: str, index: int) -> None:
        params = self.sessions[key].ids | {"path": self.images[key].pop(index)}
        await self.write("image.detach", params, {"detached": True, "count": len(self.images[key])})

    async def upload_file(self, key: str) -> None:
        ids, name = self.sessions[key].ids, f"{self.name}-{key}.txt"
        params = ids | {"name": name, "data_url": "data:text/plain;base64,T0s="}
        await self.refuse_unknown("file.attach", params, "session_id")
        shows = {"attached": True, "uploaded": True, "name": name, "ref_text": mentioning("@file:", name)}
        path = (await self.write("file.attach", params, shows))["path"]
        await self.write(
            "file.attach", ids | {"path": path}, {"attached": True, "name": mentioning(self.name)}
        )
        await self._expect_file(ids, path)

    async def paste(self, key: str, lines: int) -> None:
        pasted = await self.write("paste.collapse", {"text": "\n".join([TEXT] * lines)}, {"lines": lines})
        self.expect(pasted, {"placeholder": mentioning(pasted["path"])})
        await self._expect_file(self.sessions[key].ids, pasted["path"])

    async def _expect_file(self, ids: Json, path: str) -> None:
        shows = {"matched": True, "is_image": False, "path": path}
        self.expect(await self.call("input.detect_drop", ids | {"text": path}), shows)


FAMILY = Family(
    "attachments",
    "An image counts for its own session until it is detached, and an uploaded file is there afterwards.",
    Attachments,
    methods="image.attach_bytes image.attach image.detach input.detect_drop file.attach paste.collapse",
    needs=("image.attach_bytes", "image.attach"),
    opening=[
        StateStep(Attachments.start_session, "a"),
        StateStep(Attachments.start_session, "b"),
        StateStep(Attachments.upload_image, "a", ".png", content_base64=PIXEL),
    ],
    steps=[
        StateStep(Attachments.upload_image, "a", ".gif", data=PIXEL, filename="named.gif"),
        StateStep(Attachments.upload_image, "b", ".bmp", data=PIXEL, ext="bmp"),
        StateStep(Attachments.attach_image, "b", "a", 0),
        StateStep(Attachments.attach_image, "a", "b", 0),
        StateStep(Attachments.drop_image, "b", "a", 1),
        StateStep(Attachments.detach, "a", 0),
        StateStep(Attachments.detach, "b", 2),
        StateStep(Attachments.upload_file, "a"),
        StateStep(Attachments.paste, "b", 3),
    ],
)
