"""What the report shows, gathered row by row in a fixed amount of memory."""

import heapq
import random
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from lqc_guard.audit.jobs import ERROR, Result, utc_time
from lqc_guard.audit.logs.exchanges import Exchange
from lqc_guard.audit.logs.reader import Entry
from lqc_guard.audit.report.cards import card
from lqc_guard.audit.report.curves import Curves
from lqc_guard.guard import Guard
from lqc_guard.recording.labels import FAULTS

_SHOWN = {"answers": 200, "queries": 100, "sample": 100}
"""The most cards in each list."""
_PROBLEMS_SHOWN = 100
_MOST_GROUPS = 1000
_OTHERS = "(others)"
_GRAVITY = {"flagged": 2, "unverified": 1, "supported": 0}


class _Ranked(NamedTuple):
    rank: tuple[float, ...]
    earliness: int
    """Settles a tie, so that cards are never compared."""
    card: dict[str, Any]


def _recorded_fault(entry: Entry, exchange: Exchange) -> str | None:
    """From the guard's own log. The verdict on an answer that was withheld or revised has no span that says it."""
    fault = entry.columns.get("fault") if exchange.verdict else None
    return fault if fault in FAULTS else None


def _groups_of(entry: Entry, exchange: Exchange, result: Result, time: str | None) -> dict[str, list[str]]:
    groups = {
        "fault": [_recorded_fault(entry, exchange), *(span["kind"] for span in result["spans"])],
        "kind": [result["query_kind"]],
        "need": [result["query_need"]],
        "tool": exchange.called,
        "model": [exchange.model],
        "day": [time and time.partition("T")[0]],
    }
    return {dimension: list(dict.fromkeys(filter(None, values))) for dimension, values in groups.items()}


class Findings:
    def __init__(self, guard: Guard) -> None:
        self._totals: Counter[str] = Counter()
        self._groups: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
        self._curves = Curves(guard)
        self._kept: dict[str, list[_Ranked]] = {name: [] for name in _SHOWN}
        self._problems: list[dict[str, str]] = []
        self._lots = random.Random(0)  # Seeded, so that the same logs give the same sample.
        self._unread_times = 0

    def add(self, entry: Entry, result: Result) -> None:
        if result["status"] == ERROR or not isinstance(exchange := entry.exchange, Exchange):
            self._totals[ERROR] += 1
            if len(self._problems) < _PROBLEMS_SHOWN:
                self._problems.append({"place": entry.place, "reason": result["reason"]})
            return
        counted = ["turns", result["status"], f"query_{result['query_status']}"]
        self._totals.update(counted)
        time = utc_time(exchange.time)
        self._unread_times += bool(exchange.time and not time)
        groups = _groups_of(entry, exchange, result, time)
        for dimension, values in groups.items():
            for value in values:
                self._group(dimension, value).update(counted)
        self._curves.add(result)
        self._keep(entry, exchange, result, groups)

    @property
    def notices(self) -> list[str]:
        notice = f"Turns whose time is neither ISO 8601 nor a Unix time, and that have no day: {self._unread_times:,}."
        return [notice] if self._unread_times else []

    def as_json(self) -> dict[str, Any]:
        lists = {name: [kept.card for kept in sorted(heap, reverse=True)] for name, heap in self._kept.items()}
        return {
            "totals": self._totals,
            "groups": self._groups,
            "curves": self._curves.as_json(),
            "cards": {card["id"]: card for cards in lists.values() for card in cards},
            "lists": {name: [card["id"] for card in cards] for name, cards in lists.items()},
            "problems": self._problems,
        }

    def _group(self, dimension: str, value: str) -> Counter[str]:
        groups = self._groups[dimension]
        has_room = value in groups or len(groups) < _MOST_GROUPS
        return groups.setdefault(value if has_room else _OTHERS, Counter())

    def _keep(self, entry: Entry, exchange: Exchange, result: Result, groups: dict[str, list[str]]) -> None:
        ranks: dict[str, tuple[float, ...]] = {"sample": (self._lots.random(),)}
        if result["status"] != "supported":
            ranks["answers"] = _GRAVITY[result["status"]], result["score"] or 0
        if result["query_status"] == "flagged":
            ranks["queries"] = (result["query_score"],)
        number = self._totals["turns"]
        made = None
        for name, rank in ranks.items():
            heap = self._kept[name]
            if len(heap) < _SHOWN[name] or rank > heap[0].rank:
                made = made or card(number, entry.place, exchange, result, groups)
                heapq.heappush(heap, _Ranked(rank, -number, made))
                if len(heap) > _SHOWN[name]:
                    heapq.heappop(heap)
