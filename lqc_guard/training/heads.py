"""The MLP that every head is, and its losses."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from lqc_guard.runtime.arrays import Floats

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_SPREAD_FLOOR = 0.05
_UNTAUGHT_LOGIT = -2.0
_MASKED = -1e4


class Head(nn.Module):
    """The trainable twin of `runtime.arrays.Mlp`. It standardises its input, which `export` folds into the weights."""

    def __init__(self, inputs: Tensor | int, widths: Sequence[int], dropout: float = 0.0) -> None:
        """`inputs` is a sample to standardise by, or just the width of an input that needs no standardising."""
        super().__init__()
        if isinstance(inputs, int):
            mean, spread = torch.zeros(inputs, device=DEVICE), torch.ones(inputs, device=DEVICE)
        else:
            sample = inputs.float().to(DEVICE)
            mean, spread = sample.mean(0), sample.std(0, correction=0) + _SPREAD_FLOOR
        self.mean: Tensor = nn.Buffer(mean)
        self.spread: Tensor = nn.Buffer(spread)
        self.layers = [nn.Linear(a, b, device=DEVICE) for a, b in pairwise([len(self.mean), *widths])]
        self.registered = nn.ModuleList(self.layers)
        self.dropout = nn.Dropout(dropout)

    def start_untaught(self) -> None:
        """Every output starts as unlikely, and stays so if no example has a label for it."""
        nn.init.zeros_(self.layers[-1].weight)
        nn.init.constant_(self.layers[-1].bias, _UNTAUGHT_LOGIT)

    def latent(self, x: Tensor) -> Tensor:
        x = (x.to(DEVICE).float() - self.mean) / self.spread
        for layer in self.layers[:-1]:
            x = layer(self.dropout(x)).relu()
        return x

    def logits(self, latent: Tensor) -> Tensor:
        logits: Tensor = self.layers[-1](self.dropout(latent))
        return logits

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.latent(x))

    @torch.no_grad()
    def export(self, name: str) -> dict[str, Floats]:
        tensors = {}
        for index, layer in enumerate(self.layers):
            weight, bias = layer.weight.data, layer.bias.data
            if index == 0:
                weight = weight / self.spread
                bias = bias - weight @ self.mean
            tensors[f"{name}.{index}.weight"] = weight.cpu().numpy().copy()
            tensors[f"{name}.{index}.bias"] = bias.cpu().numpy().copy()
        return tensors

    @torch.no_grad()
    def start_from(self, tensors: Mapping[str, Floats], name: str) -> None:
        """The reverse of `export`."""
        for index, layer in enumerate(self.layers):
            weight, bias = (torch.tensor(tensors[f"{name}.{index}.{p}"], device=DEVICE) for p in ("weight", "bias"))
            if index == 0:
                weight, bias = weight * self.spread, bias + weight @ self.mean
            layer.weight.copy_(weight)
            layer.bias.copy_(bias)


def stored_widths(tensors: Mapping[str, Floats], name: str) -> list[int]:
    return [len(tensors[key]) for key in sorted(tensors) if key.startswith(f"{name}.") and key.endswith(".bias")]


def label_matrix(labels: Iterable[Mapping[str, float]], names: Sequence[str]) -> Tensor:
    """One row per example, with NaN where a label is unknown."""
    return torch.tensor([[row.get(name, np.nan) for name in names] for row in labels], dtype=torch.float32)


def masked_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    targets = targets.to(DEVICE)
    losses = nn.functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    per_row = (losses * ~targets.isnan()).sum(1)
    return (per_row if weights is None else per_row * weights.to(DEVICE)).mean()


def contrastive_loss(latent: Tensor, flawed: Tensor, temperature: float) -> Tensor:
    """The LQC paper's equations 2 and 3: each class's mean loss, with the rest of its class as positives."""
    flawed = flawed.to(DEVICE)
    unit = nn.functional.normalize(latent, dim=1)
    others = ~torch.eye(len(unit), dtype=torch.bool, device=DEVICE)
    similarity = (unit @ unit.T / temperature).masked_fill(~others, _MASKED)
    positives = (flawed[:, None] == flawed[None]) & others
    losses = similarity.logsumexp(1) - similarity.masked_fill(~positives, _MASKED).logsumexp(1)
    classes = [members for members in (flawed, ~flawed) if members.sum() > 1]
    return sum((losses[members].mean() for members in classes), start=latent.new_zeros(()))
