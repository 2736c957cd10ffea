"""Tunes a backbone's low-rank updates together with a head, on queries or on claims."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from lqc_guard.runtime.cache import entry_name
from lqc_guard.training.checkpoints import Checkpoint, checkpoint_path
from lqc_guard.training.low_rank import Tunable
from lqc_guard.training.optimising import optimise

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuning:
    epochs: float = 1
    rate: float = 1.5e-3
    group_rows: int = 16
    """Sequences of about one length are read together, so that little is padded."""
    groups_per_step: int = 3
    """A step mixes lengths, and so sources."""
    twin_slack: int = 8
    """Twins are read together if their lengths differ by no more tokens than this."""
    sample_steps: int = 3
    """The head standardises its input by what the model makes of so many steps before it is tuned."""
    rank: int = 16
    first_block: int = 0
    """The lowest block that gets updates."""
    seed: int = 0


class Teachable(Protocol):
    """A sequence to learn from. All of its fields count towards the checkpoint's name."""

    @property
    def ids(self) -> Sequence[int]: ...

    @property
    def family(self) -> Hashable:
        """The same for twins, and empty for a sequence that has none."""


Row = TypeVar("Row", bound=Teachable)
Reading = TypeVar("Reading")
Loss = TypeVar("Loss", bound=nn.Module)


@dataclass(frozen=True)
class Course(Generic[Row, Reading, Loss]):
    """What a backbone is tuned on."""

    epoch_rows: Callable[[int], Sequence[Row]]
    """Each epoch, by its number, may have rows of its own."""
    read: Callable[[Sequence[Row]], Iterable[Reading]]
    """Runs the backbone on a group, and gives the head's input for each row."""
    new_loss: Callable[[Sequence[Reading]], Loss]
    """From a sample of readings, a module that holds the head and is called with readings and their rows."""
    depends_on: object = None
    """Whatever else the result depends on, beside the backbone, the rows and the settings."""


class Finished(NamedTuple, Generic[Row, Loss]):
    loss: Loss
    """It holds the trained head."""
    rows: list[Row]
    """In the order in which they were learnt from."""


def _groups(rows: Sequence[Row], settings: Tuning, rng: np.random.Generator) -> list[list[Row]]:
    """One epoch's groups, shuffled. Twins stay side by side, so that what they share cancels out of the gradient."""
    places: dict[int, tuple[int, int]] = {}
    family_places: dict[Hashable, tuple[int, int]] = {}
    for turn, number in enumerate(rng.permutation(len(rows)).tolist()):
        length, family = len(rows[number].ids), rows[number].family
        places[number] = length, turn
        if family:
            first_length, first_turn = family_places.setdefault(family, (length, turn))
            if abs(first_length - length) <= settings.twin_slack:
                places[number] = first_length, first_turn
    ordered = [rows[number] for number in sorted(places, key=places.__getitem__)]
    starts = rng.permutation(range(0, len(ordered), settings.group_rows))
    return [ordered[start : start + settings.group_rows] for start in starts]


def _schedule(
    epoch_rows: Callable[[int], Sequence[Row]], settings: Tuning
) -> tuple[list[list[Row]], list[list[list[Row]]]]:
    """The groups of the head's sample, and those of each step."""
    rng, size = np.random.default_rng(settings.seed), settings.groups_per_step
    whole_epochs = max(1, ceil(settings.epochs))
    groups = [group for epoch in range(whole_epochs) for group in _groups(epoch_rows(epoch), settings, rng)]
    learnt = groups[: round(len(groups) * settings.epochs / whole_epochs)]
    steps = [learnt[start : start + size] for start in range(0, len(learnt), size)]
    return groups[: settings.sample_steps * size], steps


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Tiny gradients would slow a processor down. The setting would change the rest of the program's arithmetic too."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def tune(model: Tunable, course: Course[Row, Reading, Loss], settings: Tuning, work: Path) -> Finished[Row, Loss]:
    """Change the model's updates in place. A run with the same data and settings resumes from its file in `work`."""
    sample, steps = _schedule(course.epoch_rows, settings)
    rows = [row for step in steps for group in step for row in group]
    _log.info("%s reads %d sequences, %d tokens", model.spec.name, len(rows), sum(len(row.ids) for row in rows))

    def readings(groups: Sequence[Sequence[Row]]) -> list[Reading]:
        return [reading for group in groups for reading in course.read(group)]

    with torch.no_grad():
        loss = course.new_loss(readings(sample))

    def step_loss(groups: Sequence[Sequence[Row]]) -> Tensor:
        found: Tensor = loss(readings(groups), [row for group in groups for row in group])
        return found

    path = checkpoint_path(work, entry_name(model.spec, model.export()), settings, course.depends_on, steps)
    trained = [tensor for tensor in (*model.parameters(), *loss.parameters()) if tensor.requires_grad]
    checkpoint = Checkpoint(path, list(loss.buffers()))
    with _without_denormals():
        optimise(trained, steps, step_loss, settings.rate, "Tuning", checkpoint=checkpoint)
    return Finished(loss, rows)
