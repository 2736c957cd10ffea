import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.properties.parsers import PARSERS


@st.composite
def inputs(draw, parser):
    """A seed or nothing, with parts of it replaced by the format's words and by odd text."""
    words = st.lists(st.sampled_from(parser.words) | st.text(max_size=3).map(str.encode), max_size=8).map(b"".join)
    data = draw(st.sampled_from([*parser.seeds, b""]))
    for inserted in draw(st.lists(words, min_size=1, max_size=4)):
        kept = draw(st.integers(0, len(data)))
        removed = draw(st.integers(0, 4))
        at = len(data) - kept
        data = data[:at] + inserted + data[at + removed :]
    return data


@pytest.mark.parametrize("name", PARSERS)
def test_the_invariant_holds_for_the_seeds(name):
    for seed in PARSERS[name].seeds:
        PARSERS[name].check(seed)


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=60)
@given(st.data())
def test_the_invariant_holds_for_changed_seeds(name, data):
    PARSERS[name].check(data.draw(inputs(PARSERS[name])))
