"""Tunes an entailment model and its span head together, with low-rank updates on the top blocks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.training.lessons import Lesson
from lqc_guard.training.spans import SpanTraining, exported, span_loss, span_parts, torch_batch
from lqc_guard.training.tuning import Course, Tuning, tune
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.encoding import MARKS, claim_rows
from lqc_guard.verify.span_head import Reading
from recipes.deberta import TunableDeberta

_HEAD = "sighted"
_HEAD_SETTINGS = SpanTraining(dropout=0.1)


class _SpanLoss(nn.Module):
    def __init__(self, start: Tensors, sample: Sequence[Reading]) -> None:
        super().__init__()
        self.parts = span_parts(torch_batch(sample), _HEAD_SETTINGS, start, _HEAD)
        self.registered = nn.ModuleDict(self.parts)

    def forward(self, readings: Sequence[Reading], lessons: Sequence[Lesson]) -> Tensor:
        return span_loss(self.parts, torch_batch(readings), lessons)


def _readings(model: TunableDeberta, group: Sequence[Lesson]) -> Iterator[Reading]:
    hints = [own for lesson in group if (own := lesson.encoded.hints) is not None]
    for states, lesson in zip(model.read([lesson.ids for lesson in group], hints), group):
        yield Reading(torch.vstack(claim_rows(states, lesson.encoded)), lesson.encoded.features)


def tune_on_claims(
    start: StoredModel[VerifierConfig], epoch_lessons: Callable[[int], Sequence[Lesson]], settings: Tuning, work: Path
) -> dict[str, Floats]:
    """The backbone's updates and the sighted head, which go on from those in `start` if it has any."""
    config = start.config
    torch.manual_seed(settings.seed)
    hints = len(MARKS) + len(config.features) if config.hinted else 0
    model = TunableDeberta(config.backbone, rank=settings.rank, first_block=settings.first_block, hints=hints)
    model.start_from(start.updates)
    head = {name: tensor for name, tensor in start.tensors.items() if name.startswith(f"{_HEAD}.")}
    course = Course(epoch_lessons, partial(_readings, model), partial(_SpanLoss, head), (_HEAD_SETTINGS, head))
    finished = tune(model, course, settings, work)
    return model.export() | exported(_HEAD, finished.loss.parts)
