"""The events of turns in progress, kept as they arrive: Hermes replays only the last 512."""

from dataclasses import dataclass, field

from ...gateway import Frame


@dataclass
class _Recording:
    events: dict[int, Frame] = field(default_factory=dict)  # by `seq`
    turns_left: int = 0  # at 0 nothing is added, so a session that nobody reads holds no more


class Recorder:
    """One link's recordings, by live session id."""

    def __init__(self) -> None:
        self._recordings: dict[str, _Recording] = {}

    def start(self, live_id: str, turns: int) -> None:
        """Keep a session's events until that many turns have ended."""
        recording = self._recordings.setdefault(live_id, _Recording())
        recording.turns_left = max(recording.turns_left, turns)

    def is_recording(self, live_id: str) -> bool:
        recording = self._recordings.get(live_id)
        return bool(recording and recording.turns_left)

    def hear(self, frame: Frame) -> None:
        match frame:
            case {"method": "event", "params": {"session_id": str(live_id), "seq": int(seq)} as event}:
                if self.is_recording(live_id):
                    recording = self._recordings[live_id]
                    recording.events[seq] = event
                    recording.turns_left -= event.get("type") == "message.complete"

    def filled(self, live_id: str, cursor: int, replay: Frame) -> Frame:
        """Return a result of `session.events.since` with the events that it has dropped put back."""
        recording = self._recordings.get(live_id)
        if not (recording and replay.get("truncated")):
            return replay
        kept = replay.get("events") or []
        first_kept = kept[0].get("seq", 0) if kept else replay.get("latest_seq", 0) + 1
        dropped = [recording.events[seq] for seq in recording.events if cursor < seq < first_kept]
        return replay | {"events": dropped + kept, "truncated": len(dropped) != first_kept - cursor - 1}

    def forget(self, live_id: str) -> None:
        self._recordings.pop(live_id, None)
