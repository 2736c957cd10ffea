"""Chooses the classifier's thresholds and gates: the most flaws caught within the false-alarm and time budgets."""

from math import isnan

import numpy as np

from lqc_guard.results import KINDS, Kind
from lqc_guard.runtime.arrays import Floats
from recipes.query_trial import Trial

# Tighter than the rates wanted in use, since users' traffic comes from sources that training never saw.
_CEILINGS = {
    "ordinary.false_alarms": 0.02,
    "ordinary.worst_source": 0.055,
    "ordinary.time_dependent": 0.03,
    "traffic.false_alarms": 0.025,
    "traffic.second_looks": 0.35,
    "tasks.false_alarms": 0.055,
    "scenes.false_alarms": 0.05,
    "follow_up.false_alarms": 0.04,
    "context.false_alarms": 0.07,
    "languages.false_alarms": 0.09,
    "false_premise.false_alarms": 0.095,
}
_GAINS = {
    "flaws.balanced_accuracy": 1.0,
    "paper.balanced_accuracy": 0.5,
    "languages.balanced_accuracy": 0.15,
    "scenes.recall": 0.3,
    "tasks.recall": 0.1,
}
_EXCESS_COST = 5.0
_THRESHOLD_STEPS = np.arange(0.25, 0.96, 0.01).round(3).tolist()
"""A lower threshold gains a little on these sources, and would flag open questions from others."""
_GATE_STEPS = (0.02, 0.03, 0.05, 0.07, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3)
_START_THRESHOLD, _START_GATE = 0.9, 0.15
"""From a quiet start, no kind uses up a false-alarm budget before the others have had their turn."""
_ROUNDS = 3


def _merit(trial: Trial, settings: Floats) -> float:
    """A figure whose suite is missing, or has no rows to measure it on, counts for nothing."""
    found = {name: value for name, value in trial.figures(*settings).items() if not isnan(value)}
    excess = sum(max(0, found.get(name, 0) - ceiling) for name, ceiling in _CEILINGS.items())
    return sum(gain * found.get(name, 0) for name, gain in _GAINS.items()) - _EXCESS_COST * excess


def best_settings(trial: Trial) -> tuple[dict[Kind, float], dict[Kind, float]]:
    """The thresholds and the gates, improved one at a time."""
    best = np.array([[_START_THRESHOLD] * len(KINDS), [_START_GATE] * len(KINDS)], np.float32)
    for _ in range(_ROUNDS):
        for row, steps in enumerate((_THRESHOLD_STEPS, _GATE_STEPS)):
            for column in range(len(KINDS)):
                tried = np.repeat(best[None], len(steps), axis=0)
                tried[:, row, column] = steps[::-1]  # Of equals, the quietest and fastest comes first.
                best = max(tried, key=lambda settings: _merit(trial, settings))
    thresholds, gates = ({kind: round(value, 3) for kind, value in zip(KINDS, row)} for row in best.tolist())
    return thresholds, gates
