"""Twins in which the user says "my booking" after the assistant has listed several, or just one.

Public sets call such commands clear when they stand alone, which teaches a head to pass them after a list too.
"""

import random
from collections.abc import Iterator, Sequence

from lqc_guard.query.reading import Utterance
from lqc_guard.training.examples import QueryExample
from recipes.query_labels import CLEAR_BUT_FOR_TIME, lacking
from recipes.written import written_lines

_QUESTIONS = ("show my {things}", "what do I have at the moment?", "List my {things} please", "anything pending?")
_LISTINGS = ("You have {count} {things}: {items}.", "I can see {count} {things}: {items}.", "Your {things}: {items}.")
_COUNTS = ("one", "two", "three")


def _listed(noun: Sequence[str], items: Sequence[str], question: str, listing: str) -> list[Utterance]:
    thing, plural = noun
    *others, last = items
    joined = f"{', '.join(others)} and {last}" if others else last
    reply = listing.format(count=_COUNTS[len(others)], things=plural if others else thing, items=joined)
    return [Utterance("user", question.format(things=plural)), Utterance("assistant", reply)]


def choice_twins(rng: random.Random) -> Iterator[QueryExample]:
    for line in written_lines("context/choices.txt"):
        noun, items, requests = (part.split("; ") for part in line.split(" | "))
        for request in requests:
            wording = rng.choice(_QUESTIONS), rng.choice(_LISTINGS)
            several, one = rng.sample(items, rng.randint(2, len(items))), rng.sample(items, 1)
            yield QueryExample(request, lacking("choice"), "choices", history=_listed(noun, several, *wording))
            yield QueryExample(request, CLEAR_BUT_FOR_TIME, "choices", history=_listed(noun, one, *wording))
