"""Chooses the classifier's thresholds on the dev suites: the most flaws caught within the false-alarm budgets."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lqc_guard.query.classifier import raised_kinds
from lqc_guard.results import KINDS, Kind
from lqc_guard.runtime.arrays import Floats
from recipes.sources import Row

_FLAW_SUITES = ("paper", "unedited", "time", "unanswerable", "false_premise")
# Tighter than the rates wanted in use, since users' traffic comes from sources that training never saw.
_CEILINGS = {
    "ordinary.false_alarms": 0.022,
    "ordinary.worst_source": 0.045,
    "ordinary.time_dependent": 0.04,
    "follow_up.false_alarms": 0.04,
    "context.false_alarms": 0.08,
    "languages.false_alarms": 0.04,
}
_FLOORS = {"follow_up.recall": 0.75, "context.recall": 0.7, "flaws.worst_kind_recall": 0.53}
_STEPS = np.arange(0.05, 0.96, 0.025).round(3).tolist()


class Suites:
    """The dev rows with their scores. A time flag is no false alarm on a row whose label says nothing of time."""

    def __init__(self, rows: Sequence[Row], scores: Floats) -> None:
        self._scores = scores
        self._suite, self._source, self._kind = (
            np.array([r.get(key) or "" for r in rows]) for key in ("suite", "source", "kind")
        )
        self._flawed = np.array([row["flawed"] for row in rows])
        self._silent_on_time = ~self._flawed & (np.isin(self._suite, ["ordinary", "context"]) | (self._source == "geo"))

    def figures(self, thresholds: Sequence[float]) -> dict[str, float]:
        kind = raised_kinds(self._scores, np.array(thresholds, np.float32))
        timed = kind == "time_dependent"
        flagged = (kind != "") & ~(timed & self._silent_on_time)
        ordinary = self._suite == "ordinary"
        by_source = [
            flagged[ordinary & (self._source == source)].mean() for source in np.unique(self._source[ordinary])
        ]
        found = {
            "ordinary.false_alarms": fmean(by_source),
            "ordinary.worst_source": max(by_source),
            "ordinary.time_dependent": timed[ordinary].mean(),
        }
        for suite in np.unique(self._suite[~ordinary]):
            alarms, recall = (flagged[(self._suite == suite) & rows].mean() for rows in (~self._flawed, self._flawed))
            found |= {f"{suite}.false_alarms": alarms, f"{suite}.recall": recall}
            found[f"{suite}.balanced_accuracy"] = (recall + 1 - alarms) / 2
        kinds = {name: np.isin(self._suite, _FLAW_SUITES) & (self._kind == name) for name in KINDS}
        found["flaws.balanced_accuracy"] = fmean(found[f"{suite}.balanced_accuracy"] for suite in _FLAW_SUITES)
        found["flaws.worst_kind_recall"] = min(flagged[rows].mean() for rows in kinds.values())
        found["flaws.kind_accuracy"] = fmean(
            (kind[rows] == name).sum() / max(1, flagged[rows].sum()) for name, rows in kinds.items()
        )
        return {name: float(value) for name, value in found.items()}

    def _merit(self, thresholds: Sequence[float]) -> float:
        found = self.figures(thresholds)
        over = sum(max(0, found[name] - ceiling) for name, ceiling in _CEILINGS.items())
        under = sum(max(0, floor - found[name]) for name, floor in _FLOORS.items())
        return found["flaws.balanced_accuracy"] + 0.5 * found["paper.balanced_accuracy"] - 3 * over - 0.5 * under

    def best_thresholds(self) -> dict[Kind, float]:
        best = [0.4] * len(KINDS)
        for column in [*range(len(KINDS))] * 4:
            best = max(([*best[:column], step, *best[column + 1 :]] for step in _STEPS), key=self._merit)
        return dict(zip(KINDS, best))
