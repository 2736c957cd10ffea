"""Picks the calculation that a claimed number stands for, and so says whether it is right.

Among enough numbers some sum gives anything, so a calculation that fits proves little. A small model, which
`recipes/intent.py` trains, shares the probability out among the options and two more: that no option is meant and the
number is right, or wrong.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from lqc_guard.runtime.arrays import Floats, Mlp
from lqc_guard.verify.values.arithmetic import Calculation
from lqc_guard.verify.values.options import Options
from lqc_guard.verify.values.surroundings import Surroundings
from lqc_guard.verify.values.value import Match

INTENT_FILE = Path(__file__).with_name("intent.safetensors")
NO_OPTION = ("none, and right", "none, and wrong")
RARE_OPERATION = "rare"


class Reckoning(NamedTuple):
    meant: Calculation | None
    """The likeliest calculation among those with the likeliest result."""
    fit: Match
    """How the claimed number compares with that result."""
    certainty: float
    """The probability of that result."""
    wrong: float
    """The probability that the number is wrong, where one in three is."""


def cues(around: Surroundings) -> list[str]:
    """Words such as "left" and "altogether" tell one operation from another."""
    return [f"{place} {stem}" for place, stems in around._asdict().items() for stem in sorted(stems)]


class Intent:
    def __init__(self, path: Path) -> None:
        with safe_open(path, "numpy") as stored:
            tensors = {name: stored.get_tensor(name).astype(np.float32) for name in stored.keys()}  # noqa: SIM118
            names = json.loads(stored.metadata()["names"])
        self._option, self._no_option = Mlp(tensors, "option"), Mlp(tensors, "no_option")
        self._cue_rows = {cue: row for row, cue in enumerate(names["cues"])}
        self._columns = {operation: column for column, operation in enumerate(names["operations"])}
        self._by_cue, self._by_operation = tensors["by_cue"], tensors["by_operation"]

    def _probabilities(self, options: Options, around: Surroundings) -> Floats:
        """Of each option, and then of each of `NO_OPTION`."""
        rows = [self._cue_rows[cue] for cue in cues(around) if cue in self._cue_rows]
        leanings = self._by_operation + self._by_cue[rows].sum(axis=0)
        operations = [*(made.operation for made in options.calculations), *NO_OPTION]
        logits = leanings[[self._columns.get(name, self._columns[RARE_OPERATION]) for name in operations]]
        logits[-len(NO_OPTION) :] += self._no_option(options.claimed_features)
        if options.calculations:
            logits[: -len(NO_OPTION)] += self._option(options.features)[:, 0]
        odds = np.exp(logits - logits.max())
        probabilities: Floats = odds / odds.sum()
        return probabilities

    def reckon(self, options: Options, around: Surroundings) -> Reckoning:
        *own, _, wrong_without = self._probabilities(options, around).tolist()
        if not own:
            return Reckoning(None, Match.NONE, 0.0, wrong_without)
        each, fitting = np.array(own), np.array(options.fits, bool)
        # Whatever fits the claimed number counts as one result.
        _, result_of = np.unique(np.where(fitting, -1, options.results.round(6)), return_inverse=True)
        by_result = np.bincount(result_of, each)
        best = int(np.argmax(each * (result_of == by_result.argmax())))
        wrong = float(each[~fitting].sum()) + wrong_without
        return Reckoning(options.calculations[best], options.fits[best], float(by_result.max()), wrong)


@cache
def intent() -> Intent:
    return Intent(INTENT_FILE)
