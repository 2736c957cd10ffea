"""Tunes a backbone on queries, through a throwaway head with one output per label."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lqc_guard.query.encoder import QueryTokens, hybrid
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.heads import Head, label_matrix, masked_cross_entropy
from lqc_guard.training.low_rank import Tunable
from lqc_guard.training.tuning import Course, Tuning, tune

_DROPOUT = 0.1


class Tuned(NamedTuple):
    tensors: Tensors
    examples: Sequence[QueryExample]
    """In the order in which they were learnt from."""
    vectors: Floats
    """Each example's, from just before that. The later ones are close to what the finished model gives new queries."""

    def last(self, share: float) -> "Tuned":
        start = round(len(self.examples) * (1 - share))
        return Tuned(self.tensors, self.examples[start:], self.vectors[start:])


class _Row(NamedTuple):
    number: int
    ids: Sequence[int]
    pooled_from: int
    labels: Mapping[str, float]
    weight: float
    family: str


class _LabelLoss(nn.Module):
    def __init__(self, sample: Tensor, rows: Sequence[_Row]) -> None:
        super().__init__()
        self.names = sorted({name for row in rows for name in row.labels})
        self.head = Head(sample, [len(self.names)], _DROPOUT)
        self.head.start_untaught()
        # Each row's vector, as it was just before the model last learnt from it.
        self.seen: Tensor = nn.Buffer(torch.zeros(len(rows), sample.shape[1], dtype=torch.float16))

    def forward(self, readings: Sequence[Tensor], rows: Sequence[_Row]) -> Tensor:
        vectors = torch.stack(list(readings))
        self.seen[[row.number for row in rows]] = vectors.detach().cpu().half()
        targets = label_matrix((row.labels for row in rows), self.names)
        return masked_cross_entropy(self.head(vectors), targets, torch.tensor([row.weight for row in rows]))


def tune_on_queries(
    model: Tunable,
    tokens: Sequence[QueryTokens],
    examples: Sequence[QueryExample],
    alpha: float,
    settings: Tuning,
    work: Path,
) -> Tuned:
    rows = [
        _Row(number, own.ids, own.pooled_from, example.labels, example.weight, example.family)
        for number, (own, example) in enumerate(zip(tokens, examples))
    ]

    def pooled(group: Sequence[_Row]) -> Iterator[Tensor]:
        for states, row in zip(model.read([row.ids for row in group]), group):
            request = states[row.pooled_from : len(row.ids)]
            yield hybrid(torch.stack([request.mean(0), request[-1]]), alpha).float()

    def new_loss(sample: Sequence[Tensor]) -> _LabelLoss:
        return _LabelLoss(torch.stack(list(sample)), rows)

    finished = tune(model, Course(lambda epoch: rows, pooled, new_loss, depends_on=alpha), settings, work)
    order = [row.number for row in finished.rows]
    vectors = finished.loss.seen.numpy()[order].astype(np.float32)
    return Tuned(model.export(), [examples[number] for number in order], vectors)
