"""The loop of gradient steps that fits every head and tunes every backbone."""

import logging
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from statistics import fmean
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from lqc_guard.training.checkpoints import Checkpoint

Batch = TypeVar("Batch")
_WARM_UP_SHARE = 0.04
_LONGEST_GRADIENT = 1.0
_CHECKPOINT_STEPS = 50
_log = logging.getLogger(__name__)


def _rate_share(step: int, steps: int) -> float:
    """A short warm-up, and then a linear fall."""
    return min((step + 1) / (_WARM_UP_SHARE * steps + 1), 1 - step / steps)


def optimise(
    parameters: Iterable[Tensor],
    batches: Sequence[Batch],
    loss: Callable[[Batch], Tensor],
    rate: float,
    title: str,
    *,
    decay: float = 0.05,
    checkpoint: Checkpoint | None = None,
) -> None:
    """One step of AdamW for each batch. With a checkpoint it goes on where that stopped, and logs each save."""
    parameters = list(parameters)
    optimiser = torch.optim.AdamW(parameters, lr=rate, weight_decay=decay, fused=True)
    steps, done = len(batches), 0
    if checkpoint:
        done = checkpoint.restore(optimiser)
        _log.info("%s from step %d of %d, with %s", title, done, steps, checkpoint.path)
    losses: list[Tensor] = []
    for step in tqdm(range(done, steps), desc=title, initial=done, total=steps, disable=None, leave=False):
        optimiser.param_groups[0]["lr"] = rate * _rate_share(step, steps)
        optimiser.zero_grad()
        found = loss(batches[step])
        torch.autograd.backward(found)
        nn.utils.clip_grad_norm_(parameters, _LONGEST_GRADIENT)
        optimiser.step()
        losses.append(found.detach())
        taken = step + 1
        if checkpoint and (taken % _CHECKPOINT_STEPS == 0 or taken == steps):
            checkpoint.save(optimiser, taken)
            _log.info("%s, step %d of %d: loss %.3f", title, taken, steps, fmean(map(float, losses)))
            losses.clear()


def shuffled_batches(count: int, size: int, epochs: int) -> list[Tensor]:
    """The row numbers of each batch."""
    return [rows for _ in range(epochs) for rows in torch.randperm(count).chunk(ceil(count / size))]
