"""Counting unanswered requests, to know when to give up."""

from collections import Counter

IN_A_ROW = 3


class SilenceCounter:
    """Counts each subject's silences since its last answer."""

    def __init__(self, limit: int = IN_A_ROW) -> None:
        self._limit = limit
        self._counts: Counter[str] = Counter()

    def unanswered(self, subject: str = "") -> bool:
        """Count one silence. Return whether the limit is reached."""
        self._counts[subject] += 1
        return self.gave_up(subject)

    def answered(self, subject: str = "") -> None:
        self._counts.pop(subject, None)

    def gave_up(self, subject: str = "") -> bool:
        return self._counts[subject] >= self._limit
