"""What goes wrong between a gateway and its client: lost and repeated events, and silence."""

from dataclasses import dataclass
from random import Random
from weakref import WeakSet

from ..core.messages import Socket
from .journal import parsed
from .stubs import Interception, take


@dataclass(kw_only=True, eq=False)
class EventFault(Interception):
    """What happens to an event of the type `target`."""

    copies: int = 1  # how often it arrives
    then_silence: bool = False


class SocketTrouble:
    """A mock's client sockets, and the faults that wait for an event on one."""

    def __init__(self, random: Random) -> None:
        self.waiting: list[EventFault] = []
        self.sockets: WeakSet[TroubledSocket] = WeakSet()
        self._random = random

    def wrap(self, socket: Socket) -> Socket:
        troubled = TroubledSocket(self, socket)
        self.sockets.add(troubled)
        return troubled

    def fault_for(self, text: str) -> EventFault | None:
        """Use up the fault that waits for this frame, if there is one."""
        match parsed(text):
            case {"method": "event", "params": {"type": str(kind)} as event}:
                return take(self.waiting, (kind,), lambda: event.get("payload"), self._random)
        return None


class TroubledSocket:
    """A client's socket. The gateway knows nothing of its trouble, so its replay stays whole."""

    def __init__(self, trouble: SocketTrouble, socket: Socket) -> None:
        self._trouble, self._socket = trouble, socket
        self.silent = False

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        while (text := await self._socket.receive()) is not None and self.silent:
            pass
        return text

    async def send(self, text: str) -> None:
        if self.silent:
            return
        if not self._trouble.waiting:
            return await self._socket.send(text)
        fault = self._trouble.fault_for(text)
        self.silent = bool(fault and fault.then_silence)
        for _ in range(fault.copies if fault else 1):
            await self._socket.send(text)

    async def close(self, code: int = 1000) -> None:
        self._trouble.sockets.discard(self)
        await self._socket.close(code)
