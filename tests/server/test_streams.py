import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.server.errors import UpstreamError
from lqc_guard.server.streams import relay


def relayed(data, size=1 << 20):
    """The chunks that a client gets when the bytes arrive in pieces of this size. A verdict repeats the judged text."""

    async def pieces():
        for at in range(0, len(data), size):
            yield data[at : at + size]

    async def judge(text, calls_tools):
        return {"text": text}

    async def collect():
        return [chunk async for chunk in relay(pieces(), judge)]

    return asyncio.run(collect())


def events(*items, newline="\n"):
    lines = (item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items)
    return "".join(f"data: {line}{newline * 2}" for line in lines).encode()


def said(text, finish=None, index=0):
    return {"choices": [{"index": index, "delta": {"content": text}, "finish_reason": finish}]}


def verdicts(chunks):
    return [(chunk["choices"][0]["index"], chunk["lqc_guard"]["text"]) for chunk in chunks if "lqc_guard" in chunk]


def content(chunks):
    return "".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk["choices"])


@given(st.lists(st.text(), min_size=1, max_size=5), st.integers(1, 60), st.sampled_from(["\n", "\r\n", "\r"]))
def test_the_judged_text_is_the_delivered_text_wherever_the_bytes_are_cut(texts, size, newline):
    texts = [*texts, "🗼\u2028\x85"]
    chunks = relayed(events(*map(said, texts), said("", "stop"), "[DONE]", newline=newline), size)
    assert verdicts(chunks) == [(0, "".join(texts))] == [(0, content(chunks))]


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "message"]), inner),
    max_leaves=3,
)


def shaped(**fields):
    return junk | st.fixed_dictionaries({}, optional={name: likely | junk for name, likely in fields.items()})


deltas = shaped(content=st.text(max_size=3), tool_calls=st.lists(shaped(function=junk), max_size=1))
choices = shaped(index=st.integers(0, 1), delta=deltas, finish_reason=st.just("stop"))
bodies = shaped(choices=st.lists(choices, max_size=2), usage=junk, error=st.none())


@given(st.lists(bodies.map(events) | st.binary(max_size=20) | st.just(events("[DONE]")), max_size=5))
def test_any_stream_gives_verdicts_or_an_api_error(parts):
    try:
        chunks = relayed(b"".join(parts))
    except UpstreamError as failure:
        assert json.dumps(failure.error)
    else:
        assert any("lqc_guard" in chunk for chunk in chunks)


def test_interleaved_choices_are_judged_apart():
    stream = events(said("a"), said("x", index=1), said("y", "stop", 1), said("b", "length"), "[DONE]")
    assert verdicts(relayed(stream)) == [(0, "ab"), (1, "xy")]


def test_a_repeated_finish_is_sent_once_and_text_after_it_is_judged():
    chunks = relayed(events(said("a", "stop"), {**said("b", "stop"), "usage": {"total_tokens": 2}}, "[DONE]"))
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None, None, "stop"]
    assert ["usage" in chunk for chunk in chunks] == [False, False, True]
    assert verdicts(chunks) == [(0, "ab")]


@pytest.mark.parametrize(
    "stream",
    [
        events(said("a"), "[DONE]"),
        events(said("a", "stop")).rstrip(),
        b": comment\n\nevent: ping\n\n" + events(said("a", "stop")),
        events({**said("a", "stop"), "lqc_guard": {"text": "the upstream's own"}}),
    ],
)
def test_loose_but_whole_streams_are_accepted(stream):
    assert verdicts(relayed(stream)) == [(0, "a")]


@pytest.mark.parametrize("stream", [b"", events("[DONE]"), events(said("a")), events("[" * 100_000)], ids=range(4))
def test_unfinished_streams_are_errors(stream):
    with pytest.raises(UpstreamError):
        relayed(stream)
