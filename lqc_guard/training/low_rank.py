"""Backbones with low-rank updates, for tuning. The updates are merged into the served graph."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AutoModel

from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import UPDATE_PREFIX
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.heads import DEVICE


class Tunable(nn.Module, ABC):
    """What the tuning loop needs of a backbone. `forward` takes padded ids, where tokens are present, and any hints."""

    length_step = 1
    """A group is padded to a multiple of this many tokens."""

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.spec = spec
        self.gains: Mapping[str, float] = {}
        """The updates that are stored as a multiple of their parameter, by name."""

    @abstractmethod
    def updates(self) -> dict[str, Tensor]:
        """The trained parameters, or views of them, by the names that they are served under."""

    def read(self, ids: Sequence[Sequence[int]], hints: Sequence[Floats] = ()) -> Tensor:
        """The states of a group of sequences, each followed by those of its padding."""
        lengths = [len(own) for own in ids]
        longest = ceil(max(lengths) / self.length_step) * self.length_step
        padded_ids = torch.stack([pad(torch.tensor(own), (0, longest - len(own))) for own in ids])
        inputs = [padded_ids, torch.arange(longest) < torch.tensor(lengths)[:, None]]
        if hints:
            inputs.append(torch.stack([pad(torch.tensor(own), (0, 0, 0, longest - len(own))) for own in hints]))
        states: Tensor = self(*inputs)
        return states

    def export(self) -> dict[str, Floats]:
        return {
            UPDATE_PREFIX + name: (tensor.detach() * self.gains.get(name, 1)).cpu().numpy().astype(np.float16)
            for name, tensor in self.updates().items()
        }

    @torch.no_grad()
    def start_from(self, updates: Tensors) -> None:
        """Take a stored model's `updates`, so that tuning adds to them. An untuned model has none."""
        if not updates:
            return
        own = self.updates()
        if {name: t.shape for name, t in updates.items()} != {name: tuple(t.shape) for name, t in own.items()}:
            raise ModelError(
                f"The starting model's updates to {self.spec.name} have another rank, or are in other blocks, than "
                "those that are to be tuned; start from a model that was tuned with the same settings."
            )
        for name, tensor in own.items():
            tensor.copy_(torch.tensor(updates[name]).float() / self.gains.get(name, 1))


class _LowRankLinear(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.frozen(x) + x @ self.down.T @ self.up.T
        return result


class TunableBackbone(Tunable):
    """The transformers model that `runtime.backbone.Backbone` serves, cut after the last layer used."""

    def __init__(self, spec: BackboneSpec, rank: int, first_block: int = 0) -> None:
        super().__init__(spec)
        self.model = AutoModel.from_pretrained(
            checkpoint_folder(spec), dtype=torch.float32, num_hidden_layers=max(1, *spec.layers), use_safetensors=True
        )
        self.model.requires_grad_(False)
        if hasattr(self.model, "norm"):  # A cut decoder would pass its last state through the final norm.
            self.model.norm = nn.Identity()
        for name, module in list(self.model.named_modules()):
            block = re.search(r"layers?\.(\d+)", name)
            if isinstance(module, nn.Linear) and block and int(block[1]) >= first_block:
                self.model.set_submodule(name, _LowRankLinear(module, rank))
        self.to(DEVICE).eval()

    def forward(self, ids: Tensor, present: Tensor) -> Tensor:
        states = self.model(ids.to(DEVICE), attention_mask=present.to(DEVICE), output_hidden_states=True).hidden_states
        return torch.cat([states[layer] for layer in self.spec.layers], dim=-1)

    def updates(self) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for name, module in self.model.named_modules():
            if isinstance(module, _LowRankLinear):
                found |= {f"{name}.weight.down": module.down, f"{name}.weight.up": module.up}
        return found
