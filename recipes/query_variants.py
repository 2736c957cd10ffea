"""More examples from the labelled ones: dates, places, courtesy and typing slips."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lqc_guard.query.reading import Utterance
from lqc_guard.training.examples import QueryExample
from recipes.query_labels import CLEAR, CLEAR_BUT_FOR_TIME
from recipes.sampling import some
from recipes.written import written_lines

_BEFORE = (
    *("Hi, ", "Hello! ", "Hey there, ", "Please tell me, ", "Could you please tell me ", "Quick question: "),
    *("Sorry to bother you, but ", "I was wondering, ", "ok so ", "Good morning. ", "Do you know ", "Excuse me, "),
    *("Can you tell me: ", "Thanks! One more thing: ", "I'd like to know ", "Please, "),
)
_AFTER = (" please", ", please?", "? Thanks!", "? Thank you very much.", "? thx", "? Thanks in advance", ". Any ideas?")
_MONTHS = ("January", "March", "April", "June", "July", "September", "October", "December")
_YEARS, _DAYS = (1975, 2025), (1, 28)
_DATED_ROWS = 600
_CONTEXT_COPIES = 2
_ALONE_SHARE = 0.5
"""Of the messages that go before a query, these are also examples on their own."""
_SHORTEST_RETYPED = 15
# One draw decides how a query is retyped. The two kinds of courtesy overlap, so that some queries get both.
_SLIP_BELOW, _OPENING_BELOW, _CLOSING_ABOVE, _UNCHANGED_ABOVE = 0.06, 0.135, 0.115, 0.16


def with_places(name: str, rng: random.Random, copies: int) -> list[str]:
    """The lines of a written file, with countries filled in."""
    places = written_lines("context/places.txt")
    return [line.replace("{place}", rng.choice(places)) for line in written_lines(name) * copies]


def messages(name: str, rng: random.Random, copies: int = 1) -> list[Utterance]:
    return [Utterance(*line.split(": ", 1)) for line in with_places(f"context/{name}.txt", rng, copies)]


def _dated(text: str, rng: random.Random) -> str:
    year, month, day = rng.randint(*_YEARS), rng.choice(_MONTHS), rng.randint(*_DAYS)
    return rng.choice([f"{text} as of {year}", f"{text} as of {month} {day:02}, {year}", f"as of {year}, {text}"])


def _slip(text: str, rng: random.Random) -> str:
    at = rng.randrange(len(text) - 2)
    first, second = text[at], text[at + 1]
    swapped, dropped, doubled = second + first, first, first + first + second
    return text[:at] + rng.choice([swapped, dropped, doubled]) + text[at + 2 :]


def retyped(example: QueryExample, rng: random.Random) -> QueryExample:
    """Now and then, the same query with courtesy or a slip, whatever its label."""
    text, draw = example.text, rng.random()
    if not text.isascii() or len(text) < _SHORTEST_RETYPED or draw > _UNCHANGED_ABOVE:
        return example
    if draw < _SLIP_BELOW:
        return replace(example, text=_slip(text, rng))
    if draw < _OPENING_BELOW:
        text = rng.choice(_BEFORE) + text
    if draw > _CLOSING_ABOVE:
        text = text.rstrip("?.") + rng.choice(_AFTER)
    return replace(example, text=text)


def derived(examples: Sequence[QueryExample], rng: random.Random) -> Iterator[QueryExample]:
    """Queries that a date settles, and queries after a sentence that does or does not name a place."""
    english = [example for example in examples if example.text.isascii()]
    changing = [example for example in english if example.labels.get("time_dependent") == 1]
    for example in some(changing, _DATED_ROWS, rng):
        yield QueryExample(_dated(example.text.rstrip("?."), rng), CLEAR, "dated")
    placeless = [example for example in english if example.labels.get("place") == 1]
    for name in ("placed", "unplaced"):
        for turn in messages(name, rng, _CONTEXT_COPIES):
            if turn.role != "user":
                continue
            query, other = rng.choice(placeless), rng.choice(english)
            labels = CLEAR_BUT_FOR_TIME if name == "placed" else query.labels
            yield QueryExample(f"{turn.text} {query.text}", labels, "context")
            if rng.random() < _ALONE_SHARE:
                yield QueryExample(turn.text, CLEAR, "context")
            elif not other.labels.get("incomplete"):
                yield replace(other, text=f"{turn.text} {other.text}")
