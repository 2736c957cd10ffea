"""Puts values in order, so that a comparison can be read off and need not be worked out."""

import re
from collections.abc import Iterable

from lqc_guard.verify.values.value import Value
from lqc_guard.verify.values.vocabulary import conversion

# This only decides whether ranks are worth their tokens. The model judges the claim either way.
_COMPARES = re.compile(
    r"\b(?:\w{3,}est|best|worst|than|more|most|less|least|fewer|over|under|above|below|within|exceed\w*|enough|"
    r"(?:cheap|dear|high|low|long|short|fast|slow|quick|bigg|small|larg|earli|lat|soon|warm|cool|cold|heavi|light|old|"
    r"new|young|clos|near|furth|bett)er|worse|before|after|first|last|top|lead\w*|ahead|behind|beyond|past|outside|"
    r"inside|short|up|down|rose|fell|\w\wcreas\w+|same|too|"
    r"mehr|weniger|als|\w{3,}sten?|más|menos|plus|moins|più|meno|mais|больше|меньше|сам\w+)\b|[比最更多少]|より|一番|보다|가장",
    re.IGNORECASE,
)
_ORDINALS = ("", "second ", "third ")


def compares(claim: str) -> bool:
    return bool(_COMPARES.search(claim))


def scale_of(value: Value) -> tuple[str, str] | None:
    """Values with the same scale can be compared."""
    if value.kind == "weekday":
        return None
    if value.kind != "number":
        return value.kind, ""
    if value.unit:
        return value.dimension, ""
    return ("", value.noun) if value.noun else None


def position(value: Value) -> float:
    if value.kind == "date":
        return value.days[0].month * 100 + value.days[0].day
    unit = conversion(value.unit)
    return value.amounts[0] * unit.factor + unit.offset


def rank(value: Value, peers: Iterable[Value]) -> str | None:
    """Such as "highest" or "earlier", or `None` if there is nothing to compare it with."""
    alike = [peer for peer in peers if peer.kind == value.kind] + [value]
    with_years = value.kind == "date" and all(peer.days[0].year for peer in alike)

    def place(peer: Value) -> float:
        return position(peer) + (peer.days[0].year * 10_000 if with_years else 0)

    places = sorted(set(map(place, alike)))
    if len(places) < 2:
        return None
    low, high = ("low", "high") if value.kind == "number" else ("earli", "lat")
    below = places.index(place(value))
    above = len(places) - 1 - below
    if len(places) == 2:
        return f"{high if below else low}er"
    steps, end = (above, high) if above <= below else (below, low)
    return f"{_ORDINALS[steps]}{end}est" if steps < len(_ORDINALS) else "middle"
