"""A reverse proxy that can limit, fail and die, for HTTP and WebSocket alike."""

import asyncio
import re
import time
from contextlib import asynccontextmanager, suppress

_REQUEST_LINE = re.compile(rb"([A-Z]+ /\S*) HTTP/1\.1\r\n")


def page(status, **headers):
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    head = f"HTTP/1.1 {status} No\r\nContent-Type: text/html\r\nContent-Length: 4\r\nConnection: close\r\n"
    return f"{head}{lines}\r\n<h1>".encode()


class Proxy:
    def __init__(self, url):
        self.port = int(url.rpartition(":")[2])
        self.lines = []  # such as "GET /v1/pools"
        self.refuse = lambda line: None  # gives bytes to answer with, in place of passing the request on
        self.replace = lambda line: None  # gives bytes to answer with, once the request has had its effect
        self.writers = set()

    def fail_for(self, seconds, status):
        end = time.monotonic() + seconds
        self.refuse = lambda _: page(status) if time.monotonic() < end else None

    def die(self):
        self.server.close()
        for writer in self.writers:
            writer.close()

    async def relay(self, reader, writer):
        back, forth = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers |= {writer, forth}
        replacement = None

        async def requests():
            nonlocal replacement
            while data := await reader.read(2**20):
                if match := _REQUEST_LINE.match(data):
                    self.lines.append(line := match[1].decode())
                    if (answer := self.refuse(line)) is not None:
                        return writer.write(answer)
                    replacement = self.replace(line)
                forth.write(data)

        async def responses():
            while data := await back.read(2**20):
                if replacement is not None:
                    return writer.write(replacement)
                writer.write(data)

        async def then_close(work):
            with suppress(OSError):
                await work
            writer.close()
            forth.close()

        with suppress(asyncio.CancelledError):  # which Python 3.11 would log at the end of the loop
            await asyncio.gather(then_close(requests()), then_close(responses()))
        self.writers -= {writer, forth}


@asynccontextmanager
async def proxy_to(url):
    proxy = Proxy(url)
    proxy.server = await asyncio.start_server(proxy.relay, "127.0.0.1", 0)
    proxy.url = f"http://127.0.0.1:{proxy.server.sockets[0].getsockname()[1]}"
    try:
        yield proxy
    finally:
        proxy.die()
