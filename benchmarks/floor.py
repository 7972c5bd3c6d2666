"""The floor: a bare ASGI function that parses, validates and answers, on uvicorn."""

import sys
from typing import Any

import jsonschema_rs
import orjson
import uvicorn

VALIDATOR = jsonschema_rs.validator_for({"type": "object", "properties": {"name": {"type": "string"}}})
REPLY = {"id": "instance_1", "name": "bench", "status": "ready", "labels": {"team": "a"}, "revision": "1"}


async def app(scope: Any, receive: Any, send: Any) -> None:
    if body := (await receive()).get("body"):
        VALIDATOR.is_valid(orjson.loads(body))
    content = orjson.dumps(REPLY)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": content})


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error", lifespan="off", proxy_headers=False, ws="none")
