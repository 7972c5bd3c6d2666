"""Messages from another gateway's agent: each gets the model's answer, in its recipient's Bot Chat."""

from collections.abc import Iterator

from ..scripted import script, scripted_gateway
from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep
from .patterns import Is, Json, Rows, mentioning


class BotChats(StateModel):
    """The Bot Chat of one profile."""

    has_neighbour = False

    async def open(self) -> None:
        self.chat: Json | None = None

    def reads(self) -> Iterator[Read]:
        elsewhere = Is("not the run's", lambda chat: self.stem not in str(chat))
        row = {"canonical_session": self.chat if self.profile else elsewhere}
        rows = Rows("name", {self.profile or "default": row})
        yield Read("profiles.list", {"include_sessions": True}, {"profiles": rows})

    async def deliver(self) -> None:
        await scripted_gateway(self.target)
        answer = f"{self.name} {TEXT}"
        params = {"message": script(answer)}
        # Hermes puts the warnings of its command line before the answer.
        await self.write("bot_relay.deliver", params, {"reply": mentioning(answer)})
        self.chat = {"title": "Bot Chat", "message_count": 2, "preview": mentioning(self.name)}
        await self.refuse_unknown("bot_relay.deliver", params, "profile")
        await self.write("bot_relay.deliver", {"message": ""}, REFUSED)


FAMILY = Family(
    "bot-chats",
    "A relayed message is answered by the model, and is kept in the Bot Chat of its recipient only.",
    BotChats,
    methods="bot_relay.deliver",
    needs=("bot_relay.deliver",),
    opening=[StateStep(BotChats.deliver)],
    relayed="never",
)
