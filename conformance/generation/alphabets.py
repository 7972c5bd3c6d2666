"""The characters of the usual codecs, which Hypothesis would find by trying all 1.1 million.

It keeps what it finds in its home folder, but ours is new on each run, so each would spend a second on it.
"""

from hypothesis.internal.charmap import intervals_from_codec
from hypothesis.internal.intervalsets import IntervalSet

_ENCODABLE = {"ascii": [(0, 0x7F)], "utf-8": [(0, 0xD7FF), (0xE000, 0x10FFFF)]}


def characters_of(codec: str) -> tuple[IntervalSet, IntervalSet]:
    """Return the characters that a codec encodes, and those of them that it does not decode back."""
    if codec in _ENCODABLE:
        return IntervalSet(_ENCODABLE[codec]), IntervalSet([])
    return intervals_from_codec(codec)
