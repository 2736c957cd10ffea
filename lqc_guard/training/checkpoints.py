"""A training run's state on disk, so that it can go on after an interruption."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from lqc_guard.errors import ModelError

_NAME_DIGITS = 16


def _as_json(value: Any) -> object:
    """Arrays and dataclasses, which `json` does not write by itself."""
    return hashlib.sha256(value.tobytes()).hexdigest() if isinstance(value, np.ndarray) else vars(value)


def checkpoint_path(folder: Path, *depends_on: object) -> Path:
    """A file that is named after a run's data and settings, so that no other run reads or overwrites it."""
    digest = hashlib.sha256(json.dumps(depends_on, default=_as_json, sort_keys=True).encode())
    return folder / f"checkpoint-{digest.hexdigest()[:_NAME_DIGITS]}.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """It holds an optimiser's parameters and state, and the state of the random numbers that dropout draws."""

    path: Path
    buffers: Sequence[Tensor] = ()
    """Further tensors to hold, which are not trained."""

    def save(self, optimiser: torch.optim.Optimizer, steps: int) -> None:
        tensors = {"steps": torch.tensor(steps), "random": torch.get_rng_state()}
        tensors |= {f"buffer.{number}": buffer for number, buffer in enumerate(self.buffers)}
        for number, parameter in enumerate(optimiser.param_groups[0]["params"]):
            own = {"value": parameter.detach(), **optimiser.state[parameter]}
            tensors |= {f"{number}.{name}": tensor.contiguous() for name, tensor in own.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        safetensors.torch.save_file(tensors, partial)
        partial.replace(self.path)

    @torch.no_grad()
    def restore(self, optimiser: torch.optim.Optimizer) -> int:
        """Put what was saved in place, if anything was, and return the number of steps that were taken."""
        if not self.path.exists():
            return 0
        try:
            tensors = safetensors.torch.load_file(self.path)
        except SafetensorError as error:
            raise ModelError(f"The checkpoint {self.path} is damaged; delete it to train from the start.") from error
        torch.set_rng_state(tensors["random"])
        for number, buffer in enumerate(self.buffers):
            buffer.copy_(tensors[f"buffer.{number}"])
        for number, parameter in enumerate(optimiser.param_groups[0]["params"]):
            prefix = f"{number}."
            own = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            parameter.copy_(own.pop("value"))
            optimiser.state[parameter] = {name: tensor.to(parameter.device) for name, tensor in own.items()}
        return int(tensors["steps"])
