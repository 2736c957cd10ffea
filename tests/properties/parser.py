"""A parser's invariant, with the inputs that the search for a counterexample starts from."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

TRACER = "kiwi"
"""A word that no parser knows, which must come out wherever it went in."""

_ODD_VALUES = (None, True, 0, 4711, 1.5, "", TRACER, [], {}, [[]], [None], [TRACER], {"type": []}, {TRACER: 4711})
_BYTES_PER_CHANGE = 4
_MOST_CHANGES = 6


class Parser(NamedTuple):
    check: Callable[[bytes], None]
    """Fails if the invariant does not hold for this input."""
    seeds: Sequence[bytes]
    words: Sequence[bytes]
    """What its format is made of."""


def of_bytes(seeds, words):
    """Makes a `Parser` of a check. Seeds and words may be given as text."""

    def encoded(texts):
        return [text.encode() if isinstance(text, str) else text for text in texts]

    return lambda check: Parser(check, encoded(seeds), encoded([*words, TRACER]))


def of_text(seeds, words):
    return lambda check: of_bytes(seeds, words)(lambda data: check(data.decode(errors="replace")))


def of_data(samples):
    """For a check of JSON data. Changed bytes would seldom be JSON, so they choose a sample and the changes to it."""
    seeds = [bytes([number]) for number in range(len(samples))]
    changes = [bytes([0, place, kind, kind * 3]) for place, kind in zip(range(0, 120, 3), range(40))]
    return lambda check: Parser(lambda data: check(_changed(samples, data or b"\0")), seeds, changes)


def _places(value):
    """Every (container, key) within a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def _changed(samples, data):
    """Each change deletes a value, or puts an odd one or one from elsewhere in its place."""
    sample = copy.deepcopy(samples[data[0] % len(samples)])
    changes = zip(*[iter(data[1 : 1 + _MOST_CHANGES * _BYTES_PER_CHANGE])] * _BYTES_PER_CHANGE)
    for high, low, kind, choice in changes:
        if not (places := list(_places(sample))):
            break
        container, key = places[(high << 8 | low) % len(places)]
        source, source_key = places[choice % len(places)]
        match kind % 4:
            case 0:
                del container[key]
            case 1:
                container[key] = copy.deepcopy(source[source_key])
            case _:
                container[key] = copy.deepcopy(_ODD_VALUES[choice % len(_ODD_VALUES)])
    return sample
