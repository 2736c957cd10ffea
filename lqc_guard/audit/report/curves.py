"""How many rows each setting of `strictness` and `sensitivity` would flag, estimated from their scores."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from lqc_guard.audit.jobs import Result
from lqc_guard.guard import Guard
from lqc_guard.results import KINDS
from lqc_guard.verify.verdict import flagging_from

_STEPS = 10


def _reaches(scores: Mapping[str, float], thresholds: Mapping[str, float]) -> bool:
    return any(scores.get(kind, 0) >= threshold for kind, threshold in thresholds.items())


class _Curve:
    def __init__(self, current: float) -> None:
        self.current = current
        self.settings = sorted({current, *(step / _STEPS for step in range(_STEPS + 1))})
        self._flagged: Counter[float] = Counter()

    def add(self, is_flagged: bool, by_score: list[bool]) -> None:
        """The verdict outranks the estimate: a flag stands at any higher setting, and its absence at any lower."""
        for setting, estimate in zip(self.settings, by_score):
            is_settled = setting >= self.current if is_flagged else setting <= self.current
            self._flagged[setting] += is_flagged if is_settled else estimate

    def as_json(self) -> dict[str, Any]:
        return {"current": self.current, "points": [[setting, self._flagged[setting]] for setting in self.settings]}


class Curves:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._strictness = _Curve(guard.policy.answers.strictness)
        self._sensitivity = _Curve(guard.policy.queries.sensitivity)
        self._answer_thresholds = [flagging_from(setting) for setting in self._strictness.settings]

    @cached_property
    def _query_thresholds(self) -> list[dict[str, float]]:
        if not (classifier := self._guard.classifier):
            return [{} for _ in self._sensitivity.settings]
        return [dict(zip(KINDS, classifier.thresholds(setting).tolist())) for setting in self._sensitivity.settings]

    def add(self, result: Result) -> None:
        is_flagged = result["status"] == "flagged"
        score = float(is_flagged) if result["score"] is None else result["score"]
        self._strictness.add(is_flagged, [score >= threshold for threshold in self._answer_thresholds])
        self._add_query(result["query_status"] == "flagged", result["query_scores"])

    def _add_query(self, is_flagged: bool, scores: Mapping[str, float]) -> None:
        curve = self._sensitivity
        by_score = [_reaches(scores, thresholds) for thresholds in self._query_thresholds]
        # A query that passed despite its scores, as a reply to a clarifying question does, passes at any setting.
        is_exempt = not is_flagged and by_score[curve.settings.index(curve.current)]
        if not is_exempt:
            curve.add(is_flagged, by_score)

    def as_json(self) -> dict[str, Any]:
        return {"strictness": self._strictness.as_json(), "sensitivity": self._sensitivity.as_json()}
