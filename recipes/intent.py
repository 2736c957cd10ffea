"""Trains the small model that picks the calculation which a claimed number stands for.

Run it with `python -m recipes.intent`.
A true answer shows what was meant: any calculation that gives its number. Its false twin meant the same.
"""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn
from tqdm import tqdm

from lqc_guard.text import Range, overlap
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.heads import Head
from lqc_guard.training.lessons import focused_cases
from lqc_guard.training.optimising import optimise, shuffled_batches
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.values.intent import INTENT_FILE, NO_OPTION, RARE_OPERATION, cues
from lqc_guard.verify.values.options import Options, fit
from lqc_guard.verify.values.value import Value
from recipes.edits import edited, is_checkable, value_edits
from recipes.twins import comparison_rows, conversation_rows, conversation_twins
from recipes.written import Row, split_of

_EVIDENCE_BYTES = VerifierConfig.model_fields["evidence_bytes"].default
_UNSTATED = ("derived", "missing", "elsewhere")
_EDITS = 2
_WRONG_SHARE = 1 / 3
_FEWEST_USES = 20
"""Of a cue or an operation that gets weights of its own."""
_HIDDEN, _DROPOUT, _CUE_PENALTY = 48, 0.1, 1e-3
_BATCH, _EPOCHS, _RATE = 32, 7, 4e-3
_SAMPLE = 500


class Sum(NamedTuple):
    """A claimed number that the evidence does not state."""

    options: Options
    cues: list[str]
    meant: list[bool]
    """For each option, and then each of `NO_OPTION`."""
    is_wrong: bool


def _numbers(examples: Iterable[AnswerExample]) -> Iterator[tuple[AnswerExample, Range, Value, Sum | None]]:
    """Each number with its place in the answer and, if it is not stated, its options."""
    for example, _, case in focused_cases(examples, _EVIDENCE_BYTES):
        for finding in case.grounding.findings:
            value = finding.value
            at = case.claim.located(value.start, value.end)
            is_changed = at and any(overlap(at, span) for span in example.spans)
            if at and value.kind == "number" and value.amounts[0] and (is_changed or not example.spans):
                found = None
                if finding.standing in _UNSTATED:
                    options, around = case.grounding.options(value)
                    found = Sum(options, cues(around), [], bool(is_changed))
                yield example, at, value, found


def sums(row: Row, rng: random.Random) -> Iterator[Sum]:
    """Those of a conversation's true answer, of its false twins, and of more twins with a digit changed."""
    true, *false = conversation_twins(row)
    edits = [edit for edit in value_edits(true, rng) if is_checkable(true, edit[0])]
    false += [edited(true, edit) for edit in rng.sample(edits, min(_EDITS, len(edits)))]
    worked_out: dict[int, Value] = {}
    for example, at, value, found in _numbers([true, *false]):
        if not found or (example is true and not is_checkable(true, at)):
            continue
        if example is true:
            worked_out[at[0]] = value
        right = worked_out.get(at[0])  # Twins are alike up to their slot.
        meant = [bool(right and right.unit == value.unit and fit(right, result)) for result in found.options.results]
        if not found.is_wrong or not any(own and fitting for own, fitting in zip(meant, found.options.fits)):
            without = [not any(meant) and found.is_wrong == is_wrong for is_wrong in (False, True)]
            yield found._replace(meant=meant + without)


def _operations(one: Sum) -> list[str]:
    return [*(made.operation for made in one.options.calculations), *NO_OPTION]


def _frequent(names: Iterable[str]) -> list[str]:
    return sorted(name for name, uses in Counter(names).items() if uses >= _FEWEST_USES)


class TrainableIntent(nn.Module):
    """The twin of `lqc_guard.verify.values.intent.Intent`."""

    def __init__(self, found: Sequence[Sum]) -> None:
        super().__init__()
        meant = (name for one in found for name, is_meant in zip(_operations(one), one.meant) if is_meant)
        operations = dict.fromkeys([RARE_OPERATION, *NO_OPTION, *_frequent(meant)])
        self._columns = {name: column for column, name in enumerate(operations)}
        in_true_answers = (cue for one in found if not one.is_wrong for cue in one.cues)
        self._rows = {cue: row for row, cue in enumerate(_frequent(in_true_answers))}
        sample = [one.options for one in found if one.options.calculations][:_SAMPLE]
        self.option = Head(torch.tensor(np.vstack([own.features for own in sample])), [_HIDDEN, 1], _DROPOUT)
        self.no_option = Head(torch.tensor(np.stack([own.claimed_features for own in sample])), [len(NO_OPTION)])
        self.by_cue = nn.Parameter(torch.zeros(len(self._rows), len(operations)))
        self.by_operation = nn.Parameter(torch.zeros(len(operations)))

    def forward(self, one: Sum) -> Tensor:
        rows = [self._rows[cue] for cue in one.cues if cue in self._rows]
        leanings = self.by_operation + self.by_cue[rows].sum(0)
        own = [self.option(torch.tensor(one.options.features))[:, 0]] if one.options.calculations else []
        logits = torch.cat([*own, self.no_option(torch.tensor(one.options.claimed_features))]).cpu()
        return (logits + leanings[[self._columns.get(name, 0) for name in _operations(one)]]).log_softmax(0)

    def save(self, path: Path) -> None:
        tensors = self.option.export("option") | self.no_option.export("no_option")
        tensors |= {"by_cue": self.by_cue.detach().numpy(), "by_operation": self.by_operation.detach().numpy()}
        names = json.dumps({"cues": list(self._rows), "operations": list(self._columns)})
        save_file({name: tensor.astype(np.float16) for name, tensor in tensors.items()}, path, {"names": names})


def fitted(found: Sequence[Sum]) -> TrainableIntent:
    torch.manual_seed(0)
    model = TrainableIntent(found)
    wrong_share = sum(one.is_wrong for one in found) / len(found)
    weights = {True: _WRONG_SHARE / wrong_share, False: (1 - _WRONG_SHARE) / (1 - wrong_share)}

    def loss(rows: Tensor) -> Tensor:
        batch = [found[row] for row in rows]
        losses = [-model(one)[torch.tensor(one.meant)].logsumexp(0) * weights[one.is_wrong] for one in batch]
        return torch.stack(losses).mean() + _CUE_PENALTY * model.by_cue.square().sum()

    optimise(model.parameters(), shuffled_batches(len(found), _BATCH, _EPOCHS), loss, _RATE, "Training")
    return model.eval()


def main() -> None:
    rows = conversation_rows("train") + [row for row in comparison_rows() if split_of(row["source"]) == "train"]
    rng = random.Random(0)
    grounded = tqdm([row for row in rows if row["suite"] != "chat"], desc="Reading", disable=None, leave=False)
    fitted([one for row in grounded for one in sums(row, rng)]).save(INTENT_FILE)


if __name__ == "__main__":
    main()
