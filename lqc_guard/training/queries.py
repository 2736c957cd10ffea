"""Trains the query classifier's heads on the hidden states that are served."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.second_look import SECOND_HEAD
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, logit
from lqc_guard.training.examples import LIKELY, QueryExample
from lqc_guard.training.heads import DEVICE, Head, contrastive_loss, label_matrix, masked_cross_entropy, stored_widths
from lqc_guard.training.optimising import optimise, shuffled_batches
from lqc_guard.training.states import head_inputs

_FEWEST_STEPS = 150
_REHEARSAL_ROWS = 1200
_REHEARSAL_WEIGHT = 10.0
_ADAPTING_RATE, _ADAPTING_DECAY = 1.0, 0.01


@dataclass(frozen=True)
class QueryTraining:
    """How a head is fitted. A `contrastive` weight of 1 is the paper's loss, and 0 is cross-entropy alone."""

    hidden: int = 256
    contrastive: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 0.1
    dropout: float = 0.2
    epochs: PositiveInt = 8
    batch: int = 128
    rate: float = 1e-3
    seed: int = 0

    def batches(self, count: int) -> list[Tensor]:
        """Small data sets get more epochs, so that there are always steps enough to learn in."""
        steps_per_epoch = ceil(count / self.batch)
        return shuffled_batches(count, self.batch, max(self.epochs, _FEWEST_STEPS // steps_per_epoch))


def fit_head(
    name: str, vectors: Floats, examples: Sequence[QueryExample], outputs: Sequence[str], settings: QueryTraining
) -> dict[str, Floats]:
    """An MLP with one output per label, under masked cross-entropy plus the contrastive loss on its hidden layer."""
    torch.manual_seed(settings.seed)
    x, targets = torch.from_numpy(vectors), label_matrix((example.labels for example in examples), outputs)
    weights, flawed = torch.tensor([example.weight for example in examples]), (targets > LIKELY).any(1)
    head = Head(x, [settings.hidden, len(outputs)], settings.dropout)

    def loss(rows: Tensor) -> Tensor:
        latent = head.latent(x[rows])
        entropy = masked_cross_entropy(head.logits(latent), targets[rows], weights[rows])
        return entropy + settings.contrastive * contrastive_loss(latent, flawed[rows], settings.temperature)

    optimise(head.parameters(), settings.batches(len(x)), loss, settings.rate, "Training")
    return head.export(name)


def fit_adaptable_head(
    name: str, vectors: Floats, examples: Sequence[QueryExample], outputs: Sequence[str], settings: QueryTraining
) -> dict[str, Floats]:
    """With its hidden layer on some of the examples. Without those, 100 new ones can make it flag most prompts."""
    head = fit_head(name, vectors, examples, outputs, settings)
    rehearsed = np.random.default_rng(settings.seed).permutation(len(vectors))[:_REHEARSAL_ROWS]
    return head | {f"{name}.rehearsal": Mlp(head, name).hidden(vectors[rehearsed]).astype(np.float16)}


def _adapted(
    name: str,
    start: Tensors,
    thresholds: Floats,
    vectors: Floats,
    examples: Sequence[QueryExample],
    settings: QueryTraining,
) -> dict[str, Floats]:
    """Move only the last layer's rows for the kinds, while holding their outputs on the rehearsal where they were."""
    torch.manual_seed(settings.seed)
    last = f"{name}.{len(stored_widths(start, name)) - 1}"
    weight, kinds = start[f"{last}.weight"].copy(), slice(len(KINDS))
    hidden = np.concatenate([Mlp(start, name).hidden(vectors), start[f"{name}.rehearsal"]]).astype(np.float32)
    # Measured from the thresholds, so that the boundary which is learnt is the one at which flags are raised.
    margins = hidden @ weight[kinds].T + start[f"{last}.bias"][kinds] - logit(thresholds)
    scale = float(np.linalg.norm(hidden, axis=1).mean())
    before, latent = torch.from_numpy(margins).to(DEVICE), torch.from_numpy(hidden / scale).to(DEVICE)
    targets, new = label_matrix((example.labels for example in examples), KINDS), len(examples)
    change = torch.zeros(len(KINDS), latent.shape[1], device=DEVICE, requires_grad=True)

    def loss(rows: Tensor) -> Tensor:
        logits = before + latent @ change.T
        kept = masked_cross_entropy(logits[new:], before[new:].sigmoid())
        return masked_cross_entropy(logits[rows], targets[rows]) + _REHEARSAL_WEIGHT * kept

    optimise([change], settings.batches(new), loss, _ADAPTING_RATE, "Adapting", decay=_ADAPTING_DECAY)
    weight[kinds] += change.detach().cpu().numpy() / scale
    return {f"{last}.weight": weight}


def _read_alone(example: QueryExample) -> QueryExample:
    """It may be the earlier turns that make a query complete, so without them that label is unknown."""
    if all(turn.role == "system" for turn in example.history):
        return example
    return replace(example, labels={kind: on for kind, on in example.labels.items() if on or kind != "incomplete"})


def for_first_look(examples: Sequence[QueryExample]) -> list[QueryExample]:
    return [_read_alone(example) for example in examples]


def adapted_heads(start: QueryClassifier, examples: Sequence[QueryExample], settings: QueryTraining) -> Tensors:
    tensors, thresholds = start.model.tensors, start.thresholds()
    inputs = head_inputs(start, [example.query for example in examples])
    if not start.second:
        return _adapted("kinds", tensors, thresholds, inputs, for_first_look(examples), settings)
    # The second look decides. The first need only learn to send it the flawed examples.
    flaws = [replace(example, labels={kind: on for kind, on in example.labels.items() if on}) for example in examples]
    first_vectors = inputs[:, : tensors["kinds.0.weight"].shape[1]]
    first = _adapted("kinds", tensors, start.gates(thresholds), first_vectors, flaws, settings)
    return first | _adapted(SECOND_HEAD, tensors, thresholds, inputs, examples, settings)
