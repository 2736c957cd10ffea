"""Seeded samples that take what there is, since any public set may be missing."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def some(items: Iterable[Item], most: int, rng: random.Random) -> list[Item]:
    listed = list(items)
    return rng.sample(listed, min(most, len(listed)))


def share_of(items: Sequence[Item], share: float, rng: random.Random) -> list[Item]:
    return some(items, round(len(items) * share), rng)
