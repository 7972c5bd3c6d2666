"""The characters that generated text is drawn from."""

import sys

import pytest
from hypothesis import strategies as st
from hypothesis.internal import charmap

from hermes_testkit.conformance.generation.alphabets import characters_of
from hermes_testkit.conformance.generation.worker import for_all


@pytest.mark.parametrize("codec", ["ascii", "utf-8"])
def test_they_are_exactly_those_that_survive_the_codec(codec):
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    encodable, lossy = characters_of(codec)
    assert "".join(map(chr, encodable)) == every.encode(codec, "ignore").decode(codec)
    assert not lossy.intervals


async def test_a_search_does_not_work_them_out():
    async def is_ascii(text):
        assert text.isascii()

    before = charmap.intervals_from_codec.cache_info()
    await for_all(st.text(st.characters(codec="ascii", min_codepoint=33)), is_ascii, seed=0)
    assert charmap.intervals_from_codec.cache_info() == before
