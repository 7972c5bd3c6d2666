"""A plugin of our own: it notes the hooks that Hermes fires, and is the gateway's chat service."""

import asyncio
import functools
import os
import signal
from importlib import import_module
from typing import Any

from .channel import note, settings

PLATFORM = "testkit"
messages: list[str] = []  # what the user will say to the gateway


def register(context: Any) -> None:
    """Listen to the observed hooks, and offer the chat service if there are messages."""
    for name in import_module("hermes_cli.plugins").VALID_HOOKS.intersection(settings["observed"]):
        context.register_hook(name, functools.partial(_fired, name))
    if messages:
        context.register_platform(
            PLATFORM, "Testkit", _chat_service, lambda: True, allowed_users_env="TESTKIT_ALLOWED_USERS"
        )


def _fired(name: str, /, **keywords: Any) -> None:
    note("fired", name=name, keywords=sorted(keywords), session=str(keywords.get("session_id") or ""))


def _chat_service(config: Any) -> Any:
    base = import_module("gateway.platforms.base")

    class Chat(base.BasePlatformAdapter):
        async def connect(self, **_: Any) -> bool:
            self._mark_connected()
            self.talking = asyncio.create_task(self.talk())
            return True

        async def talk(self) -> None:
            await started.wait()
            source = self.build_source("chat", user_id="user", user_name="User")
            for number, text in enumerate(messages):
                await self.handle_message(base.MessageEvent(text, source=source, message_id=str(number)))
                while self._active_sessions:
                    await asyncio.sleep(0.02)
            note("talked")
            os.kill(os.getpid(), signal.SIGINT)

        async def disconnect(self) -> None:
            self._mark_disconnected()

        async def send(self, *_: Any, **__: Any) -> Any:
            return base.SendResult(success=True, message_id="sent")

        async def get_chat_info(self, chat_id: str) -> dict[str, str]:
            return {"name": chat_id, "type": "dm"}

    started = asyncio.Event()
    runner = import_module("gateway.run").GatewayRunner
    wait = runner.wait_for_shutdown

    async def wait_for_shutdown(self: Any) -> None:
        started.set()
        await wait(self)

    runner.wait_for_shutdown = wait_for_shutdown
    return Chat(config, import_module("gateway.config").Platform(PLATFORM))
